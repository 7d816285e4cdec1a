/* libFuzzer's entry, for the format that FUZZ_FORMAT names. */
#include "formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const format *chosen;
    for (int i = 0; chosen == NULL; i++) {
        const char *name = getenv("FUZZ_FORMAT");
        CHECK(name != NULL && formats[i] != NULL);
        chosen = strcmp(formats[i]->name, name) == 0 ? formats[i] : NULL;
    }
    (void)chosen->read(&(lwi_input){chosen->name, (const char *)bytes, size, false}, false);
    return 0;
}
