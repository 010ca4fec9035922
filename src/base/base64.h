/* base/base64.h: the standard alphabet of RFC 4648, with padding. */
#pragma once

#include "base/buffer.h"

/* Both append to `out`. */
void base64_encode(struct bytes bytes, struct buffer *out);
MUST_USE bool base64_decode(struct bytes text, struct buffer *out);
