/* Connect's other decoders: of headers, strings, numbers, decimals and dates. Each refuses the
 * bytes or gives sound data, and all that is not meant to change them gives them back. */
#include "connect/converters/converters.h"
#include "connect/data/date_format.h"
#include "connect/data/decimal.h"
#include "connect/data/unicode.h"
#include "fuzz.h"

void fuzz_seeds(void (*add)(struct bytes seed)) {
    const char *seeds[] = {"-128",
                           "1.25E-30",
                           "-123456789012345678901234567890.125",
                           "2024-02-29T12:30:00.001Z",
                           "{\"a\":[1,2.5,null,true],\"b\":\"\\\"\xc3\xa9\xf0\x9f\x98\x80\"}",
                           "yyMMdd'T'HH:mm:ss.SSSXXX|240229T12:30:00.001-05:30",
                           "G EEE, d MMM yyyy h a z|AD Thu, 29 Feb 2024 1 PM GMT+1:30",
                           "Y w W D F u k K|"};
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        add(bytes_of_text(seeds[i]));
}

static bool is_refusal(klamm_error *error) {
    bool is_error = error != NULL;
    klamm_error_free(error);
    return is_error;
}

static void try_converter(const klamm_converter_class *class, struct bytes input,
                          bool gives_it_back, klamm_arena *arena) {
    klamm_data data;
    klamm_bytes output;
    if (is_refusal(class->decode(NULL, "t", public_bytes(input), arena, &data)))
        return;
    ASSERT(!klamm_data_check(&data));
    ASSERT(data.value.type != KLAMM_STRING || unicode_is_valid(private_bytes(data.value.as.bytes)));
    ASSERT(!class->encode(NULL, "t", &data, arena, &output));
    ASSERT(!gives_it_back || bytes_equal(private_bytes(output), input));
}

static void try_decimal(struct bytes unscaled, klamm_arena *arena) {
    int32_t scale = (int32_t)(unscaled.size % 9) - 4;
    const char *text;
    klamm_bytes again;
    if (unscaled.size > 400 ||
        is_refusal(klamm_decimal_format(public_bytes(unscaled), scale, arena, &text)))
        return;
    ASSERT(!klamm_decimal_parse(public_bytes(bytes_of_text(text)), scale, arena, &again));
    ASSERT(bytes_equal(private_bytes(again), decimal_shortest(unscaled)));
}

/* PATTERN|DATE */
static void try_date(struct bytes input, struct arena *arena) {
    char *text = arena_text_n(arena, (const char *)input.data, input.size);
    const char *pattern = strsep(&text, "|");
    struct date_format format;
    if (!text || is_refusal(date_format_compile(&format, pattern, arena)))
        return;
    int64_t time_ms;
    if (is_refusal(date_format_read(&format, bytes_of_text(text), 0, &time_ms)))
        time_ms = input.size % 2 ? INT64_MAX : INT64_MIN;
    struct buffer out = {0};
    date_format_write(&format, time_ms, &out);
    ASSERT(out.size >= format.count);
    buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct bytes input = {data, size};
    klamm_arena *arena = klamm_arena_new();
    try_converter(&simple_header_converter, input, unicode_is_valid(input), arena);
    try_converter(&string_converter, input, unicode_is_valid(input), arena);
    const klamm_converter_class *exact[] = {&byte_array_converter, &boolean_converter,
                                            &short_converter,      &integer_converter,
                                            &long_converter,       &double_converter};
    for (size_t i = 0; i < COUNT_OF(exact); i++)
        try_converter(exact[i], input, true, arena);
    try_converter(&float_converter, input, false, arena); /* A NaN's bits may change. */
    try_decimal(input, arena);
    try_date(input, &arena->arena);
    klamm_arena_free(arena);
    return 0;
}
