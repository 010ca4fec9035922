/* net/curl_library.h: libcurl, loaded when first needed. Linking it would bring some thirty
 * libraries into every command and node, most of which never speak HTTP. Threads: any. */
#pragma once

#include "base/err.h"

#define CURL_DISABLE_TYPECHECK /* Its macros would take the place of the members below. */
#include <curl/curl.h>

#define CURL_FUNCTIONS(X)                                                                          \
    X(version_info)                                                                                \
    X(global_init)                                                                                 \
    X(easy_init)                                                                                   \
    X(easy_setopt)                                                                                 \
    X(easy_perform)                                                                                \
    X(easy_getinfo)                                                                                \
    X(easy_strerror)                                                                               \
    X(easy_reset)                                                                                  \
    X(easy_cleanup)                                                                                \
    X(multi_init)                                                                                  \
    X(multi_add_handle)                                                                            \
    X(multi_perform)                                                                               \
    X(multi_poll)                                                                                  \
    X(multi_wakeup)                                                                                \
    X(multi_info_read)                                                                             \
    X(multi_remove_handle)                                                                         \
    X(multi_cleanup)                                                                               \
    X(slist_append)                                                                                \
    X(slist_free_all)

struct curl_library {
#define MEMBER(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(MEMBER)
#undef MEMBER
};

/* Fails with INVALID_CONFIG, saying how to install it. */
MUST_USE const struct curl_library *curl_library_load(struct err *err);
