#include "tier/store/s3/url.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <strings.h>

enum { MAX_URL_BYTES = 2048 };

static bool parse_authority(struct url *url, struct arena *arena) {
    const char *text = url->authority;
    struct in6_addr address;
    size_t length;
    if (text[0] == '[') {
        length = strcspn(text, "]");
        url->host = arena_text_n(arena, text + 1, length - 1);
        url->has_numeric_host = true;
        if (!text[length++] || inet_pton(AF_INET6, url->host, &address) != 1)
            return false;
    } else {
        length = strspn(text, LETTERS_AND_DIGITS "._-");
        url->host = arena_text_n(arena, text, length);
        url->has_numeric_host = inet_pton(AF_INET, url->host, &address) == 1;
    }
    int32_t port;
    return length > 0 &&
           (!text[length] || (text[length] == ':' && isdigit((uint8_t)text[length + 1]) &&
                              text_to_i32(text + length + 1, &port) && port > 0 && port <= 65535));
}

bool url_parse(const char *text, struct arena *arena, struct url *url) {
    url->scheme = strncasecmp(text, "http://", 7) == 0    ? "http"
                  : strncasecmp(text, "https://", 8) == 0 ? "https"
                                                          : NULL;
    if (!url->scheme || strlen(text) > MAX_URL_BYTES)
        return false;
    const char *authority = text + strlen(url->scheme) + strlen("://");
    size_t length = strcspn(authority, "/");
    url->authority = arena_text_n(arena, authority, length);
    url->path = arena_text(arena, authority + length);
    return parse_authority(url, arena) &&
           is_made_of(url->path, LETTERS_AND_DIGITS "-._~/%?&=+:,;@!$*'()");
}

char *url_base(const struct url *url, struct arena *arena) {
    return arena_printf(arena, "%s://%s%.*s", url->scheme, url->authority,
                        (int)strlen(url->path) - text_ends_with(url->path, "/"), url->path);
}
