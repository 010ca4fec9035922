#include "server/rack_traffic.h"
#include "support/test.h"

static const char *page_take(struct test *t, struct rack_traffic *traffic) {
    struct buffer out = {0};
    rack_traffic_write(traffic, NULL, &out);
    const char *page = arena_text(t->arena, buffer_text(&out));
    buffer_free(&out);
    rack_traffic_free(traffic);
    return page;
}

TEST(rack_traffic, clients_cannot_add_labels_without_end_or_crowd_out_followers) {
    struct rack_traffic *traffic = rack_traffic_new();
    for (int i = 0; i < RACK_TRAFFIC_MAX_RACKS + 5; i++)
        rack_traffic_count(traffic, READER_CONSUMER, arena_printf(t->arena, "r%d", i), 10);
    rack_traffic_count(traffic, READER_CONSUMER, "r63", 1);
    rack_traffic_count(traffic, READER_FOLLOWER, "late", 7);
    const char *page = page_take(t, traffic);
    EXPECT_CONTAINS(page, "klamm_fetched_bytes_total{broker_rack=\"\",reader_rack=\"r63\"} 11\n");
    EXPECT_CONTAINS(page, "reader_rack=\"(other)\"} 50\n");
    EXPECT_CONTAINS(page,
                    "klamm_replicated_bytes_total{broker_rack=\"\",reader_rack=\"late\"} 7\n");
    EXPECT(!strstr(page, "r64"));
}

TEST(rack_traffic, no_name_can_break_the_page) {
    struct rack_traffic *traffic = rack_traffic_new();
    const char *too_long = arena_printf(t->arena, "%0*d", RACK_TRAFFIC_MAX_NAME_BYTES + 1, 0);
    rack_traffic_count(traffic, READER_CONSUMER, "a\"} 1\n\\", 8);
    rack_traffic_count(traffic, READER_CONSUMER, "not\xffutf8", 1);
    rack_traffic_count(traffic, READER_CONSUMER, "(other)", 2);
    rack_traffic_count(traffic, READER_CONSUMER, too_long, 4);
    const char *page = page_take(t, traffic);
    EXPECT_CONTAINS(page, "reader_rack=\"a\\\"} 1\\n\\\\\"} 8\n");
    EXPECT_CONTAINS(page, "reader_rack=\"(other)\"} 7\n");
}
