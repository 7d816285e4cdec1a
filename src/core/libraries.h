/* Other libraries are loaded when they are first needed, so that a program that never needs
 * one starts as fast without them. A build that lacked one's header says so instead. */
#ifndef LWI_LIBRARIES_H
#define LWI_LIBRARIES_H

#include "core/base.h"

/* Given to a list of functions, these make a struct of pointers and the names to fill it from. */
#define LWI_POINTER_TO(function) __typeof__(function) *(function);
#define LWI_NAME_OF(function) #function,

/* `names` ends with NULL. The library stays loaded. */
lw_status lwi_load_library(const char *file, const char *package, const char *const *names,
                           void *pointers);

lw_status lwi_built_without(const char *package);

#endif
