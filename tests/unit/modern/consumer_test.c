#include "fixture.h"

#include "group/modern/patterns.h"

static struct fixture *one_member_a_rack(struct test *t) {
    struct fixture *f = fixture_new(t, "");
    f->members[0].rack = "r2";
    f->members[1].rack = "r0";
    f->members[2].rack = "r1";
    settle_down(f, 3);
    return f;
}

TEST(consumer, each_partition_goes_to_the_rack_that_has_it) {
    struct fixture *f = one_member_a_rack(t);
    EXPECT_TEXT(indexes(f, f->members[0].owned), "2 5");
    EXPECT_TEXT(indexes(f, f->members[1].owned), "0 3");
}

TEST(consumer, a_members_new_rack_brings_a_new_assignment) {
    struct fixture *f = one_member_a_rack(t);
    f->members[0].rack = "r0";
    f->members[1].rack = "r2";
    settle_down(f, 3);
    EXPECT_TEXT(indexes(f, f->members[0].owned), "0 3");
}

TEST(consumer, so_do_a_partitions_and_a_brokers) {
    struct fixture *f = one_member_a_rack(t);
    move_partition(f, "t", 0, 2);
    move_partition(f, "t", 2, 0);
    settle_down(f, 3);
    EXPECT_TEXT(indexes(f, f->members[0].owned), "0 5");
    set_broker(f, 1, "r2", false);
    set_broker(f, 2, "r1", false);
    settle_down(f, 3);
    EXPECT_TEXT(indexes(f, f->members[0].owned), "1 4");
}

TEST(consumer, restarts_and_moves_within_a_rack_write_nothing) {
    struct fixture *f = one_member_a_rack(t);
    size_t record_count = f->log.count;
    set_broker(f, 0, "r0", true);
    settle_down(f, 3);
    set_broker(f, 0, "r0", false);
    set_broker(f, 3, "r0", false);
    move_partition(f, "t", 0, 3);
    settle_down(f, 3);
    restart(f, false);
    settle_down(f, 3);
    EXPECT_INT(f->log.count, record_count);
}

TEST(consumer, a_member_that_does_not_let_go_in_time_is_removed) {
    struct fixture *f = fixture_new(t, "");
    struct consumer *a = &f->members[0], *b = &f->members[1];
    settle_down(f, 1);
    EXPECT_INT(beat(f, b, false), NO_ERROR);
    EXPECT_INT(beat(f, a, false), NO_ERROR);
    advance_ms(f, REBALANCE_MS - 1);
    EXPECT_INT(beat(f, a, false), NO_ERROR);
    EXPECT_INT(beat(f, b, false), NO_ERROR);
    EXPECT_INT(set_count(b->told), 0);
    advance_ms(f, 1);
    EXPECT_INT(beat(f, a, false), UNKNOWN_MEMBER_ID);
    EXPECT_INT(beat(f, b, false), NO_ERROR);
    EXPECT_INT(set_count(b->told), 6);
}

TEST(consumer, a_large_group_is_assigned_by_an_errand_that_may_be_overtaken) {
    struct fixture *f = fixture_new(t, "group.consumer.assignment.interval.ms=0");
    struct consumer *a = &f->members[0], *b = &f->members[1];
    grow_topic(f, "t", 6000);
    f->holds_errands = true;
    EXPECT_INT(beat(f, a, false), NO_ERROR);
    EXPECT_INT(beat(f, b, false), NO_ERROR);
    EXPECT_INT(leave(f, a, LEAVE_EPOCH), NO_ERROR);
    run_errand(f);
    EXPECT_TEXT(modern_state_name(group_of(f)), "Assigning");
    EXPECT_INT(beat(f, b, false), NO_ERROR);
    EXPECT_INT(set_count(b->told), 0);
    run_errand(f);
    EXPECT_INT(beat(f, b, false), NO_ERROR);
    EXPECT_INT(set_count(b->told), 6000);
}

TEST(consumer, a_pattern_matches_whole_names_that_its_member_may_see) {
    struct fixture *f = fixture_new(t, "");
    f->members[0] = (struct consumer){"a", .pattern = "s.*t"};
    settle_down(f, 1);
    grow_topic(f, "secret", 1);
    grow_topic(f, "salty", 2);
    grow_topic(f, "salt", 4);
    settle_down(f, 1);
    EXPECT_TEXT(indexes(f, f->members[0].owned), "0 1 2 3");
}

TEST(consumer, a_pattern_that_is_malformed_or_costly_is_refused) {
    EXPECT_OK(pattern_check("\\pL+\\\\p|a{1000}", t->err));
    EXPECT_ERROR(pattern_check("(a", t->err), INVALID_REGULAR_EXPRESSION, "missing )");
    const char *costly = "";
    for (int i = 0; i < 33; i++)
        costly = arena_printf(t->arena, "%s\\pL", costly);
    EXPECT_ERROR(pattern_check(costly, t->err), INVALID_REGULAR_EXPRESSION, "33 Unicode classes");
}

TEST(consumer, a_record_too_large_for_a_batch_is_refused_and_the_group_lives_on) {
    struct fixture *f = fixture_new(t, "");
    f->decision.max_batch_bytes = 1000;
    f->members[1].rack = arena_printf(t->arena, "%01000d", 0);
    EXPECT_INT(beat(f, &f->members[1], false), UNKNOWN_SERVER_ERROR);
    EXPECT_CONTAINS(t->err->message, "max.message.bytes");
    settle_down(f, 1);
    EXPECT_INT(set_count(f->members[0].owned), 6);
}

TEST(consumer, an_emptied_group_leaves_no_record_behind) {
    struct fixture *f = fixture_new(t, "");
    f->members[0].pattern = "t";
    settle_down(f, 2);
    advance_ms(f, HOUR_MS);
    restart(f, true);
    EXPECT(!groups_find(f->groups, "g"));
    for (size_t i = 0; i < f->log.count; i++)
        EXPECT(!f->log.items[i].value.data);
}
