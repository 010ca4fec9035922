/* connect/data/number.h: numbers as Java writes and reads them. Where there is a `type`, it is
 * KLAMM_FLOAT32 or KLAMM_FLOAT64. */
#pragma once

#include "base/buffer.h"

#include <klamm/data.h>

static inline bool is_digit(int character) { return character >= '0' && character <= '9'; }

void integer_write(int64_t integer, struct buffer *out);
/* All of the text: digits with an optional sign, which fit. */
MUST_USE bool integer_read(struct bytes text, int64_t *integer);

/* As Double.toString() since Java 19: "1.0", "1.0E10", "NaN", "-Infinity". */
void real_write(double real, klamm_type type, struct buffer *out);
/* All of the text: a decimal number, "NaN" or "Infinity", with an optional sign. One beyond the
 * type's range gives an infinity or zero. */
MUST_USE bool real_read(struct bytes text, klamm_type type, double *real);
