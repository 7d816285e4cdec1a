/* Open Sound Control over UDP. A receiver may come and go, so a message that is lost is no error.
 */
#include "core/libraries.h"
#include "follow.h"

#ifdef LWI_WITH_LIBLO
#include <lo/lo.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

// clang-format off
#define EACH_FUNCTION(X) \
    X(lo_address_new) X(lo_address_free) X(lo_address_errstr) X(lo_send_internal)
// clang-format on

static struct { EACH_FUNCTION(LWI_POINTER_TO) } liblo;
static lo_address receiver;
static bool playing;
static int32_t percent;

/* liblo's lo_send, through the loaded library. */
#define SEND(path, ...)                                                                            \
    liblo.lo_send_internal(receiver, __FILE__, __LINE__, path, __VA_ARGS__, LO_MARKER_A,           \
                           LO_MARKER_B)

lw_status cli_open_osc(const char *address) {
    static const char *const names[] = {EACH_FUNCTION(LWI_NAME_OF) NULL};
    const char *colon = strrchr(address, ':');
    char host[256];
    if (colon == NULL || colon == address || colon - address >= (ptrdiff_t)sizeof host) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "--osc is '%s', but must be HOST:PORT", address);
    }
    int port = 0;
    LWI_TRY(cli_integer("the port of --osc", colon + 1, 1, UINT16_MAX, &port));
    (void)snprintf(host, sizeof host, "%.*s", (int)(colon - address), address);
    LWI_TRY(lwi_load_library("liblo.so.7", "liblo7", names, &liblo));
    receiver = liblo.lo_address_new(host, colon + 1);
    if (receiver == NULL) {
        return LWI_FAIL(LW_ERROR_MEMORY, "cannot allocate an OSC address");
    }
    /* The first message resolves the host. */
    if (SEND("/actions/stop", "") < 0) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: %s", address, liblo.lo_address_errstr(receiver));
    }
    return LW_OK;
}

void cli_send_osc(const lw_position *position, const lw_cue *cue) {
    const int32_t new_percent = (int32_t)lround(100 * cue->speed);
    if (cue->jumped || (cue->playing && !playing)) {
        (void)SEND("/locate", "f", cue->score_seconds);
    }
    if (cue->playing && new_percent != percent) {
        percent = new_percent;
        (void)SEND("/tempo", "i", percent);
    }
    if (cue->playing != playing) {
        playing = cue->playing;
        (void)SEND(playing ? "/actions/play" : "/actions/stop", "");
    }
    (void)SEND("/position", "fifff", position->score_seconds, (int32_t)position->bar,
               position->beat, position->tempo, position->confidence);
}

void cli_close_osc(void) {
    if (playing) {
        (void)SEND("/actions/stop", "");
    }
    if (receiver != NULL) {
        liblo.lo_address_free(receiver);
    }
}
#else
lw_status cli_open_osc(const char *address) {
    (void)address;
    return lwi_built_without("liblo-dev");
}

void cli_send_osc(const lw_position *position, const lw_cue *cue) {
    (void)position, (void)cue;
}

void cli_close_osc(void) {}
#endif
