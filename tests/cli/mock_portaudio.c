/* A PortAudio whose silent microphone fails after READS reads. With 0 there is no microphone. */
#include <portaudio.h>
#include <string.h>

PaError Pa_Initialize(void) {
    return paNoError;
}

PaError Pa_Terminate(void) {
    return paNoError;
}

const char *Pa_GetErrorText(PaError error) {
    return "unplugged";
}

PaDeviceIndex Pa_GetDefaultInputDevice(void) {
    return READS > 0 ? 0 : paNoDevice;
}

const PaDeviceInfo *Pa_GetDeviceInfo(PaDeviceIndex device) {
    static const PaDeviceInfo info = {.defaultSampleRate = 48000};
    return device == 0 ? &info : NULL;
}

PaError Pa_OpenStream(PaStream **stream, const PaStreamParameters *input,
                      const PaStreamParameters *output, double rate, unsigned long frames,
                      PaStreamFlags flags, PaStreamCallback *callback, void *user) {
    return input->sampleFormat == paFloat32 && rate == 48000 ? paNoError : paInvalidSampleRate;
}

PaError Pa_StartStream(PaStream *stream) {
    return paNoError;
}

PaError Pa_ReadStream(PaStream *stream, void *samples, unsigned long frames) {
    static int reads;
    memset(samples, 0, frames * sizeof(float));
    reads++;
    return reads == 1 ? paInputOverflowed : reads <= READS ? paNoError : paDeviceUnavailable;
}
