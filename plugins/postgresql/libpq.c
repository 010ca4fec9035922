#include "libpq.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static struct libpq library;
static char failure[256];

static bool find(void *handle, const char *name, void *slot) {
    void *function = dlsym(handle, name);
    memcpy(slot, (const void *)&function, sizeof(function));
    return function != NULL;
}

static void load(void) {
    void *handle = dlopen("libpq.so.5", RTLD_LAZY | RTLD_LOCAL);
#define FIND(name) &&find(handle, "PQ" #name, (void *)&library.name)
    if (!(handle LIBPQ_FUNCTIONS(FIND)))
        snprintf(failure, sizeof(failure), "%s", dlerror());
#undef FIND
}

klamm_error *libpq_load(const struct libpq **pq) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    *pq = &library;
    if (!*failure)
        return NULL;
    return klamm_fail("the PostgreSQL connectors need libpq 14 or later (%s); on Debian or Ubuntu, "
                      "run `apt-get install libpq5` and restart the worker",
                      failure);
}
