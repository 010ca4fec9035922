#include "fixture.h"

/* Client z never joins: it picks its own partitions. */

static struct offset_fetch_response_group_partition fetch(struct fixture *f, int32_t index) {
    struct offset_fetch_response_group_partition partition = {.partition_index = index};
    struct offset_fetch_response_group_topic topic = {
        .name = "t", .partitions = &partition, .partition_count = 1};
    struct offset_fetch_response_group out = {.group_id = "g", .topics = &topic, .topic_count = 1};
    groups_fetch_offsets(f->groups, &f->image, &out, f->t->arena);
    return partition;
}

TEST(offsets, come_back_with_their_epoch_and_metadata_after_a_restart) {
    struct fixture *f = fixture_new(t);
    EXPECT_INT(fetch(f, 1).committed_offset, -1);
    COMMIT(f, "z", .partition = 1, .offset = 42, .leader_epoch = 7, .metadata = "note");
    restart(f);
    EXPECT_INT(fetch(f, 1).committed_offset, 42);
    EXPECT_INT(fetch(f, 1).committed_leader_epoch, 7);
    EXPECT_TEXT(fetch(f, 1).metadata, "note");
    EXPECT_INT(fetch(f, 0).committed_offset, -1);
    EXPECT_INT(fetch(f, 0).committed_leader_epoch, -1);
    EXPECT_TEXT(fetch(f, 0).metadata, "");
}

TEST(offsets, outsider_may_commit_only_to_an_empty_group) {
    struct fixture *f = stable_group(t, "a");
    EXPECT_CODE(COMMIT(f, "z", .offset = 1), UNKNOWN_MEMBER_ID);
    leave(f, "a");
    EXPECT_CODE(COMMIT(f, "z", .offset = 2), NO_ERROR);
    EXPECT_CODE(COMMIT(f, "a", .offset = 3), UNKNOWN_MEMBER_ID);
    EXPECT_TEXT(offsets(f), "t-0=2");
}

TEST(offsets, member_of_an_unknown_group_is_told_so_in_the_words_of_its_version) {
    struct fixture *f = fixture_new(t);
    client(f, "a")->generation = 1;
    EXPECT_CODE(COMMIT(f, "a", .version = 8), ILLEGAL_GENERATION);
    EXPECT_CODE(COMMIT(f, "a", .version = 9), GROUP_ID_NOT_FOUND);
}

TEST(offsets, refused_commit_creates_no_group) {
    struct fixture *f = fixture_new(t);
    EXPECT_CODE(COMMIT(f, "z", .topic = "absent"), UNKNOWN_TOPIC_OR_PARTITION);
    EXPECT_CODE(COMMIT(f, "z", .partition = 4), UNKNOWN_TOPIC_OR_PARTITION);
    EXPECT_CODE(COMMIT(f, "z", .partition = -1), UNKNOWN_TOPIC_OR_PARTITION);
    EXPECT_CODE(COMMIT(f, "z", .version = 10), UNKNOWN_TOPIC_ID);
    f->decision.max_batch_bytes = 100;
    EXPECT_CODE(COMMIT(f, "z", .offset = 1), UNKNOWN_SERVER_ERROR);
    EXPECT_TRACE(f,
                 "0 refused a commit larger than max.message.bytes of __consumer_offsets, 100\n");
    EXPECT_TEXT(describe(f), "Dead");
}

TEST(offsets, metadata_is_measured_in_javas_characters) {
    struct fixture *f = fixture_new(t);
    f->config.offset_metadata_max_bytes = 3;
    restart(f);
    EXPECT_CODE(COMMIT(f, "z", .metadata = "ééé"), NO_ERROR);
    EXPECT_CODE(COMMIT(f, "z", .metadata = "abcd"), OFFSET_METADATA_TOO_LARGE);
    EXPECT_CODE(COMMIT(f, "z", .metadata = "😀😀"), OFFSET_METADATA_TOO_LARGE);
}

TEST(offsets, commit_counts_as_a_heartbeat) {
    struct fixture *f = stable_group(t, "a");
    advance_ms(f, 9000);
    COMMIT(f, "a", .offset = 1);
    advance_ms(f, 9999);
    EXPECT_TEXT(describe(f), "Stable a");
}

/* Retention is 60 minutes here, checked every 10. */

TEST(offsets, of_an_outsider_expire_one_by_one_and_take_the_group_with_them) {
    struct fixture *f = fixture_new(t);
    COMMIT(f, "z", .partition = 0, .offset = 1);
    advance_ms(f, 15 * MINUTE_MS);
    COMMIT(f, "z", .partition = 1, .offset = 2);
    advance_ms(f, 45 * MINUTE_MS);
    EXPECT_TEXT(offsets(f), "t-1=2");
    advance_ms(f, 20 * MINUTE_MS);
    EXPECT_TRACE(f, "3600000 expired offsets: 1\n"
                    "4800000 expired offsets: 1\n"
                    "4800000 removed: it has no members and no offsets\n");
    restart(f);
    EXPECT_TEXT(describe(f), "Dead");
}

static void stay_for(struct fixture *f, const char *name, int64_t duration_ms) {
    for (; duration_ms > 0; duration_ms -= 5000) {
        advance_ms(f, 5000);
        heartbeat(f, name);
    }
}

TEST(offsets, in_use_stay_and_then_age_from_when_the_group_emptied) {
    struct fixture *f = stable_group(t, "a");
    COMMIT(f, "a", .topic = "t", .offset = 1);
    COMMIT(f, "a", .topic = "u", .offset = 2);
    stay_for(f, "a", 2 * HOUR_MS);
    EXPECT_TRACE(f, "3600000 expired offsets: 1\n");
    leave(f, "a");
    restart(f);
    advance_ms(f, HOUR_MS - 1);
    EXPECT_TEXT(offsets(f), "t-0=1");
    advance_ms(f, 1);
    EXPECT_TEXT(describe(f), "Dead");
}

TEST(offsets, of_members_whose_subscriptions_are_unknown_stay) {
    struct fixture *f = fixture_new(t);
    client(f, "a")->topics = NULL;
    form_group(f, "a");
    COMMIT(f, "a", .topic = "u", .offset = 2);
    stay_for(f, "a", 2 * HOUR_MS);
    EXPECT_CODE(delete_offset(f, "u", 0), GROUP_SUBSCRIBED_TO_TOPIC);
    EXPECT_TEXT(offsets(f), "u-0=2");
}

TEST(offsets, old_clients_own_retention_time_is_honoured) {
    struct fixture *f = fixture_new(t);
    COMMIT(f, "z", .partition = 0, .offset = 1, .version = 4, .retention_ms = MINUTE_MS);
    COMMIT(f, "z", .partition = 1, .offset = 2, .version = 4, .retention_ms = INT64_MAX);
    restart(f);
    advance_ms(f, 10 * MINUTE_MS);
    EXPECT_TEXT(offsets(f), "t-1=2");
    advance_ms(f, DAY_MS);
    EXPECT_TEXT(offsets(f), "t-1=2");
}

TEST(offsets, can_be_deleted_unless_members_may_be_using_them) {
    struct fixture *f = fixture_new(t);
    EXPECT_CODE(delete_offset(f, "t", 0), GROUP_ID_NOT_FOUND);
    form_group(f, "a");
    COMMIT(f, "a", .topic = "t", .offset = 1);
    COMMIT(f, "a", .topic = "u", .offset = 2);
    EXPECT_CODE(delete_offset(f, "t", 0), GROUP_SUBSCRIBED_TO_TOPIC);
    EXPECT_CODE(delete_offset(f, "u", 0), NO_ERROR);
    EXPECT_TEXT(offsets(f), "t-0=1");
    leave(f, "a");
    client(f, "b")->protocol_type = "connect";
    join(f, "b");
    EXPECT_CODE(delete_offset(f, "t", 0), NON_EMPTY_GROUP);
    leave(f, "b");
    EXPECT_CODE(delete_offset(f, "t", 0), NO_ERROR);
    EXPECT_TEXT(offsets(f), "");
}

TEST(offsets, go_with_their_topic) {
    struct fixture *f = fixture_new(t);
    COMMIT(f, "z", .topic = "t", .offset = 1);
    COMMIT(f, "z", .topic = "u", .offset = 2);
    delete_topic(f, "t");
    EXPECT_TRACE(f, "0 dropped offsets of deleted topic t: 1\n");
    create_topic(f, "t");
    EXPECT_TEXT(offsets(f), "u-0=2");
}

TEST(offsets, go_with_a_topic_that_was_deleted_or_replaced_while_the_broker_was_down) {
    struct fixture *f = fixture_new(t);
    COMMIT(f, "z", .topic = "t", .offset = 1);
    COMMIT(f, "z", .topic = "u", .offset = 2);
    delete_topic_unseen(f, "t");
    delete_topic_unseen(f, "u");
    create_topic(f, "u");
    restart(f);
    EXPECT_TRACE(f, "0 dropped offsets of deleted topic t: 1\n"
                    "0 dropped offsets of deleted topic u: 1\n");
    EXPECT_TEXT(offsets(f), "");
}

TEST(offsets, go_with_their_group_for_good) {
    struct fixture *f = stable_group(t, "a");
    COMMIT(f, "a", .offset = 1);
    EXPECT_CODE(delete_group(f, "g"), NON_EMPTY_GROUP);
    leave(f, "a");
    EXPECT_CODE(delete_group(f, "g"), NO_ERROR);
    restart(f);
    EXPECT_CODE(delete_group(f, "g"), GROUP_ID_NOT_FOUND);
    EXPECT_TEXT(offsets(f), "");
}
