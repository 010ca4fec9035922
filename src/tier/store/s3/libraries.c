#include "tier/store/s3/libraries.h"

#include <dlfcn.h>
#include <pthread.h>

static struct s3_libraries libraries;
static struct err failure;

static bool find(void *handle, const char *name, void *slot) {
    void *function = dlsym(handle, name);
    memcpy(slot, (const void *)&function, sizeof(function));
    return function != NULL;
}

static void report(const char *package) {
    err_set(
        &failure, INVALID_CONFIG,
        "S3 needs a library that is missing (%s); on Debian or Ubuntu, run `apt-get install %s`",
        dlerror(), package);
}

static void load(void) {
#define FIND(name) &&find(handle, #name, (void *)&libraries.name)
    void *handle = dlopen("libcrypto.so.3", RTLD_LAZY | RTLD_LOCAL);
    if (!(handle CRYPTO_FUNCTIONS(FIND)))
        report("libssl3");
    else if (!((handle = dlopen("libexpat.so.1", RTLD_LAZY | RTLD_LOCAL)) EXPAT_FUNCTIONS(FIND)))
        report("libexpat1");
    else
        libraries.curl = curl_library_load(&failure);
#undef FIND
}

bool s3_libraries_load(struct err *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!libraries.curl)
        *err = failure;
    return libraries.curl != NULL;
}

const struct s3_libraries *s3_libraries(void) {
    ASSERT(libraries.curl);
    return &libraries;
}
