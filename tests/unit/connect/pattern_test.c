#include "support/test.h"

#include <klamm/connector.h>

/* "yes", "no", or the error. */
static const char *match(struct test *t, const char *expression, const char *text) {
    klamm_pattern *pattern;
    klamm_error *error = klamm_pattern_new(&expression, 1, &pattern);
    const char *result = error ? arena_text(t->arena, klamm_error_message(error))
                         : klamm_pattern_matches(pattern, text) ? "yes"
                                                                : "no";
    klamm_error_free(error);
    klamm_pattern_free(pattern);
    return result;
}

TEST(pattern, it_must_match_the_whole_text_and_may_look_ahead) {
    EXPECT_TEXT(match(t, "a|ab", "ab"), "yes");
    EXPECT_TEXT(match(t, "a", "ab"), "no");
    EXPECT_TEXT(match(t, "^(?!internal).*", "internal-1"), "no");
    EXPECT_TEXT(match(t, "^(?!internal).*", "orders"), "yes");
}

TEST(pattern, sets_that_java_would_combine_are_refused) {
    EXPECT_CONTAINS(match(t, "[a-z&&[^x]]", "a"), "not supported");
    EXPECT_CONTAINS(match(t, "[a[0-9]]", "a"), "not supported");
    EXPECT_TEXT(match(t, "[a\\[]&&\\Q[&&\\E[&]\\Q[[", "[&&[&&&[["), "yes");
}

TEST(pattern, one_that_would_take_for_ever_does_not_match) {
    EXPECT_TEXT(
        match(t, "(a+)+(?=b)c?", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaacb"),
        "no");
}
