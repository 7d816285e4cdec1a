#include "core/libraries.h"

#include <dlfcn.h>
#include <string.h>

lw_status lwi_load_library(const char *file, const char *package, const char *const *names,
                           void *pointers) {
    void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    for (size_t i = 0; names[i] != NULL; i++) {
        void *function = library != NULL ? dlsym(library, names[i]) : NULL;
        if (function == NULL) {
            return LWI_FAIL(LW_ERROR_NO_DEVICE, "install the package %s (%s)", package, dlerror());
        }
        memcpy((char *)pointers + i * sizeof function, (void *)&function, sizeof function);
    }
    return LW_OK;
}

lw_status lwi_built_without(const char *package) {
    return LWI_FAIL(LW_ERROR_NO_DEVICE, "install the package %s and build lanewise again", package);
}
