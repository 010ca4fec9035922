/* os/library.h: for a library that is loaded when first needed, into a struct of its functions. */
#pragma once

#include "base/base.h"

#include <dlfcn.h>

/* Sets the function pointer at `slot`. If there is no such function, dlerror() says so. */
static inline bool library_find(void *handle, const char *name, void *slot) {
    void *function = dlsym(handle, name);
    memcpy(slot, (const void *)&function, sizeof(function));
    return function != NULL;
}
