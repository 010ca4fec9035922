#include "connect/herder/round.h"

#include "connect/herder/messages.h"
#include "support/test.h"

enum { DELAY_MS = 1000 };

/* Workers are named by a letter, and keep what they were last given. */
struct group {
    struct test *t;
    struct round_memory memory;
    struct round_member workers[26];
    struct unit units[5];
    size_t unit_count;
    int32_t generation;
};

static void forget(void *memory) { round_memory_free(memory); }

static struct group *group_with_tasks(struct test *t, int32_t task_count) {
    struct group *group = ARENA_NEW(t->arena, struct group);
    group->t = t;
    for (int32_t task = NO_TASK; task < task_count; task++)
        group->units[group->unit_count++] = (struct unit){"c", task};
    arena_defer(t->arena, forget, &group->memory);
    return group;
}

/* Such as "a:c02 b:1", where c is the connector; with "again" if another round has to follow. */
static const char *rebalance(struct group *group, const char *letters, int64_t now_ms) {
    struct arena *arena = group->t->arena;
    struct round_member members[26];
    struct round round = {members, 0, {group->units, group->unit_count}, now_ms, DELAY_MS};
    for (const char *letter = letters; *letter; letter++) {
        members[round.member_count] = group->workers[*letter - 'a'];
        members[round.member_count++].member_id = arena_text_n(arena, letter, 1);
    }
    round_decide(&round, &group->memory, arena);
    const char *text = "";
    group->generation++;
    for (int32_t i = 0; i < round.member_count; i++) {
        group->workers[letters[i] - 'a'] =
            (struct round_member){NULL, group->generation, members[i].given};
        text = arena_printf(arena, "%s%s%c:", text, i > 0 ? " " : "", letters[i]);
        for (size_t j = 0; j < members[i].given.count; j++)
            text = arena_printf(arena, "%s%c", text, "c0123"[members[i].given.items[j].task + 1]);
    }
    return arena_printf(arena, "%s%s", text, round.needs_another ? " again" : "");
}

TEST(round, a_unit_is_with_nobody_for_one_round_as_it_moves) {
    struct group *group = group_with_tasks(t, 4);
    EXPECT_TEXT(rebalance(group, "a", 0), "a:c0123");
    EXPECT_TEXT(rebalance(group, "ab", 0), "a:c01 b: again");
    EXPECT_TEXT(rebalance(group, "ab", 0), "a:c01 b:23");
    EXPECT_TEXT(rebalance(group, "ba", 0), "b:23 a:c01");
}

TEST(round, a_lost_workers_units_wait_until_the_delay_ends) {
    struct group *group = group_with_tasks(t, 3);
    EXPECT_TEXT(rebalance(group, "abc", 0), "a:c0 b:1 c:2");
    EXPECT_TEXT(rebalance(group, "ab", 50), "a:c0 b:1");
    EXPECT(group->memory.is_waiting);
    EXPECT_TEXT(rebalance(group, "a", 1049), "a:c0");
    EXPECT_INT(group->memory.wait_until_ms, 1050);
    EXPECT_TEXT(rebalance(group, "a", 1050), "a:c012");
    EXPECT(!group->memory.is_waiting);
}

TEST(round, a_newcomer_ends_the_wait_and_a_new_unit_never_waits) {
    struct group *group = group_with_tasks(t, 3);
    group->unit_count--;
    EXPECT_TEXT(rebalance(group, "ab", 0), "a:c0 b:1");
    group->unit_count++;
    EXPECT_TEXT(rebalance(group, "a", 1), "a:c02");
    EXPECT_TEXT(rebalance(group, "ad", 2), "a:c02 d:1");
    EXPECT(!group->memory.is_waiting);
}

TEST(round, a_worker_that_was_taken_for_dead_yields_to_its_successor) {
    struct group *group = group_with_tasks(t, 2);
    EXPECT_TEXT(rebalance(group, "ab", 0), "a:c0 b:1");
    round_memory_free(&group->memory); /* It was the leader, so the next knows of no delay. */
    EXPECT_TEXT(rebalance(group, "b", 1), "b:c01");
    EXPECT_TEXT(rebalance(group, "ab", 2), "a: b:c0 again");
    EXPECT_TEXT(rebalance(group, "ab", 2), "a:1 b:c0");
}

TEST(round, units_that_are_gone_are_neither_given_nor_waited_for) {
    struct group *group = group_with_tasks(t, 3);
    EXPECT_TEXT(rebalance(group, "abc", 0), "a:c0 b:1 c:2");
    group->unit_count = 2;
    EXPECT_TEXT(rebalance(group, "ab", 1), "a:c0 b:");
    EXPECT(!group->memory.is_waiting);
}

/* Workers of different releases share a group, so these bytes must stay readable. */
TEST(round, a_verdict_has_these_bytes) {
    static const char expected[] =
        "\0\0\4h:1\0\0\0\0\0\0\0\7\1\x11\0\0\2\2c\3\xff\xff\xff\xff\0\0\0\2\0\0\0";
    struct unit units[] = {{"c", NO_TASK}, {"c", 2}};
    struct bytes bytes = verdict_encode(&(struct verdict){"h:1", 7, true, {units, 2}}, t->arena);
    EXPECT(bytes_equal(bytes, (struct bytes){(const uint8_t *)expected, sizeof(expected) - 1}));
    struct verdict verdict;
    EXPECT_OK(verdict_decode(bytes, t->arena, &verdict, t->err));
    EXPECT(verdict.units.count == 2 && unit_list_find(verdict.units, units[1]));
    EXPECT_ERROR(verdict_decode(EMPTY_BYTES, t->arena, &verdict, t->err), INVALID_REQUEST,
                 "worker_verdict");
}
