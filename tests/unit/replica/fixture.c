#include "fixture.h"

static void fixture_free(void *value) {
    struct fixture *f = value;
    for (int32_t id = 1; id <= BROKER_COUNT; id++)
        replica_free(&f->nodes[id].replica);
    image_free(&f->image);
}

struct fixture *fixture_new(struct test *t, int32_t min_insync_replicas) {
    static struct endpoint endpoint = {"PLAINTEXT", "localhost", 9092};
    struct fixture *f = ARENA_NEW(t->arena, struct fixture);
    *f = (struct fixture){.t = t, .min_insync_replicas = min_insync_replicas};
    for (int32_t id = 1; id <= BROKER_COUNT; id++) {
        struct broker_state *broker = f->nodes[id].broker = NEW(struct broker_state);
        *broker = (struct broker_state){
            .id = id, .epoch = INT64_C(10) * id, .endpoints = &endpoint, .endpoint_count = 1};
        shared_init(&broker->shared, free);
        tree_put_take(&f->image.brokers, broker_compare_id, &id, broker);
        replica_init(&f->nodes[id].replica, 0);
    }
    arena_defer(t->arena, fixture_free, f);
    return f;
}

static struct epoch_bound find_epoch(const void *context, int32_t epoch) {
    const struct node *node = context;
    if (node->replica.role == REPLICA_LEADER && epoch >= node->replica.leader_epoch)
        return epoch == node->replica.leader_epoch ? (struct epoch_bound){epoch, node->end_offset}
                                                   : NO_EPOCH_BOUND;
    for (int64_t end = node->end_offset; end > node->start_offset; end--)
        if (node->epochs[end - 1] <= epoch)
            return (struct epoch_bound){node->epochs[end - 1], end};
    return (struct epoch_bound){epoch, node->start_offset};
}

struct replica_log log_of(struct fixture *f, int32_t id) {
    const struct node *node = &f->nodes[id];
    return (struct replica_log){
        .start_offset = node->start_offset,
        .end_offset = node->end_offset,
        .stored_offset = node->end_offset - node->unstored_count,
        .last_epoch =
            node->end_offset > node->start_offset ? node->epochs[node->end_offset - 1] : NO_EPOCH,
        .find_epoch = find_epoch,
        .context = node,
    };
}

void set_log(struct fixture *f, int32_t id, const char *text) {
    struct node *node = &f->nodes[id];
    node->start_offset = (int64_t)strspn(text, ".");
    for (node->end_offset = 0; text[node->end_offset]; node->end_offset++)
        node->epochs[node->end_offset] = text[node->end_offset] - '0';
}

const char *log_text(struct fixture *f, int32_t id) {
    const struct node *node = &f->nodes[id];
    char *text = ARENA_ARRAY(f->t->arena, char, node->end_offset + 1);
    for (int64_t offset = 0; offset < node->end_offset; offset++)
        text[offset] = (char)(offset < node->start_offset ? '.' : '0' + node->epochs[offset]);
    return text;
}

void set_isr(struct fixture *f, const char *isr) {
    struct partition_state *state =
        arena_zeroed(f->t->arena, 1, sizeof(*state) + 2 * sizeof(int32_t) * BROKER_COUNT);
    state->leader = f->leader;
    state->leader_epoch = f->leader_epoch;
    state->partition_epoch = ++f->partition_epoch;
    for (int32_t id = 1; id <= BROKER_COUNT; id++)
        state->replicas[state->replica_count++] = id;
    state->isr = state->replicas + BROKER_COUNT;
    while (*isr)
        state->isr[state->isr_count++] = *isr++ - '0';
    for (int32_t id = 1; id <= BROKER_COUNT; id++) {
        struct replica_settings settings = {id, f->min_insync_replicas, MAX_LAG_MS};
        struct replica_log log = log_of(f, id);
        replica_set_state(&f->nodes[id].replica, state, &settings, &log, f->now_ms);
    }
}

void elect(struct fixture *f, int32_t leader, int32_t leader_epoch, const char *isr) {
    f->leader = leader;
    f->leader_epoch = leader_epoch;
    set_isr(f, isr);
}

struct replica_write append(struct fixture *f, int count) {
    struct node *node = &f->nodes[f->leader];
    int64_t previous_end_offset = node->end_offset;
    ASSERT(node->end_offset + count <= MAX_RECORDS);
    while (count-- > 0)
        node->epochs[node->end_offset++] = f->leader_epoch;
    struct replica_log log = log_of(f, f->leader);
    leader_appended(&node->replica, &log, previous_end_offset, f->now_ms);
    return (struct replica_write){f->leader_epoch, true, node->end_offset};
}

const char *fate(struct fixture *f, int32_t id, struct replica_write write) {
    struct replica_log log = log_of(f, id);
    switch (leader_judge_write(&f->nodes[id].replica, &log, &write, f->t->err)) {
    case WRITE_PENDING: return "pending";
    case WRITE_ACKNOWLEDGED: return "acknowledged";
    default: return kafka_code_name(f->t->err->code);
    }
}

struct round ask(struct fixture *f, int32_t id) {
    struct round round = {0};
    struct replica_log own = log_of(f, id), leaders = log_of(f, f->leader);
    EXPECT(follower_next_fetch(&f->nodes[id].replica, &own, f->leader, f->nodes[id].broker->epoch,
                               &round.fetch));
    if (leader_take_fetch(leader(f), &leaders, &round.fetch, f->now_ms, &round.reply, f->t->err))
        round.end_offset = leaders.end_offset;
    return round;
}

enum follower_action take(struct fixture *f, int32_t id, struct round round) {
    struct node *node = &f->nodes[id];
    struct replica_log log = log_of(f, id);
    struct follower_step step =
        follower_judge_reply(&node->replica, &log, &round.fetch, &round.reply, -1);
    if (step.action == FOLLOWER_COPY) {
        for (; node->end_offset < round.end_offset; node->end_offset++)
            node->epochs[node->end_offset] = f->nodes[f->leader].epochs[node->end_offset];
        log = log_of(f, id);
        node->start_offset = follower_copied(&node->replica, &log, &round.reply);
    } else if (step.action == FOLLOWER_TRUNCATE || step.action == FOLLOWER_START_AFRESH) {
        follower_cut_begins(&node->replica, &round.reply, step);
        node->cut_count++;
        node->end_offset = step.offset;
        if (step.action == FOLLOWER_START_AFRESH || step.offset < node->start_offset)
            node->start_offset = step.offset;
        log = log_of(f, id);
        follower_cut_ended(&node->replica, &log);
    }
    return step.action;
}

enum follower_action fetch(struct fixture *f, int32_t id) { return take(f, id, ask(f, id)); }

void catch_up(struct fixture *f, int32_t id) {
    for (int round = 0; fetch(f, id) != FOLLOWER_COPY; round++)
        EXPECT(round < MAX_RECORDS);
    EXPECT_INT(fetch(f, id), FOLLOWER_COPY);
}

const char *review(struct fixture *f) {
    struct replica_log log = log_of(f, f->leader);
    if (!leader_review(leader(f), &log, &f->image, f->now_ms))
        return "";
    struct proposed_member members[BROKER_COUNT];
    int32_t count = leader_list_proposal(leader(f), members);
    const char *text = arena_printf(f->t->arena, "%d", members[0].broker_id);
    for (int32_t i = 1; i < count; i++)
        text = arena_printf(f->t->arena, "%s %d@%d", text, members[i].broker_id,
                            (int)members[i].broker_epoch);
    return text;
}
