#include "base/metrics.h"
#include "support/test.h"

TEST(metrics, a_bucket_holds_its_bound_and_all_below) {
    struct histogram one = {0}, other = {0};
    histogram_add(&one, 10, 3);
    histogram_add(&one, 11, 1);
    histogram_add_shared(&other, 30000000);
    histogram_add_shared(&other, 30000001);
    histogram_merge(&one, &other);
    struct buffer out = {0};
    metrics_sample_histogram(&out, "t", &(struct metrics_label){"a", "b"}, 1, &one);
    EXPECT_CONTAINS(buffer_text(&out), "t_bucket{a=\"b\",le=\"1e-05\"} 3\n"
                                       "t_bucket{a=\"b\",le=\"5e-05\"} 4\n");
    EXPECT_CONTAINS(buffer_text(&out), "t_bucket{a=\"b\",le=\"10\"} 4\n"
                                       "t_bucket{a=\"b\",le=\"30\"} 5\n"
                                       "t_bucket{a=\"b\",le=\"+Inf\"} 6\n"
                                       "t_sum{a=\"b\"} 60.000042\n"
                                       "t_count{a=\"b\"} 6\n");
    buffer_free(&out);
}

TEST(metrics, no_label_can_spoil_the_page) {
    struct buffer out = {0};
    metrics_sample(&out, "m", "group", "a\"\\\n\xc3\xa9\xff\xc3", 1);
    EXPECT_TEXT(buffer_text(&out), "m{group=\"a\\\"\\\\\\n\xc3\xa9\\\\xff\\\\xc3\"} 1\n");
    buffer_free(&out);
}
