/* connect/converters/header_text.h: the text form of values that SimpleHeaderConverter uses. It is
 * like JSON, but a string alone has no quotes, and dates are in ISO 8601. */
#pragma once

#include "connect/data/schema.h"

/* Null gives null. The text may borrow from the data. */
MUST_USE klamm_error *header_text_write(const klamm_data *data, klamm_arena *arena,
                                        klamm_bytes *text);
/* Gives a boolean, number, date, array or map only if that would be written as the same text, so
 * that "007" and "1.10" lose nothing. Else it is a string, or bytes if it is not UTF-8. */
klamm_data header_text_read(struct bytes text, klamm_arena *arena);
