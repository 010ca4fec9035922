#include "connect/data/decimal.h"

#include "connect/data/number.h"
#include "connect/data/schema.h"

#include <inttypes.h>

/* Any number of SURE_BYTES has few enough digits, and none of more than MAX_BYTES has. */
enum { MAX_DIGITS = KLAMM_MAX_DECIMAL_DIGITS, SURE_BYTES = 415, MAX_BYTES = 416 };
enum { GROUP_DIGITS = 16 };
#define GROUP UINT64_C(10000000000000000) /* 256 times this fits in 64 bits. */

static klamm_error *too_many_digits(void) {
    return klamm_fail("a decimal has more than %d digits", MAX_DIGITS);
}

/* Not the whole struct, which is mostly room for digits. */
static void set_zero(struct decimal *decimal) {
    decimal->is_negative = false;
    decimal->scale = 0;
    decimal->digit_count = 1;
    decimal->digits[0] = '0';
}

static bool is_zero(const struct decimal *decimal) { return decimal->digits[0] == '0'; }

static bool read_exponent(const uint8_t *at, const uint8_t *end, int64_t *exponent) {
    *exponent = 0;
    if (at == end)
        return true;
    return (*at == 'e' || *at == 'E') &&
           integer_read((struct bytes){at + 1, (size_t)(end - at - 1)}, exponent) &&
           *exponent == (int32_t)*exponent;
}

klamm_error *decimal_read(struct decimal *decimal, struct bytes text) {
    set_zero(decimal);
    if (text.size == 0)
        return klamm_fail("expected a decimal number, but the text is empty");
    const uint8_t *at = text.data, *end = at + text.size;
    bool has_point = false, has_digit = false;
    int64_t scale = 0, exponent;
    decimal->is_negative = *at == '-';
    decimal->digit_count = 0;
    for (at += *at == '-' || *at == '+'; at < end; at++) {
        if (*at == '.' && !has_point) {
            has_point = true;
            continue;
        }
        if (!is_digit(*at))
            break;
        has_digit = true;
        scale += has_point;
        if (decimal->digit_count == MAX_DIGITS)
            return too_many_digits();
        if (decimal->digit_count > 0 || *at != '0')
            decimal->digits[decimal->digit_count++] = (char)*at;
    }
    if (!has_digit || !read_exponent(at, end, &exponent) || scale - exponent > INT32_MAX ||
        scale - exponent < -INT32_MAX)
        return klamm_fail("expected a decimal number such as -12.50 or 1e3");
    decimal->scale = (int32_t)(scale - exponent);
    if (decimal->digit_count == 0) {
        decimal->digits[decimal->digit_count++] = '0';
        decimal->is_negative = false;
    }
    return NULL;
}

static void negate(uint8_t *bytes, size_t size) {
    unsigned carry = 1;
    for (size_t i = size; i-- > 0; carry >>= 8) {
        carry += (uint8_t)~bytes[i];
        bytes[i] = (uint8_t)carry;
    }
}

struct bytes decimal_shortest(struct bytes unscaled) {
    while (unscaled.size > 1 && unscaled.data[0] == (unscaled.data[1] & 0x80 ? 0xff : 0))
        unscaled = (struct bytes){unscaled.data + 1, unscaled.size - 1};
    return unscaled;
}

klamm_error *decimal_unpack(struct decimal *decimal, struct bytes unscaled, int32_t scale) {
    set_zero(decimal);
    unscaled = decimal_shortest(unscaled);
    if (unscaled.size == 0)
        return klamm_fail("a decimal has no bytes; zero takes one");
    if (unscaled.size > MAX_BYTES)
        return too_many_digits();
    uint8_t magnitude[MAX_BYTES];
    memcpy(magnitude, unscaled.data, unscaled.size);
    decimal->scale = scale;
    decimal->is_negative = magnitude[0] & 0x80;
    if (decimal->is_negative)
        negate(magnitude, unscaled.size);

    /* Each division gives the next group of digits from the right. */
    char digits[MAX_DIGITS + 2 * GROUP_DIGITS], *end = digits + sizeof(digits), *first = end;
    for (size_t start = 0; start < unscaled.size;) {
        uint64_t remainder = 0;
        for (size_t i = start; i < unscaled.size; i++) {
            remainder = remainder << 8 | magnitude[i];
            magnitude[i] = (uint8_t)(remainder / GROUP);
            remainder %= GROUP;
        }
        for (int i = 0; i < GROUP_DIGITS; i++, remainder /= 10)
            *--first = (char)('0' + remainder % 10);
        while (start < unscaled.size && magnitude[start] == 0)
            start++;
    }
    while (end - first > 1 && *first == '0')
        first++;
    if (end - first > MAX_DIGITS)
        return too_many_digits();
    decimal->digit_count = (int32_t)(end - first);
    memcpy(decimal->digits, first, (size_t)decimal->digit_count);
    return NULL;
}

klamm_error *decimal_check_size(struct bytes unscaled) {
    struct decimal decimal;
    bool is_sure = unscaled.size > 0 && unscaled.size <= SURE_BYTES;
    return is_sure ? NULL : decimal_unpack(&decimal, unscaled, 0);
}

klamm_error *decimal_of_value(struct decimal *decimal, const klamm_value *value,
                              const klamm_schema *schema) {
    int32_t scale;
    klamm_error *error = schema_decimal_scale(schema, &scale);
    return error ? error : decimal_unpack(decimal, private_bytes(value->as.bytes), scale);
}

struct bytes decimal_pack(const struct decimal *decimal, struct arena *arena) {
    size_t size = (size_t)decimal->digit_count / 2 + 2;
    uint8_t *bytes = arena_zeroed(arena, size, 1);
    for (int32_t at = 0; at < decimal->digit_count;) {
        uint64_t carry = 0, factor = 1;
        for (; at < decimal->digit_count && factor < GROUP; at++, factor *= 10)
            carry = carry * 10 + (uint64_t)(decimal->digits[at] - '0');
        for (size_t i = size; i-- > 0; carry >>= 8) {
            carry += bytes[i] * factor;
            bytes[i] = (uint8_t)carry;
        }
    }
    if (decimal->is_negative)
        negate(bytes, size);
    return decimal_shortest((struct bytes){bytes, size});
}

klamm_error *decimal_rescale(struct decimal *decimal, int32_t scale) {
    int64_t count = decimal->digit_count + ((int64_t)scale - decimal->scale);
    if (is_zero(decimal))
        count = 1;
    if (count > MAX_DIGITS)
        return too_many_digits();
    for (int64_t i = MAX(count, 0); i < decimal->digit_count; i++) {
        if (decimal->digits[i] != '0')
            return klamm_fail("a number with scale %d would have to be rounded to scale %d",
                              decimal->scale, scale);
    }
    while (decimal->digit_count < count)
        decimal->digits[decimal->digit_count++] = '0';
    decimal->digit_count = (int32_t)count;
    decimal->scale = scale;
    return NULL;
}

static void write_zeros(int64_t count, struct buffer *out) {
    if (count > 0)
        memset(buffer_extend(out, (size_t)count), '0', (size_t)count);
}

static void write_plain(const struct decimal *decimal, struct buffer *out) {
    int64_t whole = (int64_t)decimal->digit_count - decimal->scale;
    size_t before = (size_t)MIN(MAX(whole, 0), decimal->digit_count);
    buffer_append(out, "-", decimal->is_negative);
    buffer_append(out, decimal->digits, before);
    write_zeros(before == 0 ? 1 : is_zero(decimal) ? 0 : whole - decimal->digit_count, out);
    if (decimal->scale <= 0)
        return;
    buffer_append(out, ".", 1);
    write_zeros(-whole, out);
    buffer_append(out, decimal->digits + before, (size_t)decimal->digit_count - before);
}

void decimal_write(const struct decimal *decimal, struct buffer *out) {
    int64_t exponent = (int64_t)decimal->digit_count - 1 - decimal->scale;
    if (decimal->scale >= 0 && exponent >= -6) {
        write_plain(decimal, out);
        return;
    }
    buffer_printf(out, "%s%c%s%.*sE%+" PRId64, decimal->is_negative ? "-" : "", decimal->digits[0],
                  decimal->digit_count > 1 ? "." : "", decimal->digit_count - 1,
                  decimal->digits + 1, exponent);
}

klamm_error *decimal_write_value(const klamm_value *value, const klamm_schema *schema,
                                 struct buffer *out) {
    struct decimal decimal = {0};
    klamm_error *error = decimal_of_value(&decimal, value, schema);
    if (!error)
        decimal_write(&decimal, out);
    return error;
}

bool decimal_to_integer(const struct decimal *decimal, int64_t *integer) {
    /* Ten to the 64th is a multiple of two to the 64th, so further zeros change nothing. */
    int64_t count = decimal->digit_count + MIN(-(int64_t)decimal->scale, 64);
    uint64_t bits = 0;
    bool overflows = false;
    for (int64_t i = 0; i < count; i++) {
        unsigned digit = i < decimal->digit_count ? (unsigned)(decimal->digits[i] - '0') : 0;
        overflows |= __builtin_mul_overflow(bits, 10, &bits);
        overflows |= __builtin_add_overflow(bits, digit, &bits);
    }
    *integer = (int64_t)(decimal->is_negative ? 0 - bits : bits);
    return !overflows && bits <= (uint64_t)INT64_MAX + decimal->is_negative;
}

double decimal_to_real(const struct decimal *decimal, klamm_type type) {
    struct buffer text = {0};
    decimal_write(decimal, &text);
    double real;
    bool is_number = real_read(buffer_bytes(&text), type, &real);
    ASSERT(is_number);
    buffer_free(&text);
    return real;
}

static klamm_error *check_scale(int32_t scale) {
    if (scale < -MAX_DIGITS || scale > MAX_DIGITS)
        return klamm_fail("a decimal's scale is %d; expected -%d to %d", scale, MAX_DIGITS,
                          MAX_DIGITS);
    return NULL;
}

klamm_error *klamm_decimal_parse(klamm_bytes text, int32_t scale, klamm_arena *arena,
                                 klamm_bytes *unscaled) {
    struct decimal decimal;
    klamm_error *error;
    if ((error = check_scale(scale)) || (error = decimal_read(&decimal, private_bytes(text))) ||
        (error = decimal_rescale(&decimal, scale)))
        return error;
    *unscaled = public_bytes(decimal_pack(&decimal, &arena->arena));
    return NULL;
}

klamm_error *klamm_decimal_format(klamm_bytes unscaled, int32_t scale, klamm_arena *arena,
                                  const char **text) {
    struct decimal decimal;
    klamm_error *error;
    if ((error = check_scale(scale)) ||
        (error = decimal_unpack(&decimal, private_bytes(unscaled), scale)))
        return error;
    struct buffer out = {0};
    write_plain(&decimal, &out);
    *text = arena_text(&arena->arena, buffer_text(&out));
    buffer_free(&out);
    return NULL;
}
