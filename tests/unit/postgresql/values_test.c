#include "../../../plugins/postgresql/calendar.h"
#include "../../../plugins/postgresql/decode.h"
#include "../../../plugins/postgresql/encode.h"
#include "../../../plugins/postgresql/source/offset.h"
#include "fixture.h"

enum { DATE = 1082, FLOAT4 = 700, FLOAT8 = 701, TEXT_ARRAY = 1009, BYTEA_ARRAY = 1001 };

static int numeric(int precision, int scale) { return (precision << 16 | (scale & 0x7ff)) + 4; }

/* The server's text as "COLUMN TYPE: PARAMETER" after a trip through Connect, or the error. */
static const char *trip(struct test *t, struct pg_type type, struct pg_mapping mapping,
                        const char *text) {
    klamm_arena *arena = fresh_arena();
    mapping.numeric = mapping.numeric ? mapping.numeric : "none";
    mapping.granularity = mapping.granularity ? mapping.granularity : "connect_logical";
    const struct pg_decoder *decoder = pg_decoder_new(type, mapping, arena);
    klamm_data data = {&decoder->schema};
    klamm_error *error = decoder->decode(decoder, text, strlen(text), arena, &data.value);
    if (error)
        return message_of(t, error);
    struct pg_parameter parameter;
    EXPECT_TEXT(message_of(t, klamm_data_check(&data)), "");
    EXPECT_TEXT(message_of(t, pg_encode(data, false, arena, &parameter)), "");
    return klamm_printf(arena, "%s: %s", pg_column_type(data, arena), parameter.text);
}

static const char *plain(struct test *t, uint32_t oid, const char *text) {
    return trip(t, (struct pg_type){oid, -1}, (struct pg_mapping){0}, text);
}

TEST(values, dates_and_timestamps_span_the_servers_range) {
    EXPECT_TEXT(plain(t, DATE, "4714-11-24 BC"), "date: 4714-11-24 BC");
    EXPECT_TEXT(plain(t, DATE, "5874897-12-31"), "date: 5874897-12-31");
    EXPECT_TEXT(plain(t, DATE, "-infinity"), "date: -infinity");
    EXPECT_TEXT(plain(t, PG_TIMESTAMPTZ, "294276-12-31 23:59:59.999999+00"),
                "timestamptz: 294276-12-31 23:59:59.999000+00");
    EXPECT_TEXT(plain(t, PG_TIMESTAMPTZ, "0001-12-31 23:00:00.5-04:56:02 BC"),
                "timestamptz: 0001-01-01 03:56:02.500000+00");
    EXPECT_TEXT(plain(t, PG_TIMESTAMPTZ, "infinity"), "timestamptz: infinity");
}

TEST(values, timestamps_take_each_granularity) {
    static const char *const cases[][3] = {
        {"micros_long", "1969-12-31 23:59:59.999999+00", "bigint: -1"},
        {"micros_string", "1970-01-01 01:00:01+01", "text: 1000000"},
        {"nanos_long", "1970-01-01 00:00:00.000001+00", "bigint: 1000"},
        {"nanos_string", "-infinity", "text: -9223372036854775808"},
        {"micros_iso_datetime_string", "2020-01-02 03:04:05.06+01",
         "text: 2020-01-02T03:04:05.060000"},
        {"nanos_iso_datetime_string", "2020-01-02 03:04:05+01",
         "text: 2020-01-02T03:04:05.000000000"},
        {"nanos_long", "2263-01-01 00:00:00+00",
         "2263-01-01 00:00:00+00 is too far from 1970 for this timestamp.granularity"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_TEXT(trip(t, (struct pg_type){PG_TIMESTAMPTZ, -1},
                         (struct pg_mapping){.granularity = cases[i][0]}, cases[i][1]),
                    cases[i][2]);
}

TEST(values, numerics_take_each_mapping) {
    const struct {
        const char *mapping;
        int modifier;
        const char *text, *expected;
    } cases[] = {
        {"none", numeric(5, 2), "-1.50", "numeric(5,2): -1.50"},
        {"none", numeric(2, -3), "12000", "numeric: 12000"},
        {"none", -1, "Infinity", "text: Infinity"},
        {"precision_only", numeric(18, 0), "5", "bigint: 5"},
        {"precision_only", numeric(19, 0), "5", "numeric(19,0): 5"},
        {"precision_only", numeric(5, 2), "1.50", "numeric(5,2): 1.50"},
        {"best_fit", numeric(2, -3), "99000", "integer: 99000"},
        {"best_fit", numeric(18, 2), "1.50", "double precision: 1.5"},
        {"best_fit", numeric(19, 2), "1.50", "numeric(19,2): 1.50"},
        {"best_fit", numeric(4, 0), "NaN",
         "NaN has no value as an integer; numeric.mapping=string carries it"},
        {"best_fit_eager_double", -1, "NaN", "double precision: NaN"},
        {"string", numeric(5, 2), "NaN", "text: NaN"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_TEXT(trip(t, (struct pg_type){PG_NUMERIC, cases[i].modifier},
                         (struct pg_mapping){cases[i].mapping}, cases[i].text),
                    cases[i].expected);
}

TEST(values, reals_keep_their_digits) {
    EXPECT_TEXT(plain(t, FLOAT4, "0.1"), "real: 0.1");
    EXPECT_TEXT(plain(t, FLOAT4, "3.4028235e+38"), "real: 3.4028235e+38");
    EXPECT_TEXT(plain(t, FLOAT8, "0.30000000000000004"), "double precision: 0.30000000000000004");
    EXPECT_TEXT(plain(t, FLOAT8, "-Infinity"), "double precision: -Infinity");
}

TEST(values, arrays_keep_nulls_apart_from_text) {
    EXPECT_TEXT(plain(t, TEXT_ARRAY, "{a,NULL,\"NULL\",\"\",\"{\\\",\\\\}\"}"),
                "text[]: {\"a\",NULL,\"NULL\",\"\",\"{\\\",\\\\}\"}");
    EXPECT_TEXT(plain(t, BYTEA_ARRAY, "[5:5]={\"\\\\x00\"}"), "bytea[]: {\"\\\\x00\"}");
    static const char *const malformed[] = {"", "{", "{a", "{a,", "{\"a", "{\"a\\", "{\"a\"b}"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        EXPECT_CONTAINS(plain(t, TEXT_ARRAY, malformed[i]), "expected an array");
}

TEST(values, javas_offsets_from_greenwich_change_sign) {
    static const char *const cases[][2] = {
        {"GMT+2", "UTC-02:00"}, {"-05:30", "UTC+05:30"},    {"UTC+0545", "UTC-05:45"}, {"Z", "UTC"},
        {"UTC", "UTC"},         {"Etc/GMT+2", "Etc/GMT+2"}, {"EST5EDT", "EST5EDT"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_TEXT(pg_zone_of(cases[i][0], fresh_arena()), cases[i][1]);
}

TEST(offset, any_position_is_stored_to_the_microsecond) {
    for (int i = 0; i < 1000; i++) {
        struct pg_offset stored = {true, true,
                                   pg_instant_of((int64_t)rng_next(t->rng) / 64, 1000000),
                                   (int64_t)rng_next(t->rng)},
                         found;
        klamm_value value = pg_offset_value(&stored, fresh_arena());
        EXPECT_TEXT(message_of(t, pg_offset_parse(&value, &found)), "");
        EXPECT_INT(found.timestamp.seconds, stored.timestamp.seconds);
        EXPECT_INT(found.timestamp.micros, stored.timestamp.micros);
        EXPECT_INT(found.incrementing, stored.incrementing);
    }
}
