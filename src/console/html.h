/* console/html.h: writes markup. Only a format is markup, and the compiler sees to it that each is
 * a literal; whatever is put into one is text. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

/* Both take %s, %d, %zu, PRId64, %.1f and %%. A null string is empty. */

/* A string is fit for an element or a quoted attribute. Bytes that are not UTF-8, control
 * characters and those that turn the text's direction are replaced by something visible. */
PRINTF_LIKE(2, 3) void html_printf(struct buffer *out, const char *format, ...);
/* A string is percent-encoded. */
NEVER_NULL PRINTF_LIKE(2, 3) const char *html_url(struct arena *arena, const char *format, ...);

/* Whether people would take the bytes for text: UTF-8, with no controls but tabs and line ends. */
bool html_is_text(struct bytes bytes);
