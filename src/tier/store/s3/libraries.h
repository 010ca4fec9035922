/* tier/store/s3/libraries.h: libcrypto and expat, loaded as libcurl is: only by a broker that uses
 * S3. Threads: any. */
#pragma once

#include "net/curl_library.h"

#include <expat.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#define CRYPTO_FUNCTIONS(X) X(SHA256) X(HMAC) X(EVP_sha256)
#define EXPAT_FUNCTIONS(X)                                                                         \
    X(XML_ParserCreate)                                                                            \
    X(XML_SetUserData)                                                                             \
    X(XML_SetElementHandler)                                                                       \
    X(XML_SetCharacterDataHandler)                                                                 \
    X(XML_SetStartDoctypeDeclHandler)                                                              \
    X(XML_Parse)                                                                                   \
    X(XML_StopParser)                                                                              \
    X(XML_ParserFree)

struct s3_libraries {
    const struct curl_library *curl;
#define MEMBER(name) __typeof__(name) *(name);
    CRYPTO_FUNCTIONS(MEMBER)
    EXPAT_FUNCTIONS(MEMBER)
#undef MEMBER
};

/* Fails with INVALID_CONFIG, saying how to install what is missing. */
MUST_USE bool s3_libraries_load(struct err *err);
/* Once that has succeeded. */
NEVER_NULL const struct s3_libraries *s3_libraries(void);
