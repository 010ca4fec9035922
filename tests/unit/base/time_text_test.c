#include "base/time_text.h"
#include "support/test.h"

static int64_t moment(const char *text) {
    int64_t ms;
    return time_text_to_moment(text, &ms) ? ms : -1;
}

static int64_t duration(const char *text) {
    int64_t ms;
    return time_text_to_duration(text, &ms) ? ms : -1;
}

TEST(time_text, a_moment_is_in_utc_unless_it_names_a_zone) {
    const int64_t noon = 1577880000000;
    EXPECT_INT(moment("2020-01-01T12:00:00"), noon);
    EXPECT_INT(moment("2020-01-01T12:00:00.25Z"), noon + 250);
    EXPECT_INT(moment("2020-01-01T17:30:00+05:30"), noon);
    EXPECT_INT(moment("2020-01-01T04:00:00.000-0800"), noon);
    EXPECT_INT(moment("2020-01-01T13:00:00+01"), noon);
    EXPECT_INT(moment("1970-01-02"), 86400000);
    EXPECT_INT(moment("12"), 12);
}

TEST(time_text, a_moment_that_never_was_is_refused) {
    const char *const texts[] = {"",
                                 "-5",
                                 "2021-02-29",
                                 "2020-13-01",
                                 "1969-12-31",
                                 "2020-01-01T24:00:00",
                                 "2020-01-01T12:00",
                                 "2020-01-01T12:00:60",
                                 "2020-01-01T12:00:00.",
                                 "2020-01-01T12:00:00+1",
                                 "2020-01-01T12:00:00Zx"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        EXPECT_INT(moment(texts[i]), -1);
}

TEST(time_text, a_duration_has_its_parts_in_order) {
    EXPECT_INT(duration("P1DT2H3M4S"), 93784000);
    EXPECT_INT(duration("PT90M"), 5400000);
    EXPECT_INT(duration("P999999999D"), INT64_C(999999999) * 86400000);
    const char *const texts[] = {"", "P", "PT", "P1DT", "P1H", "PT1S1M", "P1000000000D", "PT-1S"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        EXPECT_INT(duration(texts[i]), -1);
}
