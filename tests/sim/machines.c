#include "machines.h"

#include "base/text.h"

static void set_state(struct replica *replica, const struct partition_state *state,
                      const struct replica_settings *settings, struct disk_log *log,
                      int64_t now_ms) {
    struct replica_log view = disk_log_view(log);
    replica_set_state(replica, state, settings, &view, now_ms);
}

const struct machines real_machines = {set_state,
                                       leader_take_fetch,
                                       leader_judge_write,
                                       controller_register_broker,
                                       controller_alter_isr,
                                       txns_enlist,
                                       txns_end,
                                       txns_take_ending,
                                       log_check_marker};

/* Kafka before KIP-101. */
static void truncate_to_watermark(struct replica *replica, const struct partition_state *state,
                                  const struct replica_settings *settings, struct disk_log *log,
                                  int64_t now_ms) {
    bool is_new_epoch = state->leader_epoch != replica->leader_epoch;
    set_state(replica, state, settings, log, now_ms);
    if (is_new_epoch && replica->role == REPLICA_FOLLOWER)
        disk_log_truncate(log, replica->high_watermark);
}

/* Kafka before KIP-966, under a controller that counts on it. */
static void advance_below_minimum(struct replica *replica, const struct partition_state *state,
                                  const struct replica_settings *settings, struct disk_log *log,
                                  int64_t now_ms) {
    struct replica_settings lax = *settings;
    lax.min_insync_replicas = 1;
    set_state(replica, state, &lax, log, now_ms);
}

static bool overlook_divergence(struct replica *replica, const struct replica_log *log,
                                const struct replica_fetch *fetch, int64_t now_ms,
                                struct replica_reply *reply, struct err *err) {
    struct replica_fetch vague = *fetch;
    vague.last_epoch = NO_EPOCH;
    return leader_take_fetch(replica, log, &vague, now_ms, reply, err);
}

/* The high watermark waits only for those that the metadata has in sync. */
static bool ignore_pending_members(struct replica *replica, const struct replica_log *log,
                                   const struct replica_fetch *fetch, int64_t now_ms,
                                   struct replica_reply *reply, struct err *err) {
    bool has_proposal = replica->has_proposal;
    replica->has_proposal = false;
    for (int32_t i = 0; i < replica->follower_count; i++)
        replica->followers[i].is_awaited = false;
    bool ok = leader_take_fetch(replica, log, fetch, now_ms, reply, err);
    replica->has_proposal = has_proposal;
    return ok;
}

static enum write_fate acknowledge_across_epochs(const struct replica *replica,
                                                 const struct replica_log *log,
                                                 const struct replica_write *write,
                                                 struct err *err) {
    if (replica->leader_epoch == write->leader_epoch)
        return leader_judge_write(replica, log, write, err);
    return replica->high_watermark >= write->end_offset ? WRITE_ACKNOWLEDGED : WRITE_PENDING;
}

static bool trust_every_restart(const struct controller *controller,
                                const struct register_broker_request *request, bool is_local,
                                struct controller_step *step, int64_t *broker_epoch,
                                struct err *err) {
    const struct broker_state *previous = image_find_broker(&controller->image, request->broker_id);
    struct register_broker_request clean = *request;
    clean.previous_broker_epoch = previous ? previous->epoch : -1;
    return controller_register_broker(controller, &clean, is_local, step, broker_epoch, err);
}

/* Kafka before KIP-903. */
static bool skip_broker_epochs(const struct controller *controller, int32_t broker_id,
                               const struct alter_isr_request_partition *proposal,
                               struct controller_step *step, struct err *err) {
    struct alter_isr_request_partition current = *proposal;
    current.members = arena_copy(step->arena, proposal->members,
                                 (size_t)proposal->member_count * sizeof(*proposal->members));
    for (int32_t i = 0; i < current.member_count; i++)
        current.members[i].broker_epoch =
            image_find_broker(&controller->image, current.members[i].broker_id)->epoch;
    return controller_alter_isr(controller, broker_id, &current, step, err);
}

static bool skip_partition_epoch(const struct controller *controller, int32_t broker_id,
                                 const struct alter_isr_request_partition *proposal,
                                 struct controller_step *step, struct err *err) {
    const struct topic_state *topic =
        image_find_topic_by_id(&controller->image, proposal->topic_id);
    struct alter_isr_request_partition current = *proposal;
    current.partition_epoch = topic_find_partition(topic, current.partition_index)->partition_epoch;
    return controller_alter_isr(controller, broker_id, &current, step, err);
}

/* The leader then waits for a verdict for ever: nothing is lost, but nothing is written either. */
static bool refuse_silently(const struct controller *controller, int32_t broker_id,
                            const struct alter_isr_request_partition *proposal,
                            struct controller_step *step, struct err *err) {
    size_t mark = step->records->size;
    bool ok = controller_alter_isr(controller, broker_id, proposal, step, err);
    if (!ok)
        step->records->size = mark;
    return ok;
}

static struct describe_transactions_response_state describe(const struct txns *txns,
                                                            const char *id) {
    struct arena arena = {0};
    struct describe_transactions_response_state state = {.transactional_id = id,
                                                         .transaction_state = ""};
    txns_describe(txns, &state, &arena);
    arena_free(&arena);
    return state;
}

/* Kafka before KIP-890, where an EndTxn does not say which transaction it is for. */
static void end_whatever_is_open(struct txns *txns, struct txn_turn *turn,
                                 struct decision *decision) {
    struct describe_transactions_response_state state = describe(txns, turn->transactional_id);
    if (text_equal(state.transaction_state, "Ongoing"))
        turn->producer.epoch = state.producer_epoch;
    txns_end(txns, turn, decision);
}

/* A commit that comes after the timeout is taken for a repeat of the abort. */
static void confirm_either_outcome(struct txns *txns, struct txn_turn *turn,
                                   struct decision *decision) {
    txns_end(txns, turn, decision);
    if (turn->code != INVALID_TXN_STATE || !turn->is_commit)
        return;
    turn->is_commit = false;
    txns_end(txns, turn, decision);
}

static struct txn_ending commit_everything(struct txns *txns, struct arena *arena) {
    struct txn_ending ending = txns_take_ending(txns, arena);
    ending.is_commit = true;
    return ending;
}

static struct txn_ending skip_a_marker(struct txns *txns, struct arena *arena) {
    struct txn_ending ending = txns_take_ending(txns, arena);
    ending.partition_count -= ending.partition_count > 1;
    return ending;
}

/* Kafka before KIP-1228. */
static bool take_late_markers(const struct log *log, const struct marker_write *marker,
                              struct err *err) {
    struct marker_write lax = *marker;
    lax.transaction_version = TXN_PROTOCOL_OLD;
    return log_check_marker(log, &lax, err);
}

/* A write that its producer has given up is let in after the transaction has ended. */
static void vouch_for_the_fenced(struct txns *txns, const struct image *image,
                                 struct txn_enlistment *enlistment, struct decision *decision) {
    txns_enlist(txns, image, enlistment, decision);
    if (enlistment->codes[0] == PRODUCER_FENCED)
        enlistment->codes[0] = NO_ERROR;
}

const struct planted_bug planted_bugs[] = {
    {"truncate-to-watermark", {.set_state = truncate_to_watermark}},
    {"advance-below-minimum", {.set_state = advance_below_minimum}},
    {"overlook-divergence", {.take_fetch = overlook_divergence}},
    {"ignore-pending-members", {.take_fetch = ignore_pending_members}},
    {"acknowledge-across-epochs", {.judge_write = acknowledge_across_epochs}},
    {"trust-every-restart", {.register_broker = trust_every_restart}},
    {"skip-broker-epochs", {.alter_isr = skip_broker_epochs}},
    {"skip-partition-epoch", {.alter_isr = skip_partition_epoch}},
    {"refuse-silently", {.alter_isr = refuse_silently}},
    {"end-whatever-is-open", {.end = end_whatever_is_open}},
    {"confirm-either-outcome", {.end = confirm_either_outcome}},
    {"commit-everything", {.take_ending = commit_everything}},
    {"skip-a-marker", {.take_ending = skip_a_marker}},
    {"take-late-markers", {.check_marker = take_late_markers}},
    {"vouch-for-the-fenced", {.enlist = vouch_for_the_fenced}},
    {NULL},
};

const struct machines *planted_bug_find(const char *name) {
    for (const struct planted_bug *bug = planted_bugs; bug->name; bug++)
        if (text_equal(bug->name, name))
            return &bug->machines;
    return NULL;
}
