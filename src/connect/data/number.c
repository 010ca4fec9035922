#include "connect/data/number.h"

#include "connect/data/charconv.h"

#include <math.h>

void integer_write(int64_t integer, struct buffer *out) {
    char text[20], *end = text + sizeof(text), *first = end;
    uint64_t rest = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (integer < 0)
        *--first = '-';
    buffer_append(out, first, (size_t)(end - first));
}

/* Removes any sign, and tells whether it was a minus. */
static bool take_sign(struct bytes *text) {
    if (text->size == 0 || (text->data[0] != '-' && text->data[0] != '+'))
        return false;
    text->size--;
    return *text->data++ == '-';
}

bool integer_read(struct bytes text, int64_t *integer) {
    bool is_negative = take_sign(&text);
    int64_t negated = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.data[i]) || __builtin_mul_overflow(negated, 10, &negated) ||
            __builtin_sub_overflow(negated, text.data[i] - '0', &negated))
            return false;
    }
    return text.size > 0 && !__builtin_mul_overflow(negated, is_negative ? 1 : -1, integer);
}

/* `exponent` is the power of ten of the first digit. */
static void write_without_exponent(const char *digits, size_t count, int64_t exponent,
                                   struct buffer *out) {
    while (count > 1 && digits[count - 1] == '0')
        count--;
    if (exponent < 0) {
        buffer_append(out, "0.00", (size_t)(1 - exponent));
        buffer_append(out, digits, count);
        return;
    }
    size_t whole = (size_t)exponent + 1, given = MIN(whole, count);
    buffer_append(out, digits, given);
    buffer_append(out, "000000", whole - given);
    buffer_append(out, ".0", count > whole ? 1 : 2);
    buffer_append(out, digits + given, count - given);
}

void real_write(double real, klamm_type type, struct buffer *out) {
    if (type == KLAMM_FLOAT32)
        real = (float)real;
    buffer_append(out, "-", signbit(real) && !isnan(real));
    if (!isfinite(real)) {
        buffer_printf(out, isnan(real) ? "NaN" : "Infinity");
        return;
    }
    char text[CHARCONV_MAX_BYTES];
    size_t size = charconv_write(fabs(real), type == KLAMM_FLOAT32, text), mark = size - 1;
    while (text[mark] != 'e')
        mark--;
    int64_t exponent;
    struct bytes power = {(const uint8_t *)text + mark + 1, size - mark - 1};
    bool has_exponent = integer_read(power, &exponent);
    ASSERT(has_exponent);
    if (exponent >= -3 && exponent < 7) {
        text[1] = text[0]; /* Over the point. */
        write_without_exponent(text + 1, mark - 1, exponent, out);
    } else {
        text[mark] = 'E';
        buffer_append(out, text, mark + 1);
        integer_write(exponent, out);
    }
}

/* For a number that is out of range, where strtod() tells which way. */
static bool read_extreme(struct bytes text, klamm_type type, double *real) {
    struct buffer copy = {0};
    buffer_append(&copy, text.data, text.size);
    char *start = buffer_text(&copy), *end;
    *real = type == KLAMM_FLOAT32 ? strtof(start, &end) : strtod(start, &end);
    bool ok = (size_t)(end - start) == text.size && !strpbrk(start, "xX");
    buffer_free(&copy);
    return ok;
}

bool real_read(struct bytes text, klamm_type type, double *real) {
    bool is_negative = take_sign(&text);
    if (text.size > 0 && (is_digit(text.data[0]) || text.data[0] == '.')) {
        if (!charconv_read((const char *)text.data, text.size, type == KLAMM_FLOAT32, real) &&
            !read_extreme(text, type, real))
            return false;
    } else if (bytes_equal(text, bytes_of_text("Infinity"))) {
        *real = INFINITY;
    } else {
        *real = NAN;
        return bytes_equal(text, bytes_of_text("NaN"));
    }
    *real = is_negative ? -*real : *real;
    return true;
}
