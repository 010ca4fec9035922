/* base/url_text.h: percent-encoding, as RFC 3986 and AWS have it. */
#pragma once

#include "base/arena.h"

#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define LETTERS_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ" LOWER_CASE_AND_DIGITS

/* Both encode all but letters, digits and "-._~"; the second also keeps slashes. */
NEVER_NULL char *url_encode(const char *text, struct arena *arena);
NEVER_NULL char *url_encode_path(const char *text, struct arena *arena);
/* '+' is a space. What is no escape, or that of a zero byte, stays as it is. */
NEVER_NULL char *url_decode_form(const char *text, struct arena *arena);
