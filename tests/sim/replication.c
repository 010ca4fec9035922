/* One replica on a broker, driven as server/replication drives it, and the producers that write to
 * it. They write to any broker that takes itself for the leader, as stale clients do. */
#include "metadata/replica_condition.h"
#include "world.h"

#include <inttypes.h>

enum { FETCH_TIMEOUT_MS = 150, BACK_OFF_MS = 40, CALL_AGAIN_MS = 120, RETAINED_COUNT = 60 };

void hosted_close(struct hosted *hosted) {
    if (hosted->is_open)
        replica_free(&hosted->replica);
    hosted->is_open = hosted->log.leads = false;
    ARRAY_FREE(&hosted->writes);
    txn_leader_free(hosted->txn_leader);
    hosted->txn_leader = NULL;
}

void hosted_erase(struct hosted *hosted) {
    hosted_close(hosted);
    disk_log_start_afresh(&hosted->log, 0);
    hosted->is_damaged = hosted->has_failed = false;
}

static bool serves(const struct hosted *hosted) { return hosted->is_open && !hosted->has_failed; }

/* Leading */

static void judge_writes(struct world *world, struct broker *broker, int32_t index) {
    struct hosted *hosted = &broker->partitions[index];
    struct replica_log log = disk_log_view(&hosted->log);
    size_t count = 0;
    for (; count < hosted->writes.count; count++) {
        const struct pending_write *write = &hosted->writes.items[count];
        struct err err;
        enum write_fate fate =
            world->machines.judge_write(&hosted->replica, &log, &write->write, &err);
        if (fate == WRITE_PENDING)
            break;
        if (fate == WRITE_ACKNOWLEDGED)
            check_acknowledged(world, broker, index, write);
    }
    if (count > 0)
        ARRAY_REMOVE(&hosted->writes, 0, count);
    if (world->txn)
        txn_leader_tend(world, broker, index);
}

struct entry hosted_append(struct world *world, struct hosted *hosted) {
    struct entry entry = {hosted->replica.leader_epoch, world->next_value++};
    ARRAY_PUSH(&hosted->log.entries, entry);
    struct replica_log log = disk_log_view(&hosted->log);
    leader_appended(&hosted->replica, &log, log.end_offset - 1, world->now_ms);
    return entry;
}

static void produce(struct world *world, struct hosted *hosted) {
    bool wants_all_acks = chance(world, 80);
    struct err err;
    if (!leader_check_write(&hosted->replica, NO_EPOCH, wants_all_acks, &err))
        return;
    struct entry entry = hosted_append(world, hosted);
    if (wants_all_acks)
        ARRAY_PUSH(
            &hosted->writes,
            (struct pending_write){{entry.epoch, true, disk_log_end(&hosted->log)}, entry.value});
}

/* By retention, or all that are committed, as DeleteRecords may ask. */
static void delete_old_records(struct world *world, struct hosted *hosted) {
    int64_t offset = hosted->replica.high_watermark - (chance(world, 20) ? 0 : RETAINED_COUNT);
    hosted->log.start_offset = MAX(hosted->log.start_offset, offset);
}

static void review(struct world *world, struct broker *broker, int32_t index) {
    struct hosted *hosted = &broker->partitions[index];
    struct replica *replica = &hosted->replica;
    struct replica_log log = disk_log_view(&hosted->log);
    bool was_pending = replica->has_proposal;
    if (!leader_review(replica, &log, &broker->image, world->now_ms) ||
        (was_pending && world->now_ms < hosted->next_call_ms))
        return;
    struct proposed_member members[MAX_SIM_BROKERS];
    struct message message = {PROPOSE, .broker_epoch = broker->epoch,
                              .proposal = {world->topic_id, index, replica->leader_epoch,
                                           replica->partition_epoch,
                                           .member_count = leader_list_proposal(replica, members)}};
    for (int32_t i = 0; i < message.proposal.member_count; i++)
        message.members[i] =
            (struct alter_isr_request_member){members[i].broker_id, members[i].broker_epoch};
    broker_call_controller(world, broker, message);
    hosted->next_call_ms = world->now_ms + CALL_AGAIN_MS;
}

static void serve_fetch(struct world *world, struct broker *broker, const struct message *request) {
    struct hosted *hosted = &broker->partitions[request->partition];
    struct replica_log log = disk_log_view(&hosted->log);
    struct message answer = {FETCHED, .partition = request->partition,
                             .sequence = request->sequence, .fetch = request->fetch};
    struct err err;
    if (world->machines.take_fetch(&hosted->replica, &log, &request->fetch, world->now_ms,
                                   &answer.reply, &err) &&
        answer.reply.diverging.end_offset < 0) {
        int64_t offset = request->fetch.offset;
        int64_t limit = offset + random_between(world, 1, MAX_FETCHED);
        for (; offset < MIN(limit, log.end_offset); offset++)
            answer.entries[answer.entry_count++] = disk_log_at(&hosted->log, offset);
        if (leader_rate_follower(&hosted->replica, &log, request->from, world->now_ms) ==
            FOLLOWER_CLOSE)
            review(world, broker, request->partition);
    }
    answer_message(world, request, answer);
    judge_writes(world, broker, request->partition);
}

/* Following */

static void fetch(struct world *world, struct broker *broker, int32_t index) {
    struct hosted *hosted = &broker->partitions[index];
    struct replica_log log = disk_log_view(&hosted->log);
    struct message message = {FETCH, .partition = index, .sequence = hosted->fetch_number + 1};
    int32_t leader_id = hosted->replica.leader_id;
    if (!follower_next_fetch(&hosted->replica, &log, leader_id, broker->epoch, &message.fetch))
        return;
    hosted->fetch_number++;
    hosted->next_fetch_ms = world->now_ms + FETCH_TIMEOUT_MS;
    send_message(world, &broker->node, leader_id, message);
}

static void copy(struct world *world, struct hosted *hosted, const struct message *answer,
                 int32_t count) {
    if (count > 0 && answer->fetch.offset != disk_log_end(&hosted->log))
        violation(world, "broker %d copies from offset %" PRId64 " to a log that ends at %" PRId64,
                  answer->to, answer->fetch.offset, disk_log_end(&hosted->log));
    for (int32_t i = 0; i < count; i++)
        ARRAY_PUSH(&hosted->log.entries, answer->entries[i]);
    struct replica_log log = disk_log_view(&hosted->log);
    hosted->log.start_offset = follower_copied(&hosted->replica, &log, &answer->reply);
}

static void cut(struct world *world, struct hosted *hosted, const struct message *answer,
                struct follower_step step) {
    bool truncates = step.action == FOLLOWER_TRUNCATE;
    trace(world, "broker %d, partition %d: %s at %" PRId64, answer->to, answer->partition,
          truncates ? "truncates" : "starts afresh", step.offset);
    follower_cut_begins(&hosted->replica, &answer->reply, step);
    (truncates ? disk_log_truncate : disk_log_start_afresh)(&hosted->log, step.offset);
    ++*(truncates ? &world->counters->truncations : &world->counters->fresh_starts);
    struct replica_log log = disk_log_view(&hosted->log);
    follower_cut_ended(&hosted->replica, &log);
}

static void take_reply(struct world *world, struct broker *broker, const struct message *answer) {
    struct hosted *hosted = &broker->partitions[answer->partition];
    if (answer->sequence != hosted->fetch_number)
        return; /* Its connection was given up. */
    hosted->fetch_number++;
    hosted->next_fetch_ms = world->now_ms;
    int32_t count = 0;
    while (count < answer->entry_count &&
           follower_may_copy(&answer->fetch, answer->entries[count].epoch))
        count++;
    struct replica_log log = disk_log_view(&hosted->log);
    struct follower_step step =
        follower_judge_reply(&hosted->replica, &log, &answer->fetch, &answer->reply,
                             count > 0 ? answer->fetch.offset : -1);
    if (step.action == FOLLOWER_COPY)
        copy(world, hosted, answer, count);
    else if (step.action == FOLLOWER_BACK_OFF)
        hosted->next_fetch_ms += BACK_OFF_MS;
    else if (step.action != FOLLOWER_IGNORE)
        cut(world, hosted, answer, step);
    if (count > 0)
        fetch(world, broker, answer->partition);
}

void hosted_receive(struct world *world, struct broker *broker, const struct message *message) {
    if (serves(&broker->partitions[message->partition]))
        (message->kind == FETCH ? serve_fetch : take_reply)(world, broker, message);
}

/* In any role */

void hosted_update(struct world *world, struct broker *broker, int32_t index) {
    struct hosted *hosted = &broker->partitions[index];
    const struct partition_state *state = partition_in(world, &broker->image, index);
    int32_t id = broker->node.id;
    bool is_replica = state && brokers_include(state->replicas, state->replica_count, id);
    if (!is_replica || brokers_include(state->offline, state->offline_count, id))
        hosted_erase(hosted);
    if (!is_replica)
        return;
    if (!hosted->is_open)
        replica_init(&hosted->replica, MAX(hosted->log.high_watermark, hosted->log.start_offset));
    hosted->is_open = true;
    const struct topic_state *topic = image_find_topic_by_id(&broker->image, world->topic_id);
    struct replica_settings settings = {
        id, topic_config_resolve(broker->config, &topic->settings).min_insync_replicas, MAX_LAG_MS};
    if (state->leader_epoch != hosted->replica.leader_epoch)
        hosted->next_fetch_ms = 0;
    world->machines.set_state(&hosted->replica, state, &settings, &hosted->log, world->now_ms);
    hosted->log.leads = hosted->replica.role == REPLICA_LEADER;
    hosted->log.led_epoch = state->leader_epoch;
    judge_writes(world, broker, index);
}

/* For as long as the metadata differs from what the broker knows. */
static void report(struct world *world, struct broker *broker, int32_t index) {
    struct hosted *hosted = &broker->partitions[index];
    const struct partition_state *state = partition_in(world, &broker->image, index);
    struct replica_log log = disk_log_view(&hosted->log);
    enum replica_condition condition;
    if (brokers_include(state->offline, state->offline_count, broker->node.id))
        condition = REPLICA_MENDED;
    else if (hosted->has_failed || hosted->is_damaged)
        condition = hosted->has_failed ? REPLICA_OFFLINE : REPLICA_DAMAGED;
    else if (state->awaits_log_ends && !partition_find_log_end(state, broker->node.id))
        condition = REPLICA_LOG_END;
    else
        return;
    broker_call_controller(world, broker,
                           (struct message){REPORT, .broker_epoch = broker->epoch,
                                            .report = {world->topic_id, index, (int8_t)condition,
                                                       log.last_epoch, log.end_offset}});
}

void hosted_tick(struct world *world, struct broker *broker, int32_t index) {
    struct hosted *hosted = &broker->partitions[index];
    if (hosted->is_open && chance(world, 20))
        report(world, broker, index);
    if (!serves(hosted))
        return;
    struct replica *replica = &hosted->replica;
    if (chance(world, hosted->log.waits_for_sync ? 80 : world->sync_percent)) {
        disk_log_sync(&hosted->log, replica->high_watermark);
        struct replica_log log = disk_log_view(&hosted->log);
        leader_stored(replica, &log);
    }
    if (replica->role == REPLICA_LEADER) {
        if (chance(world, 60))
            produce(world, hosted);
        if (chance(world, 1) && !world->txn) /* There, a leader learns all from its log. */
            delete_old_records(world, hosted);
        review(world, broker, index);
        judge_writes(world, broker, index);
    } else if (world->now_ms >= hosted->next_fetch_ms) {
        fetch(world, broker, index);
    }
}
