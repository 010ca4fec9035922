#include "fixture.h"

/* Clients a and b are instances A and B. Clients x and y will be their next lives. */
static struct fixture *static_group(struct test *t) {
    struct fixture *f = fixture_new(t);
    client(f, "a")->instance_id = client(f, "x")->instance_id = "A";
    client(f, "b")->instance_id = client(f, "y")->instance_id = "B";
    form_group(f, "ab");
    return f;
}

TEST(static_member, returns_to_its_assignment_and_fences_its_former_self) {
    struct fixture *f = static_group(t);
    join_once(f, "y");
    sync_group(f, "y", "");
    EXPECT_TRACE(f, "0 B replaces B\n"
                    "0 y <- join generation 2\n"
                    "0 y <- sync 'b'\n");
    restart(f);
    EXPECT_CODE(heartbeat(f, "y"), NO_ERROR);
    EXPECT_CODE(heartbeat(f, "b"), FENCED_INSTANCE_ID);
    EXPECT_CODE(COMMIT(f, "b", .offset = 1), FENCED_INSTANCE_ID);
    EXPECT_CODE(leave(f, "b"), FENCED_INSTANCE_ID);
    join(f, "b");
    sync_group(f, "b", "");
    EXPECT_TRACE(f, "0 b <- join FENCED_INSTANCE_ID\n"
                    "0 b <- sync FENCED_INSTANCE_ID\n");
}

TEST(static_member, returning_leader_skips_the_assignment) {
    struct fixture *f = static_group(t);
    join(f, "x");
    EXPECT_TRACE(f, "0 A replaces A\n"
                    "0 x <- join generation 2, leads B A, skips assignment\n");
}

TEST(static_member, returning_leader_too_old_to_skip_is_not_told_that_it_leads) {
    struct fixture *f = static_group(t);
    client(f, "x")->join_version = 8;
    join(f, "x");
    EXPECT_TRACE(f, "0 A replaces A\n"
                    "0 x <- join generation 2\n");
}

TEST(static_member, new_session_timeout_applies_from_its_first_heartbeat) {
    struct fixture *f = static_group(t);
    client(f, "x")->session_timeout_ms = client(f, "y")->session_timeout_ms = 30000;
    join(f, "x");
    join(f, "y");
    heartbeat(f, "y");
    advance_ms(f, 29999);
    EXPECT_CONTAINS(buffer_text(&f->trace), "10000 removed A: its session expired\n");
    EXPECT_TEXT(describe(f), "PreparingRebalance y");
}

TEST(static_member, return_that_changes_the_protocol_rebalances) {
    struct fixture *f = fixture_new(t);
    client(f, "a")->instance_id = client(f, "x")->instance_id = "A";
    client(f, "a")->protocols = "range sticky";
    client(f, "x")->protocols = "sticky";
    form_group(f, "a");
    join(f, "x");
    EXPECT_TRACE(f, "0 A replaces A\n"
                    "0 rebalancing generation 1: A returned\n"
                    "0 generation 2: protocol sticky, members 1, leader A\n"
                    "0 x <- join generation 2, leads A\n");
}

TEST(static_member, return_before_the_assignment_fences_a_parked_sync_and_rebalances) {
    struct fixture *f = static_group(t);
    join(f, "a");
    join(f, "b");
    sync_group(f, "b", "");
    forget_trace(f);
    join(f, "y");
    EXPECT_TRACE(f, "0 B replaces B\n"
                    "0 rebalancing generation 3: B returned\n"
                    "0 b <- sync FENCED_INSTANCE_ID\n");
}

TEST(static_member, absent_leader_keeps_its_place_but_not_the_lead) {
    struct fixture *f = fixture_new(t);
    client(f, "a")->instance_id = "A";
    client(f, "a")->session_timeout_ms = 100000;
    form_group(f, "a");
    join(f, "b");
    advance_ms(f, 60000);
    EXPECT_TRACE(f, "0 rebalancing generation 1: b joined\n"
                    "60000 generation 2: protocol range, members 2, leader b\n"
                    "60000 b <- join generation 2, leads A b\n");
}

TEST(static_member, group_of_absentees_waits_for_their_sessions_to_end) {
    struct fixture *f = fixture_new(t);
    client(f, "a")->instance_id = "A";
    client(f, "a")->session_timeout_ms = 100000;
    form_group(f, "ab");
    leave(f, "b");
    forget_trace(f);
    advance_ms(f, 100000);
    EXPECT_TRACE(f, "100000 removed A: its session expired\n"
                    "100000 generation 3 is empty\n");
}

TEST(static_member, can_return_to_a_full_group) {
    struct fixture *f = static_group(t);
    f->config.group_max_size = 2;
    restart(f);
    join(f, "y");
    EXPECT_TEXT(describe(f), "Stable a y");
}

TEST(static_member, is_removed_by_its_instance_id_alone) {
    struct fixture *f = static_group(t);
    EXPECT_CODE(leave(f, "y"), NO_ERROR);
    EXPECT_CODE(leave(f, "y"), UNKNOWN_MEMBER_ID);
    EXPECT_TEXT(describe(f), "PreparingRebalance a");
}
