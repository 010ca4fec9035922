/* A streams group's members come, go, dawdle and lose answers, while topics change and the
 * coordinator fails over. Subtopology "0" reads "t" and has a store; "1" reads "u". */
#include "fixture.h"
#include "group/modern/records.h"
#include "group/streams/streams.h"

static const char *const processes[] = {"p", "q", "r"};

/* A member's `pattern` is the id of its process, and its sets are of tasks. */
static struct fixture *streams_fixture(struct test *t, int standby_count) {
    struct fixture *f = fixture_new(
        t, arena_printf(t->arena, "group.streams.num.standby.replicas=%d", standby_count));
    grow_topic(f, "changelog", 6);
    grow_topic(f, "u", 6);
    for (int i = 0; i < MEMBER_COUNT; i++)
        f->members[i].rack = f->members[i].pattern = processes[i % 3];
    return f;
}

static struct streams_group_heartbeat_request_topology *the_topology(void) {
    static const char *sources[] = {"t", "u"};
    static struct streams_group_heartbeat_request_topic_info changelog = {"changelog"};
    static struct streams_group_heartbeat_request_subtopology parts[] = {
        {"0", sources, 1, .state_changelog_topics = &changelog, 1}, {"1", sources + 1, 1}};
    static struct streams_group_heartbeat_request_topology topology = {0, parts, 2};
    return &topology;
}

static void take_in(struct consumer *member, const struct streams_group_heartbeat_response *out) {
    const struct streams_group_heartbeat_response_task_ids *lists[] = {out->active_tasks,
                                                                       out->standby_tasks};
    const int32_t counts[] = {out->active_task_count, out->standby_task_count};
    member->epoch = out->member_epoch;
    if (out->active_task_count < 0)
        return;
    set_builder builder = {0};
    for (enum task_role role = ACTIVE_TASK; role <= STANDBY_TASK; role++)
        for (int32_t i = 0; i < counts[role]; i++)
            set_builder_add(&builder,
                            task_key(role, *lists[role][i].subtopology_id - '0', 0).topic_id,
                            lists[role][i].partitions, lists[role][i].partition_count, 0);
    shared_unref(member->told);
    member->told = set_builder_finish(&builder);
}

/* A member that is refused gives everything up. */
static void send_beat(struct fixture *f, struct consumer *member, int32_t epoch,
                      bool is_answer_lost) {
    struct test *t = f->t;
    struct arena arena = {0};
    const struct topology *topology = topology_of_request(the_topology(), t->err);
    EXPECT_OK(topology);
    arena_hold(&arena, topology);
    struct streams_group_heartbeat_request in = {"g",
                                                 member->id,
                                                 epoch,
                                                 0,
                                                 member->instance_id,
                                                 member->rack,
                                                 REBALANCE_MS,
                                                 epoch == JOIN_EPOCH ? the_topology() : NULL,
                                                 .process_id =
                                                     epoch == JOIN_EPOCH ? member->pattern : NULL};
    struct topic_runs runs = set_by_topic(member->owned, &arena);
    ROLES_TO_MESSAGE(streams_group_heartbeat_request_task_ids, &in, runs, topology, &arena);
    struct streams_heartbeat beat = {
        &in, streams_group_heartbeat_response_new(&arena), &arena, 1, "client", "/host", topology};
    bool ok = groups_streams_heartbeat(f->groups, &beat, &f->decision, t->err);
    EXPECT(ok || t->err->code != INVALID_REQUEST);
    if (!is_answer_lost && ok && epoch >= 0)
        take_in(member, beat.out);
    else if (!is_answer_lost)
        forget_all(member);
    arena_free(&arena);
    end_decision(f);
}

static void heartbeat(struct fixture *f, struct consumer *member) {
    send_beat(f, member, member->epoch, false);
}

static void run_for(struct fixture *f, int member_count, int seconds) {
    for (; seconds > 0; seconds--, advance_ms(f, 1000)) {
        for (struct consumer *member = f->members; member < f->members + member_count; member++) {
            heartbeat(f, member);
            obey(member);
        }
    }
    EXPECT_TEXT(modern_state_name(group_of(f)), "Stable");
}

static bool has_task(const struct partition_set *set, struct partition_key key) {
    return set_find(set, task_as(key, ACTIVE_TASK)) || set_find(set, task_as(key, STANDBY_TASK));
}

static void expect_no_clash(const struct fixture *f) {
    for (const struct consumer *a = f->members; a < f->members + MEMBER_COUNT; a++) {
        SET_EACH(a->told, item)
            EXPECT(task_role(item->key) == ACTIVE_TASK ||
                   !set_find(a->told, task_as(item->key, ACTIVE_TASK)));
        for (const struct consumer *b = f->members; b < a; b++) {
            SET_EACH(a->owned, item) {
                EXPECT(task_role(item->key) != ACTIVE_TASK || !set_find(b->owned, item->key));
                EXPECT(a->pattern != b->pattern || !has_task(b->owned, item->key));
            }
        }
    }
}

static uint64_t below(struct fixture *f, uint64_t bound) { return rng_below(f->t->rng, bound); }

static void act_as_member(struct fixture *f, struct consumer *member) {
    uint64_t choice = below(f, 100);
    if (choice < 60) {
        send_beat(f, member, member->epoch, below(f, 8) == 0);
        take_gains(member);
    } else if (choice < 95) {
        obey(member);
    } else { /* It restarts, maybe elsewhere. */
        forget_all(member);
        send_beat(f, member, member->instance_id && below(f, 2) ? STATIC_LEAVE_EPOCH : LEAVE_EPOCH,
                  false);
        member->id[1] = (char)('a' + below(f, 26));
        member->rack = member->pattern = processes[below(f, 3)];
    }
}

static void take_step(struct fixture *f) {
    struct consumer *member = &f->members[below(f, MEMBER_COUNT)];
    uint64_t choice = below(f, 200);
    if (choice < 170) {
        act_as_member(f, member);
    } else if (choice < 188) {
        pass_time(f);
    } else if (choice < 194) { /* Any part of the last decision's records may be lost. */
        size_t safe_count = f->log.count;
        send_beat(f, member, member->epoch, true);
        f->log.count = safe_count + below(f, f->log.count - safe_count + 1);
        restart(f, below(f, 2));
    } else if (choice < 199) {
        grow_topic(f, "u", 1 + (int32_t)below(f, 6));
    } else if (image_find_topic(&f->image, "u")) {
        delete_topic(f, "u");
    }
}

TEST(streams_simulation, no_task_has_two_owners_or_is_twice_in_a_process_and_all_end_placed) {
    for (int round = 0; round < 60; round++) {
        int standby_count = round % 3;
        struct fixture *f = streams_fixture(t, standby_count);
        f->members[0].instance_id = "first";
        f->members[1].instance_id = "second";
        for (int step = 0; step < 1000; step++) {
            take_step(f);
            expect_no_clash(f);
        }
        grow_topic(f, "u", 6);
        run_for(f, MEMBER_COUNT, SESSION_MS / 1000 + 10);
        expect_no_clash(f);
        bool is_used[3] = {0};
        int32_t total = 0;
        for (const struct consumer *member = f->members; member < f->members + MEMBER_COUNT;
             member++) {
            is_used[*member->pattern - 'p'] = true;
            total += set_count(member->owned);
            EXPECT(set_equal(member->owned, modern_find_member(group_of(f), member->id)->target));
        }
        EXPECT_INT(total, 12 + 6 * MIN(standby_count, is_used[0] + is_used[1] + is_used[2] - 1));
    }
}

TEST(streams, a_task_that_changes_its_role_stays_with_its_member_all_the_while) {
    struct fixture *f = streams_fixture(t, 2);
    run_for(f, 2, 8);
    for (int step = 0; step < 12; step++, advance_ms(f, 1000)) {
        heartbeat(f, &f->members[step % 3]);
        obey(&f->members[step % 3]);
        for (int32_t i = 0; i < 12; i++)
            EXPECT(has_task(f->members[i / 6].owned, task_key(ACTIVE_TASK, 0, i % 6)));
    }
    run_for(f, 3, 1);
    EXPECT_INT(set_count(f->members[2].owned), 6 + 2);
}

TEST(streams, a_large_group_is_assigned_by_an_errand) {
    struct fixture *f = streams_fixture(t, 1);
    f->holds_errands = true;
    grow_topic(f, "u", 5000);
    heartbeat(f, &f->members[0]);
    advance_ms(f, 2999);
    heartbeat(f, &f->members[0]);
    EXPECT(!f->errand); /* The initial delay has a millisecond to go. */
    advance_ms(f, 1);
    heartbeat(f, &f->members[0]);
    EXPECT(f->errand && !f->members[0].told);
    run_errand(f);
    heartbeat(f, &f->members[0]);
    EXPECT_INT(set_count(f->members[0].told), 5006);
}

TEST(streams, an_empty_group_expires_and_leaves_only_tombstones) {
    struct fixture *f = streams_fixture(t, 1);
    run_for(f, 2, 8);
    advance_ms(f, SESSION_MS);
    EXPECT_TEXT(modern_state_name(group_of(f)), "Empty");
    advance_ms(f, 10 * MINUTE_MS);
    EXPECT(!groups_find(f->groups, "g"));
    restart(f, true);
    for (size_t i = 0; i < f->log.count; i++)
        EXPECT(!f->log.items[i].value.data);
}

TEST(streams, a_topology_that_fits_no_batch_is_refused_and_leaves_nothing) {
    struct fixture *f = streams_fixture(t, 0);
    f->decision.max_batch_bytes = 100;
    heartbeat(f, &f->members[0]);
    EXPECT_CONTAINS(t->err->message, "max.message.bytes of __consumer_offsets");
    EXPECT(!groups_find(f->groups, "g") && f->log.count == 0);
}

TEST(streams, a_repartition_topic_is_as_large_as_the_largest_source_upstream) {
    struct fixture *f = streams_fixture(t, 0);
    grow_topic(f, "v", 9);
    const char *names[] = {"t", "v", "loop", "end"};
    stored_topic loop = {"loop"}, end = {"end"};
    stored_subtopology parts[] = {
        {"0", names, 1, .repartition_sink_topics = names + 2, 1},
        {"1", .repartition_sink_topics = names + 2, 2, &loop, 1},
        {"2", names + 1, 1, .repartition_sink_topics = names + 2, 1},
        {"3", .repartition_source_topics = &end, 1},
    };
    const struct topology *topology =
        topology_new(&(struct streams_group_topology_value){0, parts, COUNT_OF(parts)}, t->err);
    EXPECT_OK(topology);
    const struct task_layout *layout = task_layout_new(topology, &f->image);
    arena_hold(t->arena, topology);
    arena_hold(t->arena, layout);
    EXPECT_TEXT(layout->detail, "Internal topics are missing: end, loop");
    EXPECT_INT(layout->missing_topics[0].num_partitions, 9);
    EXPECT_INT(layout->task_count, 6 + 3 * 9);
}

/* A request may name a group many times, and is stopped by what its answers' arenas take. */
TEST(streams, a_descriptions_arena_counts_every_name_in_it) {
    enum { COUNT = 1000, LENGTH = 200 };
    const char **names = ARENA_ARRAY(t->arena, const char *, COUNT);
    for (int i = 0; i < COUNT; i++)
        names[i] = arena_printf(t->arena, "%0*d", LENGTH, i);
    struct fixture *f = fixture_new(t, "");
    const struct topology *topology = topology_new(
        &(struct streams_group_topology_value){0, &(stored_subtopology){"0", names, COUNT}, 1},
        t->err);
    EXPECT_OK(topology);
    arena_hold(t->arena, topology);
    emit_topology((struct recorder){&f->decision, STREAMS_GROUP, "streams"}, topology);
    emit_profile((struct recorder){&f->decision, CONSUMER_GROUP, "consumer"}, "a",
                 &(member_profile){NULL, NULL, "client", "/host", names, COUNT});
    end_decision(f);

    struct arena *arenas = ARENA_ARRAY(t->arena, struct arena, 2);
    arena_adopt(t->arena, &arenas[0]);
    arena_adopt(t->arena, &arenas[1]);
    struct streams_group_describe_response_group streams = {.group_id = "streams"};
    struct consumer_group_describe_response_group consumer = {.group_id = "consumer"};
    EXPECT_OK(groups_describe_streams(f->groups, &streams, &arenas[0], t->err));
    EXPECT_OK(groups_describe_consumer(f->groups, &consumer, &arenas[1], t->err));
    EXPECT_TEXT(streams.topology->subtopologies->source_topics[COUNT - 1], names[COUNT - 1]);
    EXPECT_TEXT(consumer.members->subscribed_topic_names[COUNT - 1], names[COUNT - 1]);
    EXPECT(MIN(arenas[0].size_bytes, arenas[1].size_bytes) >= (size_t)COUNT * LENGTH);
}
