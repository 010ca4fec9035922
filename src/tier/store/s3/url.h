/* tier/store/s3/url.h: the URLs of endpoints, and percent-encoding as AWS has it. */
#pragma once

#include "base/arena.h"

#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define LETTERS_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ" LOWER_CASE_AND_DIGITS

static inline bool is_made_of(const char *text, const char *characters) {
    return text[strspn(text, characters)] == '\0';
}

struct url {
    const char *scheme;    /* "http" or "https". */
    const char *authority; /* The host and any port. */
    const char *host;      /* Without brackets. */
    const char *path;      /* With any query. Empty, or it starts with a slash. */
    bool has_numeric_host;
};

/* Takes no user or password, which is also why no message should quote a bad URL. */
MUST_USE bool url_parse(const char *text, struct arena *arena, struct url *url);
#define URL_EXPECTED "expected http://HOST[:PORT] or https://HOST[:PORT], with no user name"
/* Without any final slash. */
NEVER_NULL char *url_base(const struct url *url, struct arena *arena);

/* Both encode all but letters, digits and "-._~"; the second also keeps slashes. */
NEVER_NULL char *url_encode(const char *text, struct arena *arena);
NEVER_NULL char *url_encode_path(const char *text, struct arena *arena);
/* '+' is a space. What is no escape, or that of a zero byte, stays as it is. */
NEVER_NULL char *url_decode_form(const char *text, struct arena *arena);
