#include "fixture.h"

static struct fixture *led_by_one(struct test *t, int32_t min_insync_replicas, const char *isr) {
    struct fixture *f = fixture_new(t, min_insync_replicas);
    elect(f, 1, 1, isr);
    return f;
}

TEST(leader, a_write_is_acknowledged_once_every_in_sync_replica_has_fetched_past_it) {
    struct fixture *f = led_by_one(t, 2, "123");
    struct replica_write write = append(f, 2);
    catch_up(f, 2);
    fetch(f, 3);
    EXPECT_TEXT(fate(f, 1, write), "pending");
    EXPECT_INT(leader(f)->high_watermark, 0);
    fetch(f, 3);
    EXPECT_TEXT(fate(f, 1, write), "acknowledged");
    EXPECT_INT(f->nodes[3].replica.high_watermark, 2);
}

TEST(leader, a_write_that_awaits_the_leaders_disk_is_not_acknowledged_before_it) {
    struct fixture *f = led_by_one(t, 1, "12");
    f->nodes[1].unstored_count = 1;
    struct replica_write all = append(f, 1), one = all;
    one.wants_all_acks = false;
    catch_up(f, 2);
    EXPECT_TEXT(fate(f, 1, all), "pending");
    EXPECT_TEXT(fate(f, 1, one), "pending");
    f->nodes[1].unstored_count = 0;
    struct replica_log log = log_of(f, 1);
    leader_stored(leader(f), &log);
    EXPECT_TEXT(fate(f, 1, all), "acknowledged");
    EXPECT_TEXT(fate(f, 1, one), "acknowledged");
}

TEST(leader, a_write_is_not_acknowledged_when_its_offsets_are_committed_with_other_records) {
    struct fixture *f = led_by_one(t, 1, "12");
    struct replica_write write = append(f, 1);
    elect(f, 2, 2, "12");
    append(f, 1);
    catch_up(f, 1);
    elect(f, 1, 3, "1");
    EXPECT_TEXT(log_text(f, 1), "2");
    EXPECT_INT(leader(f)->high_watermark, write.end_offset);
    EXPECT_TEXT(fate(f, 1, write), "NOT_LEADER_OR_FOLLOWER");
}

TEST(leader, below_the_minimum_writes_fail_and_the_high_watermark_stands_still) {
    struct fixture *f = led_by_one(t, 2, "12");
    struct replica_write write = append(f, 1);
    set_isr(f, "1");
    EXPECT_TEXT(fate(f, 1, write), "NOT_ENOUGH_REPLICAS_AFTER_APPEND");
    EXPECT_ERROR(leader_check_write(leader(f), NO_EPOCH, true, t->err), NOT_ENOUGH_REPLICAS,
                 "has 1 in sync, but min.insync.replicas asks for 2");
    EXPECT_OK(leader_check_write(leader(f), NO_EPOCH, false, t->err));
    append(f, 1);
    catch_up(f, 2);
    EXPECT_TEXT(review(f), "1 2@20");
    EXPECT_INT(leader(f)->high_watermark, 0);
    set_isr(f, "12");
    EXPECT_INT(leader(f)->high_watermark, 2);
}

TEST(leader, the_minimum_is_at_most_the_number_of_replicas) {
    struct fixture *f = led_by_one(t, 5, "123");
    EXPECT_OK(leader_check_write(leader(f), NO_EPOCH, true, t->err));
}

TEST(leader, a_follower_that_lags_holds_the_high_watermark_until_the_controller_has_dropped_it) {
    struct fixture *f = led_by_one(t, 2, "123");
    catch_up(f, 3);
    append(f, 1);
    catch_up(f, 2);
    f->now_ms = MAX_LAG_MS;
    EXPECT_TEXT(review(f), "");
    f->now_ms++;
    EXPECT_TEXT(review(f), "1 2@20");
    EXPECT_INT(leader(f)->high_watermark, 0);
    set_isr(f, "12");
    EXPECT_INT(leader(f)->high_watermark, 1);
    EXPECT_TEXT(review(f), "");
}

TEST(leader, the_lag_of_an_idle_partitions_follower_counts_from_the_next_append) {
    struct fixture *f = led_by_one(t, 1, "12");
    catch_up(f, 2);
    f->now_ms = DAY_MS;
    EXPECT_TEXT(review(f), "");
    append(f, 1);
    f->now_ms += MAX_LAG_MS;
    EXPECT_TEXT(review(f), "");
    f->now_ms++;
    EXPECT_TEXT(review(f), "1");
}

TEST(leader, a_follower_that_is_always_one_fetch_behind_stays_in_sync) {
    struct fixture *f = led_by_one(t, 1, "12");
    for (int i = 0; i < 20; i++, f->now_ms += MAX_LAG_MS / 2) {
        append(f, 1);
        fetch(f, 2);
        EXPECT_TEXT(review(f), "");
    }
}

TEST(leader, a_proposed_follower_holds_the_high_watermark_until_the_metadata_moves) {
    struct fixture *f = led_by_one(t, 1, "1");
    append(f, 1);
    catch_up(f, 2);
    EXPECT_TEXT(review(f), "1 2@20");
    append(f, 1);
    f->nodes[2].broker->is_fenced = true;
    f->now_ms = DAY_MS;
    EXPECT_TEXT(review(f), "1 2@20");
    EXPECT_INT(leader(f)->high_watermark, 1);
    set_isr(f, "1");
    EXPECT_TEXT(review(f), "");
    EXPECT_INT(leader(f)->high_watermark, 2);
}

TEST(leader, under_steady_writes_a_follower_that_keeps_up_is_given_the_chance_to_join) {
    struct fixture *f = led_by_one(t, 1, "1");
    for (int i = 0; i < 2; i++) {
        append(f, 1);
        fetch(f, 2);
        EXPECT_TEXT(review(f), "");
    }
    append(f, 1);
    EXPECT_INT(leader(f)->high_watermark, 2);
    fetch(f, 2);
    EXPECT_TEXT(review(f), "1 2@20");
}

TEST(leader, a_follower_joins_only_once_it_has_reached_the_start_of_the_epoch) {
    struct fixture *f = fixture_new(t, 2);
    set_log(f, 1, "111");
    elect(f, 1, 2, "1");
    struct round round = ask(f, 2);
    round.end_offset = 2;
    take(f, 2, round);
    ask(f, 2);
    EXPECT_INT(leader(f)->high_watermark, 0);
    EXPECT_TEXT(review(f), "");
    catch_up(f, 2);
    EXPECT_TEXT(review(f), "1 2@20");
}

TEST(leader, a_follower_joins_only_once_it_has_dropped_what_was_deleted) {
    struct fixture *f = fixture_new(t, 1);
    set_log(f, 1, "..1");
    set_log(f, 2, "111");
    elect(f, 1, 2, "1");
    fetch(f, 2);
    EXPECT_TEXT(review(f), "");
    fetch(f, 2);
    EXPECT_TEXT(review(f), "1 2@20");
}

TEST(leader, progress_is_of_one_run_of_a_broker) {
    struct fixture *f = led_by_one(t, 1, "1");
    append(f, 3);
    catch_up(f, 2);
    struct round late = ask(f, 2);
    f->nodes[2].broker->epoch = 21;
    set_log(f, 2, "");
    EXPECT_TEXT(review(f), "");

    ask(f, 2);
    struct replica_log log = log_of(f, 1);
    EXPECT_INT(leader_rate_follower(leader(f), &log, 2, f->now_ms), FOLLOWER_BEHIND);
    EXPECT_ERROR(leader_take_fetch(leader(f), &log, &late.fetch, 0, &late.reply, t->err),
                 NOT_LEADER_OR_FOLLOWER, "broker 2 has restarted");
    EXPECT_TEXT(review(f), "");
    catch_up(f, 2);
    EXPECT_TEXT(review(f), "1 2@21");
}

TEST(leader, a_proposal_keeps_the_broker_epochs_that_it_was_made_with) {
    struct fixture *f = led_by_one(t, 1, "1");
    append(f, 3);
    catch_up(f, 2);
    EXPECT_TEXT(review(f), "1 2@20");
    f->nodes[2].broker->epoch = 21;
    set_log(f, 2, "");
    ask(f, 2);
    EXPECT_TEXT(review(f), "1 2@20");
}

TEST(leader, a_fenced_follower_neither_joins_nor_holds_the_high_watermark) {
    struct fixture *f = led_by_one(t, 1, "1");
    f->nodes[2].broker->is_fenced = true;
    catch_up(f, 2);
    EXPECT_TEXT(review(f), "");
    append(f, 1);
    EXPECT_INT(leader(f)->high_watermark, 1);
    catch_up(f, 2);
    f->nodes[2].broker->is_fenced = false;
    EXPECT_TEXT(review(f), "1 2@20");
}

TEST(leader, a_follower_that_was_dropped_does_not_hold_writes_up_while_it_catches_up) {
    struct fixture *f = led_by_one(t, 1, "12");
    catch_up(f, 2);
    append(f, 5);
    set_isr(f, "1");
    ask(f, 2);
    EXPECT_TEXT(review(f), "");
    EXPECT_TEXT(fate(f, 1, append(f, 1)), "acknowledged");
}

TEST(leader, the_fetch_of_a_follower_that_has_diverged_is_not_progress) {
    struct fixture *f = fixture_new(t, 1);
    set_log(f, 1, "1");
    set_log(f, 2, "111");
    elect(f, 1, 2, "12");
    struct replica_write write = append(f, 2);
    struct round round = ask(f, 2);
    EXPECT_INT(round.reply.diverging.epoch, 1);
    EXPECT_INT(round.reply.diverging.end_offset, 1);
    EXPECT_TEXT(fate(f, 1, write), "pending");
}

TEST(leader, a_fetch_from_another_epoch_or_from_a_stranger_is_refused) {
    struct fixture *f = fixture_new(t, 1);
    elect(f, 1, 5, "12");
    struct replica_log log = log_of(f, 1);
    const struct {
        int32_t broker_id, leader_epoch;
        enum kafka_code code;
    } cases[] = {{2, 4, FENCED_LEADER_EPOCH},
                 {2, NO_EPOCH, FENCED_LEADER_EPOCH},
                 {2, 6, UNKNOWN_LEADER_EPOCH},
                 {7, 5, UNKNOWN_LEADER_EPOCH}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct replica_fetch fetch = {cases[i].broker_id, cases[i].leader_epoch, NO_EPOCH};
        struct replica_reply reply;
        EXPECT(!leader_take_fetch(leader(f), &log, &fetch, 0, &reply, t->err));
        EXPECT_INT(reply.code, cases[i].code);
    }
}

TEST(leader, a_new_leaders_high_watermark_is_in_doubt_until_it_reaches_the_epochs_start) {
    struct fixture *f = led_by_one(t, 1, "123");
    append(f, 2);
    catch_up(f, 2);
    catch_up(f, 3);
    elect(f, 2, 2, "23");
    EXPECT(!leader_has_current_watermark(leader(f)));
    fetch(f, 3);
    EXPECT(leader_has_current_watermark(leader(f)));
}

TEST(leader, the_low_watermark_waits_for_the_replicas_that_could_be_elected) {
    struct fixture *f = led_by_one(t, 1, "12");
    append(f, 3);
    catch_up(f, 2);
    f->nodes[1].start_offset = 2;
    struct replica_log log = log_of(f, 1);
    fetch(f, 2);
    EXPECT_INT(leader_low_watermark(leader(f), &log), 0);
    fetch(f, 2);
    EXPECT_INT(leader_low_watermark(leader(f), &log), 2);
}

TEST(leader, a_consumer_is_sent_to_the_furthest_in_sync_follower_of_its_rack) {
    struct fixture *f = led_by_one(t, 1, "123");
    f->nodes[1].broker->rack = "a";
    f->nodes[2].broker->rack = f->nodes[3].broker->rack = "b";
    catch_up(f, 3);
    append(f, 2);
    catch_up(f, 2);
    struct consumer_place place = {&f->image, "b", "PLAINTEXT"};
    EXPECT_INT(leader_choose_read_replica(leader(f), &place, 0), 2);
    set_isr(f, "13");
    EXPECT_INT(leader_choose_read_replica(leader(f), &place, 0), 3);
    EXPECT_INT(leader_choose_read_replica(leader(f), &place, 1), NO_BROKER);
    place.listener = "OTHER";
    EXPECT_INT(leader_choose_read_replica(leader(f), &place, 0), NO_BROKER);
    place = (struct consumer_place){&f->image, "a", "PLAINTEXT"};
    f->nodes[3].broker->rack = "a";
    EXPECT_INT(leader_choose_read_replica(leader(f), &place, 0), NO_BROKER);
}
