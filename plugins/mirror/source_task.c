/* MirrorSourceConnector's task: copies its partitions' records, and writes where they went.
 *
 * Its offsets are Kafka's, with the id of the topic beside them, which Kafka passes over:
 *
 *   {"cluster": ALIAS, "partition": N, "topic": NAME} -> {"offset": LAST COPIED, "topic_id": ID}
 *
 * A topic that is deleted and made again has a new id, and is copied from its start. By the offset
 * alone, its first records would be lost whenever it had grown past the old one's end unseen. */
#include "classes.h"
#include "flow.h"
#include "offset_map.h"
#include "timer.h"

#include <stdlib.h>

enum {
    ID_CHECK_INTERVAL_MS = 5000,
    ID_CHECK_TIMEOUT_MS = 2000,
    SYNC_INTERVAL_MS = 1000,
    LAST_SYNCS_TIMEOUT_MS = 2000,
    /* Deliveries are reported between polls, so those are short while some may be on their way. */
    BUSY_POLL_MS = 50,
    BUSY_MS = 1000,
    NO_OFFSET = -1,
};

/* One partition. */
struct lane {
    const char *topic, *target_topic;
    int32_t partition;
    const char *topic_id; /* That `next_offset` is in. NULL if it is not known. */
    int64_t next_offset;  /* Or NO_OFFSET. */
    bool starts_again;    /* The consumer has yet to be told of `next_offset`. */
    bool was_blank;       /* None of it had been copied when the id was last checked. */
    klamm_value pairs[6], source_partition;
    klamm_bytes sync_key;
    struct mirror_trail trail;
};

struct task {
    struct mirror_flow flow;
    struct lane *lanes; /* Sorted by topic. */
    size_t lane_count;
    klamm_consumer *consumer;
    bool needs_consumer;
    bool writes_syncs;
    klamm_producer *sync_producer; /* NULL after a failure, until the next flush. */
    int64_t max_lag, busy_until_ms;
    struct mirror_timer id_check, sync_flush;
};

/* Offset syncs. Without them records are still copied, so their trouble does not fail the task. */

static void send_sync(struct task *task, const struct lane *lane, struct mirror_sync sync) {
    if (!task->sync_producer)
        return;
    struct mirror_sync_record out;
    mirror_sync_write(sync, task->flow.syncs_topic, lane->sync_key, &out);
    klamm_error *error = klamm_producer_send(task->sync_producer, &out.record);
    if (!error)
        return;
    mirror_flow_warn_take(&task->flow,
                          klamm_error_within(error, "writing to %s", task->flow.syncs_topic));
    klamm_producer_close(task->sync_producer);
    task->sync_producer = NULL;
}

static void flush_syncs(struct task *task) {
    bool is_new = !task->sync_producer; /* Any of the last one's syncs may have been lost. */
    if (is_new)
        mirror_flow_warn_take(
            &task->flow,
            mirror_flow_lend_producer(&task->flow, task->flow.syncs_side, &task->sync_producer));
    for (size_t i = 0; i < task->lane_count; i++) {
        struct lane *lane = &task->lanes[i];
        struct mirror_sync sync = lane->trail.last;
        if (mirror_trail_flush(&lane->trail, &sync) || (is_new && lane->trail.has_begun))
            send_sync(task, lane, sync);
    }
    mirror_timer_restart(&task->sync_flush);
}

void mirror_source_task_delivered(void *state, const klamm_delivery *delivery) {
    struct task *task = state;
    struct lane *lane = delivery->receipt;
    if (delivery->offset < 0 || delivery->partition != lane->partition)
        return; /* It was sent with acks=0, or a transform has moved it. */
    struct mirror_sync syncs[2];
    size_t count = mirror_trail_add(&lane->trail, delivery->record_offset, delivery->offset,
                                    task->max_lag, syncs);
    for (size_t i = 0; i < count; i++)
        send_sync(task, lane, syncs[i]);
}

void mirror_source_task_committed(void *state) {
    struct task *task = state;
    if (task->sync_producer)
        flush_syncs(task);
}

/* Topics' ids */

static void note_topic_id(struct task *task, struct lane *lane, const char *id) {
    if (!id)
        return;
    bool is_same = lane->topic_id && strcmp(lane->topic_id, id) == 0;
    if (lane->topic_id && !is_same) {
        klamm_log(task->flow.context, KLAMM_WARN,
                  "%s-%d has been deleted and made again on the source; it is copied from its "
                  "start, after the old records in %s",
                  lane->topic, lane->partition, lane->target_topic);
        lane->next_offset = 0;
        /* A consumer that began at the start has missed nothing of either topic. */
        if (!lane->was_blank)
            lane->starts_again = task->needs_consumer = true;
    }
    if (!is_same)
        lane->topic_id = klamm_printf(task->flow.arena, "%s", id);
    lane->was_blank = lane->next_offset <= 0;
}

static klamm_error *check_topic_ids(struct task *task, int32_t timeout_ms) {
    struct mirror_flow *flow = &task->flow;
    const char **names = klamm_allocate(flow->scratch, task->lane_count, sizeof(*names));
    size_t count = 0;
    for (size_t i = 0; i < task->lane_count; i++) {
        if (count == 0 || strcmp(names[count - 1], task->lanes[i].topic) != 0)
            names[count++] = task->lanes[i].topic;
    }
    klamm_call_options options = KLAMM_CALL_OPTIONS_INIT;
    options.timeout_ms = timeout_ms;
    klamm_topic_list *list = NULL;
    klamm_error *error =
        klamm_admin_describe_topics(flow->admins[MIRROR_SOURCE], names, count, &options, &list);
    /* The list is in the lanes' order. */
    for (size_t i = 0, next = 0; i < klamm_topic_list_count(list); i++) {
        const klamm_topic *topic = klamm_topic_list_get(list, i);
        while (next < task->lane_count &&
               strcmp(task->lanes[next].topic, klamm_topic_name(topic)) == 0)
            note_topic_id(task, &task->lanes[next++], klamm_topic_id(topic));
    }
    klamm_topic_list_free(list);
    mirror_timer_restart(&task->id_check);
    return mirror_flow_blame(flow, MIRROR_SOURCE, error);
}

/* Records */

static klamm_error *open_consumer(struct task *task) {
    klamm_offset *starts = klamm_allocate(task->flow.scratch, task->lane_count, sizeof(*starts));
    for (size_t i = 0; i < task->lane_count; i++) {
        struct lane *lane = &task->lanes[i];
        int64_t position = task->consumer ? klamm_consumer_position(task->consumer, i) : NO_OFFSET;
        if (!lane->starts_again && position >= 0)
            lane->next_offset = position;
        lane->starts_again = false;
        starts[i] = (klamm_offset){lane->topic, lane->partition, lane->next_offset};
    }
    klamm_consumer_close(task->consumer);
    task->consumer = NULL;
    klamm_error *error = mirror_flow_lend_consumer(&task->flow, MIRROR_SOURCE, false, starts,
                                                   task->lane_count, &task->consumer);
    task->needs_consumer = error != NULL;
    return error;
}

static klamm_error *copy_run(struct task *task, struct lane *lane, const klamm_fetched *fetched) {
    klamm_context *context = task->flow.context;
    int64_t last_offset = fetched->records[fetched->count - 1]->offset;
    void *receipt = task->writes_syncs ? lane : NULL;
    for (size_t i = 0; i < fetched->count; i++) {
        klamm_record *record = fetched->records[i];
        record->topic = lane->target_topic;
        record->receipt = receipt;
        klamm_error *error = klamm_source_emit(context, record);
        if (error)
            return error;
    }
    lane->next_offset = last_offset + 1;
    task->busy_until_ms = mirror_now_ms() + BUSY_MS;
    klamm_value pairs[] = {klamm_text_value("offset"),
                           klamm_integer_value(KLAMM_INT64, last_offset),
                           klamm_text_value("topic_id"), klamm_text_value(lane->topic_id)};
    klamm_value offset = klamm_list_value(KLAMM_MAP, pairs, lane->topic_id ? 2 : 1);
    return klamm_source_mark(context, &lane->source_partition, &offset);
}

klamm_error *mirror_source_task_poll(void *state) {
    struct task *task = state;
    klamm_arena_clear(task->flow.scratch);
    if (task->writes_syncs && mirror_timer_is_due(&task->sync_flush))
        flush_syncs(task);
    int64_t timeout_ms = task->flow.poll_timeout_ms;
    if (timeout_ms > BUSY_POLL_MS && mirror_now_ms() < task->busy_until_ms)
        timeout_ms = BUSY_POLL_MS;
    const klamm_fetched *fetched = NULL;
    klamm_error *error = task->needs_consumer ? open_consumer(task) : NULL;
    if (!error)
        error = klamm_consumer_poll(task->consumer, timeout_ms, &fetched);
    if (error)
        return mirror_flow_blame(&task->flow, MIRROR_SOURCE, error);
    struct lane *lane = fetched->count > 0 ? &task->lanes[fetched->start_index] : NULL;
    bool has_gone_back = lane && fetched->records[0]->offset < lane->next_offset;
    /* The consumer says when the source is away. Until a check succeeds, marks keep the old id. */
    if (has_gone_back || mirror_timer_is_due(&task->id_check))
        klamm_error_free(check_topic_ids(task, ID_CHECK_TIMEOUT_MS));
    return lane && !lane->starts_again ? copy_run(task, lane, fetched) : NULL;
}

/* Starting and stopping */

static klamm_error *open_lane(struct mirror_flow *flow, klamm_topic_partition assigned,
                              struct lane *lane) {
    *lane = (struct lane){
        .topic = assigned.topic,
        .target_topic = mirror_target_topic(&flow->naming, assigned.topic, flow->arena),
        .partition = assigned.partition,
        .next_offset = NO_OFFSET,
        /* In the order in which Kafka writes them, since it finds an offset by its key's bytes. */
        .pairs = {klamm_text_value("cluster"), klamm_text_value(flow->naming.source_alias),
                  klamm_text_value("partition"),
                  klamm_integer_value(KLAMM_INT32, assigned.partition), klamm_text_value("topic"),
                  klamm_text_value(assigned.topic)},
        .source_partition = klamm_list_value(KLAMM_MAP, lane->pairs, COUNT_OF(lane->pairs) / 2),
        .sync_key = mirror_sync_key(assigned.topic, assigned.partition, flow->arena),
    };
    klamm_value stored;
    klamm_error *error =
        klamm_source_offset(flow->context, &lane->source_partition, flow->scratch, &stored);
    if (error || stored.type == KLAMM_NULL)
        return error;
    const klamm_value *offset = klamm_map_get(&stored, "offset");
    if (!offset || offset->type != KLAMM_INT64 || offset->as.integer == INT64_MAX)
        return klamm_fail("the stored offset of %s-%d has no whole number under 'offset'; stop "
                          "the connector, and change or remove it",
                          lane->topic, lane->partition);
    if (offset->as.integer >= 0)
        lane->next_offset = offset->as.integer + 1;
    const klamm_value *id = klamm_map_get(&stored, "topic_id");
    if (id && id->type == KLAMM_STRING)
        lane->topic_id = klamm_printf(flow->arena, "%.*s", (int)id->as.bytes.size,
                                      (const char *)id->as.bytes.data);
    return NULL;
}

static int compare_topics(const void *a, const void *b) {
    return strcmp(((const klamm_topic_partition *)a)->topic,
                  ((const klamm_topic_partition *)b)->topic);
}

static klamm_error *open_lanes(struct task *task) {
    struct mirror_flow *flow = &task->flow;
    size_t count;
    const char *const *names =
        klamm_config_list(flow->config, MIRROR_ASSIGNED_PARTITIONS, flow->scratch, &count);
    klamm_topic_partition *assigned = klamm_allocate(flow->scratch, count, sizeof(*assigned));
    for (size_t i = 0; i < count; i++) {
        if (!mirror_parse_partition(names[i], flow->arena, &assigned[i]))
            return klamm_fail(MIRROR_ASSIGNED_PARTITIONS " has '%.300s'; expected TOPIC-PARTITION",
                              names[i]);
    }
    qsort(assigned, count, sizeof(*assigned), compare_topics);
    task->lanes = klamm_allocate(flow->arena, count, sizeof(*task->lanes));
    task->lane_count = count;
    klamm_error *error = NULL;
    for (size_t i = 0; !error && i < count; i++)
        error = open_lane(flow, assigned[i], &task->lanes[i]);
    return error;
}

klamm_error *mirror_source_task_start(klamm_context *context, const klamm_config *config,
                                      void **state) {
    klamm_error *error = mirror_flow_open(context, config, sizeof(struct task), state);
    struct task *task = *state;
    task->needs_consumer = true;
    task->writes_syncs = klamm_config_boolean(config, "emit.offset-syncs.enabled");
    task->max_lag = klamm_config_integer(config, "offset.lag.max");
    task->id_check.interval_ms = ID_CHECK_INTERVAL_MS;
    task->sync_flush.interval_ms = SYNC_INTERVAL_MS;
    if (!error)
        error = open_lanes(task);
    if (!error)
        error = mirror_flow_lend_admin(&task->flow, MIRROR_SOURCE);
    return error ? error : check_topic_ids(task, 0);
}

void mirror_source_task_stop(void *state) {
    struct task *task = state;
    if (task->sync_producer)
        flush_syncs(task);
    if (task->sync_producer) {
        klamm_error *error = klamm_producer_flush(task->sync_producer, LAST_SYNCS_TIMEOUT_MS);
        if (error)
            klamm_log(task->flow.context, KLAMM_WARN, "the last offset syncs were not written: %s",
                      klamm_error_message(error));
        klamm_error_free(error);
    }
    klamm_producer_close(task->sync_producer);
    klamm_consumer_close(task->consumer);
    mirror_flow_close(&task->flow);
}
