#include "net/curl_library.h"

#include "os/library.h"

#include <pthread.h>

static struct curl_library library;
static struct err failure;

static void load(void) {
    void *handle = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);
#define FIND(name) &&library_find(handle, "curl_" #name, (void *)&library.name)
    if (!(handle CURL_FUNCTIONS(FIND)))
        fail(&failure, INVALID_CONFIG,
             "this needs libcurl 7.68 or later (%s); on Debian or Ubuntu, run `apt-get "
             "install libcurl4`",
             dlerror());
    else if (library.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        fail(&failure, INVALID_CONFIG, "libcurl could not be initialized");
#undef FIND
}

const struct curl_library *curl_library_load(struct err *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (failure.code == NO_ERROR)
        return &library;
    *err = failure;
    return NULL;
}
