#include "net/openssl_library.h"

#include "os/library.h"

#include <pthread.h>

static struct openssl library;
static struct err failure;

static void load(void) {
    /* Its functions include those of libcrypto, which it brings in. */
    void *handle = dlopen("libssl.so.3", RTLD_LAZY | RTLD_LOCAL);
#define FIND(name) &&library_find(handle, #name, (void *)&library.name)
    if (!(handle OPENSSL_FUNCTIONS(FIND)))
        fail(&failure, INVALID_CONFIG,
             "this needs OpenSSL 3 (%s); on Debian or Ubuntu, run `apt-get install libssl3`",
             dlerror());
    /* Threads may still be using it as the process exits. */
    else if (!library.OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT | OPENSSL_INIT_LOAD_SSL_STRINGS,
                                       NULL))
        fail(&failure, INVALID_CONFIG, "OpenSSL could not be initialized");
#undef FIND
}

bool openssl_load(struct err *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (failure.code != NO_ERROR)
        *err = failure;
    return failure.code == NO_ERROR;
}

const struct openssl *openssl(void) {
    ASSERT(library.OPENSSL_init_ssl);
    return &library;
}

const char *openssl_take_reason(void) {
    const char *reason = library.ERR_reason_error_string(library.ERR_peek_error());
    library.ERR_clear_error();
    return reason ? reason : "no reason given";
}
