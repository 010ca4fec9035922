#include "fixture.h"

/* Broker 2 follows broker 1, in epoch 9. */
static struct fixture *with_logs(struct test *t, const char *leaders, const char *followers) {
    struct fixture *f = fixture_new(t, 1);
    set_log(f, 1, leaders);
    set_log(f, 2, followers);
    elect(f, 1, 9, "1");
    return f;
}

TEST(follower, it_keeps_what_is_above_its_high_watermark_if_the_leader_has_it) {
    struct fixture *f = fixture_new(t, 1);
    elect(f, 1, 1, "123");
    struct replica_write write = append(f, 2);
    catch_up(f, 2);
    catch_up(f, 3);
    EXPECT_TEXT(fate(f, 1, write), "acknowledged");
    EXPECT_INT(f->nodes[2].replica.high_watermark, 0);
    elect(f, 3, 2, "23");
    catch_up(f, 2);
    EXPECT_INT(f->nodes[2].cut_count, 0);
    EXPECT_TEXT(log_text(f, 2), "11");
}

TEST(follower, it_cuts_back_epoch_by_epoch_until_it_agrees_with_the_leader) {
    struct fixture *f = with_logs(t, "0022244", "0113335");
    EXPECT_INT(fetch(f, 2), FOLLOWER_TRUNCATE);
    EXPECT_TEXT(log_text(f, 2), "011333");
    EXPECT_INT(fetch(f, 2), FOLLOWER_TRUNCATE);
    EXPECT_TEXT(log_text(f, 2), "011");
    EXPECT_INT(fetch(f, 2), FOLLOWER_TRUNCATE);
    EXPECT_TEXT(log_text(f, 2), "0");
    EXPECT_INT(fetch(f, 2), FOLLOWER_COPY);
    EXPECT_TEXT(log_text(f, 2), "0022244");
}

/* After a common past, each epoch is written by one of the two, or by neither. */
TEST(follower, any_two_histories_end_up_equal_and_what_they_share_is_never_cut) {
    for (int run = 0; run < 2000; run++) {
        char logs[2][MAX_RECORDS] = {{0}};
        size_t sizes[2] = {0};
        uint64_t split = rng_below(t->rng, 5);
        for (uint64_t epoch = 0; epoch < 9; epoch++) {
            size_t count = rng_below(t->rng, 4);
            for (size_t side = 0, writer = rng_below(t->rng, 2); side < 2; side++) {
                size_t own = epoch < split    ? count
                             : epoch == split ? rng_below(t->rng, 4)
                                              : count * (side == writer);
                memset(logs[side] + sizes[side], '0' + (int)epoch, own);
                sizes[side] += own;
            }
        }
        int64_t shared = 0;
        while (logs[0][shared] && logs[0][shared] == logs[1][shared])
            shared++;
        struct fixture *f = with_logs(t, logs[0], logs[1]);
        for (int round = 0; fetch(f, 2) != FOLLOWER_COPY; round++)
            EXPECT(round < 9 && f->nodes[2].end_offset >= shared);
        EXPECT_TEXT(log_text(f, 2), logs[0]);
    }
}

TEST(follower, behind_the_leaders_start_it_begins_afresh_there) {
    struct fixture *f = with_logs(t, ".....22", "111");
    EXPECT_INT(fetch(f, 2), FOLLOWER_START_AFRESH);
    EXPECT_INT(f->nodes[2].replica.high_watermark, 5);
    catch_up(f, 2);
    EXPECT_TEXT(log_text(f, 2), ".....22");
}

TEST(follower, an_empty_log_beyond_the_leaders_end_begins_afresh) {
    struct fixture *f = with_logs(t, "11", ".....");
    catch_up(f, 2);
    EXPECT_TEXT(log_text(f, 2), "11");
}

TEST(follower, it_gives_nothing_up_for_an_error_that_it_cannot_explain) {
    struct fixture *f = with_logs(t, "111", "11");
    struct round round = ask(f, 2);
    const enum kafka_code codes[] = {OFFSET_OUT_OF_RANGE, KAFKA_STORAGE_ERROR, UNKNOWN_TOPIC_ID};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        round.reply.code = codes[i];
        EXPECT_INT(take(f, 2, round), FOLLOWER_BACK_OFF);
    }
}

TEST(follower, a_reply_from_an_earlier_epoch_or_to_an_earlier_fetch_is_ignored) {
    struct fixture *f = with_logs(t, "111", "1");
    struct round round = ask(f, 2);
    EXPECT_INT(take(f, 2, round), FOLLOWER_COPY);
    EXPECT_INT(take(f, 2, round), FOLLOWER_IGNORE);

    set_log(f, 2, "1111");
    round = ask(f, 2);
    elect(f, 1, 10, "1");
    EXPECT_INT(take(f, 2, round), FOLLOWER_IGNORE);
    round = ask(f, 2);
    elect(f, 2, 11, "2");
    EXPECT_INT(take(f, 2, round), FOLLOWER_IGNORE);
    EXPECT_TEXT(log_text(f, 2), "1111");
}

TEST(follower, its_high_watermark_is_the_leaders_as_far_as_its_log_goes) {
    struct fixture *f = with_logs(t, "11111", "");
    struct round round = ask(f, 2);
    round.end_offset = 2;
    take(f, 2, round);
    EXPECT_INT(f->nodes[2].replica.high_watermark, 2);
}

TEST(follower, it_fetches_only_from_its_leader_and_only_once_all_is_stored) {
    struct fixture *f = with_logs(t, "11", "1");
    struct replica_fetch fetch;
    struct replica_log log = log_of(f, 2);
    EXPECT(follower_next_fetch(&f->nodes[2].replica, &log, 1, 20, &fetch));
    EXPECT(!follower_next_fetch(&f->nodes[2].replica, &log, 3, 20, &fetch));
    log.stored_offset = 0;
    EXPECT(!follower_next_fetch(&f->nodes[2].replica, &log, 1, 20, &fetch));
}
