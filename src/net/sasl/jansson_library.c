#include "net/sasl/jansson_library.h"

#include "os/library.h"

#include <pthread.h>

static struct jansson library;
static struct err failure;

static void load(void) {
    void *handle = dlopen("libjansson.so.4", RTLD_LAZY | RTLD_LOCAL);
#define FIND(name) &&library_find(handle, "json_" #name, (void *)&library.name)
    if (!(handle JANSSON_FUNCTIONS(FIND)))
        fail(&failure, INVALID_CONFIG,
             "OAUTHBEARER needs jansson (%s); on Debian or Ubuntu, run `apt-get install "
             "libjansson4`",
             dlerror());
#undef FIND
}

bool jansson_load(struct err *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (failure.code != NO_ERROR)
        *err = failure;
    return failure.code == NO_ERROR;
}

const struct jansson *jansson(void) {
    ASSERT(library.loadb);
    return &library;
}
