#include "connect/data/decimal.h"
#include "connect/data/number.h"
#include "fixture.h"

#include <math.h>

/* The number after it has been parsed and formatted, or the error. */
static const char *through(struct test *t, const char *text, int32_t scale) {
    klamm_arena *arena = new_arena(t);
    klamm_bytes unscaled;
    klamm_error *error =
        klamm_decimal_parse(public_bytes(bytes_of_text(text)), scale, arena, &unscaled);
    if (!error)
        error = klamm_decimal_format(unscaled, scale, arena, &text);
    return error_check_take(error, t->err) ? text : t->err->message;
}

TEST(decimal, is_brought_to_its_scale_but_never_rounded) {
    EXPECT_TEXT(through(t, "-12.5", 2), "-12.50");
    EXPECT_TEXT(through(t, "1e3", 0), "1000");
    EXPECT_TEXT(through(t, "+.00500", 3), "0.005");
    EXPECT_TEXT(through(t, "1200", -2), "1200");
    EXPECT_TEXT(through(t, "-0.0", -2), "0");
    EXPECT_TEXT(through(t, "0e999999999", 2), "0.00");
    EXPECT_CONTAINS(through(t, "1.005", 2), "scale 3 would have to be rounded to scale 2");
    EXPECT_CONTAINS(through(t, "1e-999999999", 2), "rounded");
}

TEST(decimal, refuses_what_is_not_a_number) {
    const char *texts[] = {"", "-", ".", "1.2.3", "1e", "e1", "1 ", "NaN", "1e99999999999"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        EXPECT_CONTAINS(through(t, texts[i], 0), "expected a decimal number");
}

TEST(decimal, has_up_to_a_thousand_digits) {
    for (size_t count = 1; count <= 1000; count += 37) {
        const char *text = arena_printf(t->arena, "-%s", repeated(t, "9", count));
        EXPECT_TEXT(through(t, text, 0), text);
        EXPECT_TEXT(through(t, text + 1, 0), text + 1);
    }
    EXPECT_CONTAINS(through(t, repeated(t, "9", 1001), 0), "more than 1000 digits");
    EXPECT_CONTAINS(through(t, "1e999999999", 0), "more than 1000 digits");
    EXPECT_CONTAINS(through(t, "0", 1001), "scale is 1001");
    struct bytes huge = bytes_of_text(repeated(t, "\x7f", 416));
    EXPECT(!error_check_take(decimal_check_size(huge), t->err));
}

TEST(decimal, is_packed_in_the_fewest_bytes) {
    struct {
        const char *text, *bytes;
        size_t size;
    } cases[] = {{"0", "\0", 1},      {"127", "\x7f", 1},      {"128", "\0\x80", 2},
                 {"-128", "\x80", 1}, {"-129", "\xff\x7f", 2}, {"-1", "\xff", 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct decimal decimal;
        EXPECT(!decimal_read(&decimal, bytes_of_text(cases[i].text)));
        EXPECT(bytes_equal(decimal_pack(&decimal, t->arena),
                           (struct bytes){(const uint8_t *)cases[i].bytes, cases[i].size}));
    }
}

TEST(number, reals_are_written_as_java_writes_them) {
    const double reals[] = {0,     -0.0,    1,     1200,   9999999, 1e7,
                            0.001, 0.00099, 12.25, 5e-324, 2e23,    NAN};
    struct buffer out = {0};
    for (size_t i = 0; i < COUNT_OF(reals); i++) {
        real_write(reals[i], KLAMM_FLOAT64, &out);
        buffer_append(&out, " ", 1);
    }
    real_write(0.1, KLAMM_FLOAT32, &out);
    real_write(-1e39, KLAMM_FLOAT32, &out);
    EXPECT_TEXT(buffer_text(&out), "0.0 -0.0 1.0 1200.0 9999999.0 1.0E7 0.001 9.9E-4 12.25 "
                                   "4.9E-324 2.0E23 NaN 0.1-Infinity");
    buffer_free(&out);
}
