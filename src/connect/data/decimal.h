/* connect/data/decimal.h: exact decimal numbers, as Java's BigDecimal has them. Nothing here does
 * arithmetic, so one is simply its digits. */
#pragma once

#include "base/buffer.h"
#include "connect/sdk/arena.h"

/* Its value is the digits, divided by ten to the scale. */
struct decimal {
    bool is_negative; /* Never of zero. */
    int32_t scale;
    int32_t digit_count;
    char digits[KLAMM_MAX_DECIMAL_DIGITS]; /* With no leading zero, but for "0". */
};

/* Reads "-12.50", ".5" or "1e3", keeping the scale that it is written in. */
MUST_USE klamm_error *decimal_read(struct decimal *decimal, struct bytes text);
/* Both take a big-endian two's complement number. */
MUST_USE klamm_error *decimal_unpack(struct decimal *decimal, struct bytes unscaled, int32_t scale);
MUST_USE klamm_error *decimal_check_size(struct bytes unscaled);
/* Unpacks a value whose schema is a Decimal's. */
MUST_USE klamm_error *decimal_of_value(struct decimal *decimal, const klamm_value *value,
                                       const klamm_schema *schema);
/* Drops the leading bytes that only repeat the sign. */
struct bytes decimal_shortest(struct bytes unscaled);
/* In the fewest bytes. */
struct bytes decimal_pack(const struct decimal *decimal, struct arena *arena);
/* Fails rather than round. */
MUST_USE klamm_error *decimal_rescale(struct decimal *decimal, int32_t scale);

/* As BigDecimal.toString(), which gives very small numbers and negative scales an exponent. */
void decimal_write(const struct decimal *decimal, struct buffer *out);
MUST_USE klamm_error *decimal_write_value(const klamm_value *value, const klamm_schema *schema,
                                          struct buffer *out);
/* The low 64 bits of its whole part. Returns whether those are all of that part. */
bool decimal_to_integer(const struct decimal *decimal, int64_t *integer);
/* The nearest KLAMM_FLOAT32 or KLAMM_FLOAT64. */
double decimal_to_real(const struct decimal *decimal, klamm_type type);
