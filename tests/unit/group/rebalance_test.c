#include "fixture.h"

TEST(rebalance, first_member_gets_an_id_then_leads) {
    struct fixture *f = fixture_new(t);
    join_once(f, "a");
    EXPECT_TRACE(f, "0 a <- join MEMBER_ID_REQUIRED\n");
    EXPECT_TEXT(describe(f), "Empty");
    join_once(f, "a");
    sync_group(f, "a", "a");
    EXPECT_TRACE(f, "0 rebalancing generation 0: a joined\n"
                    "0 generation 1: protocol range, members 1, leader a\n"
                    "0 a <- join generation 1, leads a\n"
                    "0 generation 1 is stable\n"
                    "0 a <- sync 'a'\n");
}

TEST(rebalance, old_client_joins_in_one_request_and_waits_for_its_session_timeout) {
    struct fixture *f = fixture_new(t);
    client(f, "a")->join_version = 0;
    join_once(f, "a");
    EXPECT_INT(client(f, "a")->generation, 1);
    advance_ms(f, 9000);
    heartbeat(f, "a");
    forget_trace(f);
    advance_ms(f, 1000);
    EXPECT_CONTAINS(buffer_text(&f->trace), "10000 removed a: it sent no SyncGroup in time\n");
}

TEST(rebalance, heartbeats_fail_while_joins_are_collected_but_not_while_syncs_are) {
    struct fixture *f = stable_group(t, "a");
    join(f, "b");
    EXPECT_CODE(heartbeat(f, "a"), REBALANCE_IN_PROGRESS);
    join(f, "a");
    EXPECT_CODE(heartbeat(f, "a"), NO_ERROR);
    sync_group(f, "b", "");
    sync_group(f, "a", "a");
    EXPECT_TRACE(f, "0 rebalancing generation 1: b joined\n"
                    "0 generation 2: protocol range, members 2, leader a\n"
                    "0 a <- join generation 2, leads a b\n"
                    "0 b <- join generation 2\n"
                    "0 generation 2 is stable\n"
                    "0 a <- sync 'a'\n"
                    "0 b <- sync ''\n");
}

TEST(rebalance, silent_member_is_removed_when_its_session_ends) {
    struct fixture *f = stable_group(t, "ab");
    advance_ms(f, 9999);
    heartbeat(f, "b");
    EXPECT_TRACE(f, "");
    advance_ms(f, 1);
    join(f, "b");
    EXPECT_TRACE(f, "10000 removed a: its session expired\n"
                    "10000 rebalancing generation 2: a member was removed\n"
                    "10000 generation 3: protocol range, members 1, leader b\n"
                    "10000 b <- join generation 3, leads b\n");
    EXPECT_CODE(heartbeat(f, "a"), UNKNOWN_MEMBER_ID);
}

static void heartbeat_for(struct fixture *f, const char *name, int64_t duration_ms) {
    for (; duration_ms > 0; duration_ms -= 5000) {
        heartbeat(f, name);
        advance_ms(f, 5000);
    }
}

TEST(rebalance, member_parked_in_a_join_outlives_its_session) {
    struct fixture *f = stable_group(t, "ab");
    join(f, "a");
    heartbeat_for(f, "b", 60000);
    EXPECT_TRACE(f, "0 rebalancing generation 2: a rejoined\n"
                    "60000 removed b: it did not rejoin in time\n"
                    "60000 generation 3: protocol range, members 1, leader a\n"
                    "60000 a <- join generation 3, leads a\n");
    advance_ms(f, 10000);
    EXPECT_TEXT(describe(f), "Empty");
}

TEST(rebalance, leader_that_never_syncs_is_removed_and_the_parked_follower_stays) {
    struct fixture *f = stable_group(t, "ab");
    join(f, "a");
    join(f, "b");
    sync_group(f, "b", "");
    forget_trace(f);
    heartbeat_for(f, "a", 60000);
    EXPECT_TRACE(f, "60000 removed a: it sent no SyncGroup in time\n"
                    "60000 rebalancing generation 3: members were removed\n"
                    "60000 b <- sync REBALANCE_IN_PROGRESS\n");
}

TEST(rebalance, follower_that_never_syncs_is_removed_from_a_stable_group) {
    struct fixture *f = fixture_new(t);
    client(f, "a")->session_timeout_ms = 100000;
    form_group(f, "ab");
    join(f, "a");
    join(f, "b");
    sync_group(f, "a", "ab");
    heartbeat_for(f, "b", 55000);
    EXPECT_TEXT(describe(f), "Stable a b");
    heartbeat_for(f, "b", 5000);
    EXPECT_TEXT(describe(f), "PreparingRebalance a");
}

TEST(rebalance, unchanged_follower_is_answered_without_one) {
    struct fixture *f = stable_group(t, "ab");
    join(f, "b");
    sync_group(f, "b", "");
    EXPECT_TRACE(f, "0 b <- join generation 2\n"
                    "0 b <- sync 'b'\n");
}

TEST(rebalance, cooperative_member_starts_the_second_round_with_new_metadata) {
    struct fixture *f = stable_group(t, "ab");
    client(f, "b")->topics = "t u";
    join(f, "b");
    EXPECT_TRACE(f, "0 rebalancing generation 2: b rejoined with new metadata\n");
    EXPECT_CODE(COMMIT(f, "a", .offset = 5), NO_ERROR);
    join(f, "a");
    EXPECT_CODE(COMMIT(f, "a", .offset = 6), REBALANCE_IN_PROGRESS);
    sync_group(f, "a", "ab");
    EXPECT_TEXT(offsets(f), "t-0=5");
}

TEST(rebalance, initial_delay_is_stretched_by_newcomers_up_to_the_rebalance_timeout) {
    struct fixture *f = fixture_new(t);
    f->config.group_initial_rebalance_delay_ms = 3000;
    restart(f);
    client(f, "a")->rebalance_timeout_ms = 7000;
    join(f, "a");
    advance_ms(f, 2000);
    join(f, "b");
    advance_ms(f, 3000);
    join(f, "c");
    advance_ms(f, 1500);
    join(f, "d");
    EXPECT_TRACE(f, "0 rebalancing generation 0: a joined\n");
    advance_ms(f, 500);
    EXPECT_CONTAINS(buffer_text(&f->trace), "7000 a <- join generation 1, leads a b c d\n");
}

TEST(rebalance, initial_delay_ends_when_nobody_else_comes) {
    struct fixture *f = fixture_new(t);
    f->config.group_initial_rebalance_delay_ms = 3000;
    restart(f);
    join(f, "a");
    advance_ms(f, 5000);
    EXPECT_CONTAINS(buffer_text(&f->trace), "3000 a <- join generation 1, leads a\n");
}

TEST(rebalance, pending_member_holds_it_up_until_its_session_ends) {
    struct fixture *f = stable_group(t, "a");
    join_once(f, "b");
    join(f, "a");
    forget_trace(f);
    advance_ms(f, 10000);
    join_once(f, "b");
    EXPECT_TRACE(f, "10000 generation 2: protocol range, members 1, leader a\n"
                    "10000 a <- join generation 2, leads a\n"
                    "10000 b <- join UNKNOWN_MEMBER_ID\n");
}

TEST(rebalance, new_member_waits_five_minutes_at_most) {
    struct fixture *f = fixture_new(t);
    client(f, "a")->session_timeout_ms = client(f, "a")->rebalance_timeout_ms = 10 * MINUTE_MS;
    form_group(f, "a");
    join(f, "b");
    forget_trace(f);
    advance_ms(f, 5 * MINUTE_MS);
    EXPECT_TRACE(f, "300000 removed b: it waited too long to join\n"
                    "300000 b <- join UNKNOWN_MEMBER_ID\n");
}

TEST(rebalance, every_parked_request_is_answered) {
    struct fixture *f = stable_group(t, "ab");
    join(f, "a");
    forget_trace(f);
    join(f, "a");
    leave(f, "a");
    leave(f, "b");
    EXPECT_TRACE(f, "0 a <- join REBALANCE_IN_PROGRESS\n"
                    "0 removed a: it left\n"
                    "0 a <- join UNKNOWN_MEMBER_ID\n"
                    "0 removed b: it left\n"
                    "0 generation 3 is empty\n");
}

TEST(rebalance, protocol_in_common_with_the_most_votes_wins) {
    struct fixture *f = fixture_new(t);
    client(f, "a")->protocols = "own range sticky";
    client(f, "b")->protocols = "sticky sticky range";
    client(f, "c")->protocols = "own sticky range";
    form_group(f, "abc");
    EXPECT_TEXT(groups_find(f->groups, "g")->classic.protocol_name, "sticky");
    client(f, "d")->protocols = "own";
    join(f, "d");
    client(f, "e")->protocol_type = "connect";
    join(f, "e");
    EXPECT_TRACE(f, "0 d <- join INCONSISTENT_GROUP_PROTOCOL\n"
                    "0 e <- join INCONSISTENT_GROUP_PROTOCOL\n");
}

TEST(rebalance, refused_join_creates_no_group) {
    struct fixture *f = fixture_new(t);
    client(f, "a")->session_timeout_ms = 5999;
    client(f, "b")->session_timeout_ms = 30 * MINUTE_MS + 1;
    client(f, "c")->protocols = "";
    client(f, "d")->member_id[0] = 'x';
    for (const char *name = "abcd"; *name; name++)
        join(f, name);
    EXPECT_TRACE(f, "0 a <- join INVALID_SESSION_TIMEOUT\n"
                    "0 b <- join INVALID_SESSION_TIMEOUT\n"
                    "0 c <- join INCONSISTENT_GROUP_PROTOCOL\n"
                    "0 d <- join UNKNOWN_MEMBER_ID\n");
    EXPECT_TEXT(describe(f), "Dead");
}

TEST(rebalance, stale_generation_is_refused_everywhere) {
    struct fixture *f = stable_group(t, "ab");
    client(f, "b")->generation--;
    EXPECT_CODE(heartbeat(f, "b"), ILLEGAL_GENERATION);
    EXPECT_CODE(COMMIT(f, "b", .offset = 1), ILLEGAL_GENERATION);
    sync_group(f, "b", "");
    EXPECT_TRACE(f, "0 b <- sync ILLEGAL_GENERATION\n");
}

TEST(rebalance, group_shrinks_to_a_lowered_limit_and_stays_there) {
    struct fixture *f = stable_group(t, "abc");
    f->config.group_max_size = 2;
    restart(f);
    for (const char *name = "cbad"; *name; name++)
        join(f, name);
    EXPECT_TRACE(f, "0 rebalancing generation 2: it has more members than group.max.size\n"
                    "0 removed a: the group has reached group.max.size\n"
                    "0 generation 3: protocol range, members 2, leader b\n"
                    "0 a <- join GROUP_MAX_SIZE_REACHED\n"
                    "0 b <- join generation 3, leads b c\n"
                    "0 c <- join generation 3\n"
                    "0 d <- join GROUP_MAX_SIZE_REACHED\n");
}

TEST(rebalance, assignment_too_large_to_store_is_refused_with_the_setting_to_raise) {
    struct fixture *f = fixture_new(t);
    join(f, "a");
    forget_trace(f);
    f->decision.max_batch_bytes = 100;
    sync_group(f, "a", "a");
    EXPECT_TRACE(f, "0 its members and assignments take 170 bytes, but max.message.bytes of "
                    "__consumer_offsets is 100; raise that setting\n"
                    "0 rebalancing generation 1: its assignment could not be stored\n"
                    "0 a <- sync UNKNOWN_SERVER_ERROR\n");
}

TEST(rebalance, stable_group_carries_on_after_a_restart_with_fresh_sessions) {
    struct fixture *f = stable_group(t, "ab");
    advance_ms(f, 9000);
    restart(f);
    advance_ms(f, 9999);
    EXPECT_CODE(heartbeat(f, "a"), NO_ERROR);
    sync_group(f, "b", "");
    EXPECT_TRACE(f, "18999 b <- sync 'b'\n");
    advance_ms(f, 1);
    EXPECT_TEXT(describe(f), "PreparingRebalance a");
}

TEST(rebalance, restart_in_the_middle_of_one_returns_to_the_last_stable_generation) {
    struct fixture *f = stable_group(t, "a");
    join(f, "b");
    join(f, "a");
    restart(f);
    EXPECT_TEXT(describe(f), "Stable a");
    EXPECT_CODE(heartbeat(f, "a"), ILLEGAL_GENERATION);
    EXPECT_CODE(heartbeat(f, "b"), UNKNOWN_MEMBER_ID);
}
