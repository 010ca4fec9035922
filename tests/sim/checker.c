/* What must hold. A record is committed once any replica's high watermark has passed it, and the
 * checker keeps each partition's committed records apart from every disk. */
#include "world.h"

#include <inttypes.h>

static int64_t committed_end(const struct world *world, int32_t index) {
    return (int64_t)world->committed[index].count;
}

/* What lies below the log's start is deleted, whatever it was. */
static void extend_agreement(const struct world *world, struct disk_log *log, int32_t index) {
    log->agreed_offset =
        MAX(log->agreed_offset, MIN(log->start_offset, committed_end(world, index)));
    for (int64_t end = MIN(disk_log_end(log), committed_end(world, index));
         log->agreed_offset < end; log->agreed_offset++) {
        struct entry own = disk_log_at(log, log->agreed_offset),
                     committed = world->committed[index].items[log->agreed_offset];
        if (own.value != committed.value || own.epoch != committed.epoch)
            return;
    }
}

/* Replicas agree below their high watermarks. */
static void check_watermark(struct world *world, struct broker *broker, int32_t index) {
    struct hosted *hosted = &broker->partitions[index];
    struct disk_log *log = &hosted->log;
    int64_t watermark = hosted->replica.high_watermark;
    if (watermark > disk_log_end(log) || log->base_offset > committed_end(world, index)) {
        violation(world,
                  "partition %d: broker %d has offsets %" PRId64 " to %" PRId64
                  " under a high watermark of %" PRId64,
                  index, broker->node.id, log->start_offset, disk_log_end(log), watermark);
        return;
    }
    extend_agreement(world, log, index);
    while (log->agreed_offset < watermark && log->agreed_offset == committed_end(world, index))
        ARRAY_PUSH(&world->committed[index], disk_log_at(log, log->agreed_offset++));
    if (log->agreed_offset < watermark)
        violation(world,
                  "partition %d: replicas disagree at offset %" PRId64
                  ", below the high watermark of broker %d",
                  index, log->agreed_offset, broker->node.id);
}

/* The controller cannot know of a loss until the broker's next run registers. */
static bool has_unreported_loss(const struct world *world, const struct broker *broker) {
    return broker->node.id == world->wounded_id &&
           image_find_broker(&world->journal.image, broker->node.id)->epoch <= world->wounded_epoch;
}

static bool has_everything(const struct world *world, struct broker *broker, int32_t index) {
    struct disk_log *log = &broker->partitions[index].log;
    extend_agreement(world, log, index);
    return log->agreed_offset >= committed_end(world, index);
}

/* Whoever may be elected has every committed record, so that none can be lost. */
static void check_candidates(struct world *world, int32_t index, const int32_t *ids, int32_t count,
                             const char *standing) {
    for (int32_t i = 0; i < count; i++) {
        struct broker *broker = &world->brokers[ids[i]];
        if (!has_everything(world, broker, index) && !has_unreported_loss(world, broker))
            violation(world, "partition %d: broker %d is %s but lacks committed offset %" PRId64,
                      index, ids[i], standing, broker->partitions[index].log.agreed_offset);
    }
}

void check_invariants(struct world *world) {
    for (int32_t index = 0; index < world->partition_count; index++) {
        EACH_BROKER(world, broker) {
            if (broker->partitions[index].is_open)
                check_watermark(world, broker, index);
        }
        const struct partition_state *state = partition_in(world, &world->journal.image, index);
        if (state) {
            check_candidates(world, index, state->isr, state->isr_count, "in sync");
            check_candidates(world, index, state->elr, state->elr_count, "eligible");
        }
    }
}

void check_acknowledged(struct world *world, struct broker *broker, int32_t index,
                        const struct pending_write *write) {
    check_watermark(world, broker, index);
    int64_t offset = write->write.end_offset - 1;
    if (offset >= committed_end(world, index) ||
        world->committed[index].items[offset].value != write->value)
        violation(world, "partition %d: the write acknowledged at offset %" PRId64 " is lost",
                  index, offset);
    world->last_acknowledged[index] = write->value;
    world->counters->acknowledged_writes++;
}

/* The metadata */

static void trace_partition(struct world *world, const struct partition_state *state) {
    const struct {
        const char *name;
        const int32_t *ids;
        int32_t count;
    } lists[] = {
        {"replicas", state->replicas, state->replica_count},
        {"isr", state->isr, state->isr_count},
        {"elr", state->elr, state->elr_count},
        {"adding", state->adding, state->adding_count},
        {"removing", state->removing, state->removing_count},
        {"offline", state->offline, state->offline_count},
        {"last leader", &state->last_known_leader, state->last_known_leader != NO_BROKER},
    };
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (int32_t j = 0; j < lists[i].count; j++)
            buffer_printf(&text, "%s%s %d", j == 0 ? ", " : "", j == 0 ? lists[i].name : "",
                          lists[i].ids[j]);
    trace(world, "partition %d: leader %d in epochs %d/%d%s%s; %" PRId64 " committed", state->index,
          state->leader, state->leader_epoch, state->partition_epoch, buffer_text(&text),
          state->awaits_log_ends ? ", awaits log ends" : "", committed_end(world, state->index));
    buffer_free(&text);
}

static void count_change(struct sim_counters *counters, const struct partition_state *before,
                         const struct partition_state *state) {
    counters->completed_reassignments +=
        before->adding_count > 0 && state->adding_count == 0 &&
        brokers_include(state->isr, state->isr_count, before->adding[0]);
    counters->mended_replicas += state->offline_count < before->offline_count;
    if (state->leader == before->leader || state->leader == NO_BROKER)
        return;
    counters->leader_changes++;
    if (brokers_include(before->elr, before->elr_count, state->leader))
        counters->elections_from_elr++;
    else if (before->awaits_log_ends)
        counters->elections_by_log_end++;
    else if (state->leader == before->last_known_leader)
        counters->elections_of_last_leader++;
}

void check_transition(struct world *world, const struct image *next) {
    for (int32_t index = 0; index < world->partition_count; index++) {
        const struct partition_state *before = partition_in(world, &world->journal.image, index),
                                     *state = partition_in(world, next, index);
        if (!before || state == before)
            continue;
        if (world->options->trace)
            trace_partition(world, state);
        count_change(world->counters, before, state);
        if (state->partition_epoch <= before->partition_epoch ||
            state->leader_epoch < before->leader_epoch + (state->leader != before->leader))
            violation(world, "partition %d changed without a new epoch", index);
        if ((state->leader == NO_BROKER) != (state->isr_count == 0))
            violation(world, "partition %d has replicas in sync but no leader", index);
        for (int32_t i = 0; i < state->isr_count; i++)
            if (!image_broker_is_active(next, state->isr[i]))
                violation(world, "partition %d: broker %d is in sync but fenced", index,
                          state->isr[i]);
    }
}

const char *check_recovery(struct world *world, int32_t first_value) {
    for (int32_t index = 0; index < world->partition_count; index++) {
        const struct partition_state *state = partition_in(world, &world->journal.image, index);
        if (!state || state->leader == NO_BROKER)
            return "a partition has no leader";
        if (state->isr_count < state->replica_count)
            return "a replica is not in sync";
        if (partition_is_reassigning(state))
            return "a reassignment has not ended";
        if (world->last_acknowledged[index] < first_value)
            return "a partition takes no writes";
    }
    return NULL;
}
