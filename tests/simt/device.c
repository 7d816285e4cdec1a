/* The stand-in's one small GPU, its errors, and the calls that have nothing to do. */
#include "internal.h"

#include <stdarg.h>
#include <stdio.h>

static cudaError_t absence = cudaSuccess;
static _Thread_local char fault[200];

cudaError_t simt_fault(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);
    return cudaErrorLaunchFailure;
}

const char *cudaGetErrorString(cudaError_t error) {
    static const char *const texts[] = {[cudaSuccess] = "no error",
                                        [cudaErrorInvalidValue] = "invalid argument",
                                        [cudaErrorMemoryAllocation] = "out of memory",
                                        [cudaErrorInsufficientDriver] = "no driver",
                                        [cudaErrorNoDevice] = "no device is detected",
                                        [cudaErrorInvalidDevice] = "invalid device ordinal",
                                        [cudaErrorInvalidConfiguration] =
                                            "invalid launch configuration"};
    return error == cudaErrorLaunchFailure ? fault : texts[error];
}

void simt_remove_gpu(cudaError_t error) {
    absence = error;
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = absence == cudaSuccess;
    return absence;
}

cudaError_t cudaGetDevice(int *device) {
    *device = 0;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    return device == 0 ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    static const int values[] = {[cudaDevAttrComputeCapabilityMajor] = 9,
                                 [cudaDevAttrMultiProcessorCount] = SIMT_MULTIPROCESSORS,
                                 [cudaDevAttrMaxSharedMemoryPerBlockOptin] = SIMT_SHARED_BYTES,
                                 [cudaDevAttrL2CacheSize] = 256 << 10};
    *value = values[attribute];
    return cudaSetDevice(device);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    *properties = (struct cudaDeviceProp){"SIMT stand-in", (size_t)1 << 30};
    return cudaSetDevice(device);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    *status = cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode) {
    static _Thread_local enum cudaStreamCaptureMode current;
    const enum cudaStreamCaptureMode previous = current;
    current = *mode;
    *mode = previous;
    return cudaSuccess;
}

cudaError_t cudaGetLastError(void) {
    return cudaSuccess;
}
cudaError_t cudaDeviceSynchronize(void) {
    return cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return cudaSuccess;
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return event != NULL ? cudaSuccess : cudaErrorInvalidValue;
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return cudaEventSynchronize(event);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    return cudaEventSynchronize(event);
}
