/* tier/store/s3/url.h: the URLs of endpoints. */
#pragma once

#include "base/url_text.h"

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
