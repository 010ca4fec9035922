/* Clients that do anything at any time, against a coordinator that restarts. Invariants are checked
 * at each step; at the end the clients behave, and the groups must settle. */
#include "fixture.h"

#include "base/text.h"
#include "group/classic/members.h"

#include <inttypes.h>

enum { SEED_COUNT = 40, STEP_COUNT = 1500, MAX_GROUP_SIZE = 5 };

static const char CLIENTS[] = "abcdefghij";
static const char *const GROUP_IDS[] = {"g", "h"};

#define PICK(f, array) ((array)[rng_below((f)->t->rng, COUNT_OF(array))])

static void reconfigure(struct fixture *f, struct client *c) {
    static const char *const instance_ids[] = {NULL, NULL, NULL, "A", "B"};
    static const char *const protocols[] = {"range", "range sticky", "sticky range", "sticky"};
    static const char *const topics[] = {"t", "t", "t u", NULL};
    static const int32_t timeouts_ms[] = {6000, 20000, 10 * MINUTE_MS};
    static const int versions[] = {0, 3, 8, 9};
    c->member_id[0] = '\0';
    c->generation = -1;
    c->group_id = PICK(f, GROUP_IDS);
    c->join_version = PICK(f, versions);
    c->instance_id = c->join_version >= 5 ? PICK(f, instance_ids) : NULL;
    c->protocols = PICK(f, protocols);
    c->topics = PICK(f, topics);
    c->session_timeout_ms = PICK(f, timeouts_ms);
    c->rebalance_timeout_ms = PICK(f, timeouts_ms);
}

static void commit_and_read_back(struct fixture *f, const char *name, const char *topic) {
    struct rng *rng = f->t->rng;
    struct commit commit = {
        .topic = topic,
        .partition = (int32_t)rng_below(rng, 5),
        .offset = (int64_t)rng_below(rng, INT64_MAX),
        .metadata = rng_below(rng, 2) ? "note" : NULL,
        .retention_ms = rng_below(rng, 8) ? 0 : MINUTE_MS,
    };
    bool was_accepted = commit_offset(f, name, commit) == NO_ERROR;
    const struct group *group = groups_find(f->groups, client(f, name)->group_id);
    const struct committed_offset *stored = topic_offsets_find(
        group ? offset_store_find_topic(&group->offsets, topic) : NULL, commit.partition);
    EXPECT_INT(stored && stored->offset == commit.offset, was_accepted);
}

static void take_step(struct fixture *f) {
    static const char *const topics[] = {"t", "u"};
    static const int64_t pauses_ms[] = {1, 100, 100, 1000, 1000, 3000, 7000, 30000, 20 * MINUTE_MS};
    const char *name = &CLIENTS[rng_below(f->t->rng, strlen(CLIENTS))];
    const char *topic = PICK(f, topics);
    uint64_t roll = rng_below(f->t->rng, 200);
    if (roll < 70) {
        join_once(f, name);
    } else if (roll < 120) {
        sync_group(f, name, CLIENTS);
    } else if (roll < 135) {
        heartbeat(f, name);
    } else if (roll < 165) {
        commit_and_read_back(f, name, topic);
    } else if (roll < 180) {
        advance_ms(f, PICK(f, pauses_ms));
    } else if (roll < 186) {
        leave(f, name);
    } else if (roll < 192) {
        reconfigure(f, client(f, name));
    } else if (roll < 195) {
        delete_offset(f, topic, 0);
    } else if (roll < 197) {
        delete_group(f, PICK(f, GROUP_IDS));
    } else if (roll < 198) {
        delete_topic(f, topic);
        create_topic(f, topic);
    } else {
        restart(f);
    }
    enum kafka_code code = client(f, name)->last_code;
    if (code == UNKNOWN_MEMBER_ID || code == FENCED_INSTANCE_ID) {
        client(f, name)->member_id[0] = '\0';
        client(f, name)->last_code = NO_ERROR;
    }
}

/* Returns how many requests are parked in the group. */
static size_t check_members(const struct classic_group *classic) {
    size_t joining = 0, syncing = 0, unsynced = 0, statics = 0;
    bool has_leader = false;
    TABLE_EACH(&classic->members, struct member, member, entry) {
        joining += member->join.call != NULL;
        syncing += member->sync.call != NULL;
        unsynced += member->owes_sync;
        statics += member->instance_id != NULL;
        has_leader |= member == classic->leader;
        EXPECT(heap_node_is_set(&member->session.node) || member->join.call || member->sync.call);
        EXPECT(!member->is_new || member->join.call);
    }
    EXPECT_INT(joining, classic->joining_count);
    EXPECT_INT(unsynced, classic->unsynced_count);
    EXPECT_INT(statics, table_count(&classic->static_members));
    EXPECT_INT(has_leader, table_count(&classic->members) > 0);
    EXPECT(joining == 0 || classic->state == CLASSIC_PREPARING_REBALANCE);
    EXPECT(syncing == 0 || classic->state == CLASSIC_COMPLETING_REBALANCE);
    EXPECT(joining <= MAX_GROUP_SIZE);
    return joining + syncing;
}

static void check_invariants(struct fixture *f) {
    size_t parked = 0, waiting = 0;
    TABLE_EACH(&f->groups->by_id, struct group, group, entry) {
        const struct classic_group *classic = &group->classic;
        parked += check_members(classic);
        EXPECT(!classic_is_empty(classic) || !classic->leader);
        bool is_rebalancing = !classic_is_empty(classic) && classic->state != CLASSIC_STABLE;
        EXPECT_INT(heap_node_is_set(&classic->phase_deadline.node),
                   is_rebalancing || classic->unsynced_count > 0);
    }
    for (const char *name = CLIENTS; *name; name++)
        waiting += (size_t)client(f, name)->waiting_count;
    EXPECT_INT(parked, waiting); /* No request has been lost. */
}

/* In an order of its own, since compaction changes the order in which things first appear. */
static char *durable_state(const struct groups *groups) {
    struct buffer out = {0};
    for (size_t g = 0; g < COUNT_OF(GROUP_IDS); g++) {
        const struct group *group = groups_find(groups, GROUP_IDS[g]);
        for (size_t i = 0; group && i < group->recorded.size; i++)
            buffer_printf(&out, "%02x", group->recorded.data[i]);
        for (int32_t i = 0; group && i < 8; i++) {
            const struct committed_offset *offset = topic_offsets_find(
                offset_store_find_topic(&group->offsets, i < 4 ? "t" : "u"), i % 4);
            if (offset)
                buffer_printf(&out, " %d=%" PRId64 ",%" PRId64 ",%" PRId64 ",%s,%s", i,
                              offset->offset, offset->commit_timestamp_ms,
                              offset->expire_timestamp_ms, uuid_format(offset->topic_id).text,
                              offset->metadata ? offset->metadata : "");
        }
        buffer_printf(&out, "\n");
    }
    return buffer_text(&out);
}

static void check_stable_groups_are_recorded(const struct groups *live,
                                             const struct groups *loaded) {
    TABLE_EACH(&live->by_id, struct group, group, entry) {
        if (group->classic.state != CLASSIC_STABLE)
            continue;
        const struct classic_group *twin = &groups_find(loaded, group->id)->classic;
        EXPECT_INT(twin->generation, group->classic.generation);
        EXPECT_TEXT(twin->leader->id, group->classic.leader->id);
        EXPECT_INT(table_count(&twin->members), table_count(&group->classic.members));
        TABLE_EACH(&group->classic.members, struct member, member, entry)
            EXPECT(bytes_equal(member_find(twin, member->id)->assignment, member->assignment));
    }
}

static void check_replay(struct fixture *f, bool is_compacted) {
    struct groups *loaded = replay_log(f, is_compacted);
    char *expected = durable_state(f->groups), *actual = durable_state(loaded);
    EXPECT_TEXT(actual, expected);
    struct decision decision = {0};
    groups_activate(loaded, &f->image, &decision);
    EXPECT_INT(decision.records.size, 0);
    check_stable_groups_are_recorded(f->groups, loaded);
    decision_free(&decision);
    free(expected);
    free(actual);
    groups_free(loaded);
}

static void expect_progress(struct fixture *f) {
    advance_ms(f, HOUR_MS);
    EXPECT(list_is_empty(&f->waiting));
    for (const char *name = "xyz"; *name; name++)
        join(f, name);
    advance_ms(f, 9000);
    if (client(f, "y")->waiting_count > 0)
        join(f, "x");
    sync_group(f, "x", "xyz");
    EXPECT_TEXT(describe(f), "Stable x y z");
    advance_ms(f, 3 * HOUR_MS);
    EXPECT_INT(table_count(&f->groups->by_id), 0);
    EXPECT_INT(table_count(&f->groups->offset_index.topics), 0);
    EXPECT_INT(f->groups->deadlines.nodes.count, 1);
}

TEST(simulation, invariants_hold_and_the_log_rebuilds_the_state) {
    size_t stable_steps = 0;
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        *t->rng = rng_from_seed(seed);
        struct fixture *f = fixture_new(t);
        f->config.group_max_size = MAX_GROUP_SIZE;
        f->config.group_initial_rebalance_delay_ms = seed % 2 ? 3000 : 0;
        restart(f);
        for (const char *name = CLIENTS; *name; name++)
            reconfigure(f, client(f, name));
        for (int step = 1; step <= STEP_COUNT; step++) {
            take_step(f);
            check_invariants(f);
            if (step % 50 == 0)
                check_replay(f, step % 100 == 0);
            stable_steps += text_starts_with(describe(f), "Stable");
            forget_trace(f);
        }
        expect_progress(f);
    }
    EXPECT(stable_steps > SEED_COUNT * STEP_COUNT / 50); /* The clients did get somewhere. */
}
