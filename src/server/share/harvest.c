#include "server/share/harvest.h"

#include "server/fetch_reply.h"

enum {
    /* Of one partition at a time. A fetch takes a few hundred records, however many bytes it
       allows. */
    MAX_READ_BYTES = 1024 * 1024,
    HEADER_WINDOW_BYTES = 8 * 1024,
};

void harvest_drop_range(struct visit_part *part) { log_range_release(&part->range); }

static void refuse(struct visit *visit, struct visit_part *part, const struct err *err) {
    part->code = err->code;
    part->message = arena_text(&visit->arena, err->message);
}

/* An offset beyond the log's end is one to wait for. One before its start is skipped next time. */
static void read_log(struct visit *visit, struct visit_part *part, bool may_block) {
    struct partition_reading reading;
    struct err err;
    enum log_read_result result =
        partition_read(part->partition, &part->query, may_block, &reading, &err);
    part->is_cold = result == LOG_READ_COLD;
    if (result == LOG_READ_FAILED && err.code != OFFSET_OUT_OF_RANGE)
        refuse(visit, part, &err);
    if (result != LOG_READ_DONE)
        return;
    part->range = reading.range;
    part->has_more = reading.has_more;
}

void harvest_read_cold(struct visit *visit) {
    for (struct visit_part *part = visit->parts; part < visit->parts + visit->part_count; part++) {
        if (!part->is_cold)
            continue;
        read_log(visit, part, true);
        part->was_read_cold = true;
    }
}

static bool check_is_led(const struct visit *visit, struct visit_part *part,
                         struct partition_status *status, struct err *err) {
    struct queue *queue = part->queue;
    if (!queue_follow_leader(queue, status, err))
        return false;
    if (!part->partition)
        part->partition = shared_ref(queue->partition);
    return (part->partition == queue->partition &&
            queue->refused_until_ms <= loop_now_ms(visit->home->shard->loop)) ||
           fail(err, NOT_LEADER_OR_FOLLOWER, "the partition has had another leader");
}

/* Sets the query, or returns false if there is nothing to read. */
static bool aim(struct visit *visit, struct visit_part *part) {
    struct queue *queue = part->queue;
    struct partition_status status;
    struct err err;
    if (!check_is_led(visit, part, &status, &err)) {
        refuse(visit, part, &err);
        return false;
    }
    if (visit->is_subscribed)
        partition_subscribe(part->partition, &part->on_log);
    if (!queue_is_ready(queue)) {
        queue->wanted_opening += queue->wanted_opening == queue->done_opening;
        queue_stir(queue);
        return false;
    }
    const struct group_config *config = &queue->group->config;
    if (status.log_start_offset > queue->window.start_offset) {
        int64_t version = queue->window.version;
        window_skip_to(&queue->window, status.log_start_offset);
        queue_changed(queue, version);
    }
    int64_t offset = window_next_offset(&queue->window, config->share_partition_max_record_locks);
    part->query = (struct partition_query){
        .log = {offset, .max_bytes = MIN(visit->max_bytes, MAX_READ_BYTES), .at_least_one = true},
        .leader_epoch = queue->leader_epoch,
        .last_fetched_epoch = NO_EPOCH,
        .is_read_committed = config->share_isolation_level == SHARE_READ_COMMITTED,
    };
    return offset >= 0 && offset < status.high_watermark;
}

struct stride {
    struct offset_span span;
    int32_t position, end;
};

/* Reads the headers of a range's batches, and remembers where each lies. */
struct walk {
    struct log_range range;
    int32_t room_bytes;
    bool may_overflow; /* With its first batch. */
    int32_t position;
    ARRAY(struct stride) strides;
    struct err err;
    int32_t window_position, window_end;
    uint8_t window[HEADER_WINDOW_BYTES];
};

static bool next_batch(void *context, struct offset_span *span) {
    struct walk *walk = context;
    if (walk->range.size_bytes - walk->position < BATCH_HEADER_BYTES)
        return false;
    if (walk->position + BATCH_HEADER_BYTES > walk->window_end) {
        int32_t size = MIN(walk->range.size_bytes - walk->position, HEADER_WINDOW_BYTES);
        if (!descriptor_read(walk->range.descriptor, walk->range.position + walk->position,
                             walk->window, (size_t)size, &walk->err))
            return false;
        walk->window_position = walk->position;
        walk->window_end = walk->position + size;
    }
    struct batch batch;
    if (!batch_parse_header(walk->window + (walk->position - walk->window_position), &batch,
                            &walk->err))
        return false;
    int32_t limit = walk->position == 0 && walk->may_overflow
                        ? walk->range.size_bytes
                        : MIN(walk->room_bytes, walk->range.size_bytes);
    if (batch.size_bytes > limit - walk->position)
        return false;
    *span = (struct offset_span){batch.base_offset, batch_last_offset(&batch)};
    /* With an empty span after it, the batch counts as gone, and the window archives it. */
    if (batch_has(&batch, BATCH_CONTROL) || aborts_cover(&walk->range.aborts, &batch))
        span->first = span->last + 1;
    else
        ARRAY_PUSH(&walk->strides,
                   (struct stride){*span, walk->position, walk->position + batch.size_bytes});
    walk->position += batch.size_bytes;
    return true;
}

/* From the first batch with an acquired record to the last. Clients pass over the rest. */
static struct log_range range_of(const struct walk *walk, const run_array *acquired) {
    const struct stride *first = walk->strides.items, *last = first + walk->strides.count - 1;
    while (first->span.last < acquired->items[0].span.first)
        first++;
    while (last->span.first > acquired->items[acquired->count - 1].span.last)
        last--;
    return (struct log_range){shared_ref(walk->range.descriptor),
                              walk->range.position + first->position, last->end - first->position};
}

/* What the visit may still take. */
struct room {
    int64_t records, bytes;
    bool has_any;
};

static void acquire(struct visit *visit, struct visit_part *part, struct room *room) {
    struct queue *queue = part->queue;
    aborts_sort_by_producer(&part->range.aborts);
    struct walk walk = {part->range, (int32_t)MAX(room->bytes, 0), !room->has_any};
    struct claim claim = {part->query.log.offset, next_batch, &walk, (int32_t)room->records,
                          visit->is_exact};
    struct lock_terms terms = share_group_terms(queue->group, visit->session->holder);
    run_array acquired = {0};
    int64_t version = queue->window.version;
    room->records -= window_acquire(&queue->window, &claim, &terms, &acquired);
    queue_changed(queue, version);
    if (acquired.count > 0) {
        room->has_any = true;
        if (fetch_attach_records(&visit->arena, range_of(&walk, &acquired), &part->records,
                                 &walk.err)) {
            part->acquired =
                arena_copy(&visit->arena, acquired.items, acquired.count * sizeof(struct run));
            part->acquired_count = (int32_t)acquired.count;
            room->bytes -= (int64_t)part->records.size;
        } else {
            part->records = (struct records){0};
        }
    }
    if (walk.err.code != NO_ERROR && part->acquired_count == 0)
        refuse(visit, part, &walk.err);
    ARRAY_FREE(&acquired);
    ARRAY_FREE(&walk.strides);
}

/* Each fetch starts with another partition, so that none starves. */
static struct visit_part *part_in_turn(const struct visit *visit, int32_t turn) {
    return &visit->parts[(visit->session->fetch_count + turn) % visit->part_count];
}

struct survey {
    int64_t size_bytes, record_count;
    bool has_error, has_more, needs_disk;
};

/* Finds ranges until they span enough offsets. The disk is used only if nothing comes before it. */
static struct survey survey(struct visit *visit) {
    struct survey found = {0};
    for (int32_t turn = 0; turn < visit->part_count; turn++) {
        struct visit_part *part = part_in_turn(visit, turn);
        bool wants_more = !found.needs_disk && found.record_count < visit->max_records &&
                          found.size_bytes < visit->max_bytes;
        if (part->fetches && part->code == NO_ERROR && part->range.size_bytes == 0 &&
            !part->was_read_cold && aim(visit, part) && wants_more)
            read_log(visit, part, false);
        found.needs_disk |= part->is_cold && found.size_bytes == 0;
        found.has_more |= part->is_cold || (part->range.size_bytes > 0 && part->has_more);
        found.has_error |= part->code != NO_ERROR;
        found.size_bytes += part->range.size_bytes;
        if (part->range.size_bytes > 0)
            found.record_count += part->range.next_offset - part->query.log.offset;
    }
    return found;
}

/* A queue may have been lost while a worker read for it. */
static bool is_still_aimed(const struct visit_part *part) {
    const struct queue *queue = part->queue;
    return queue_is_ready(queue) && queue->partition == part->partition &&
           queue->leader_epoch == part->query.leader_epoch;
}

enum harvest_result harvest(struct visit *visit) {
    struct survey found = survey(visit);
    if (found.needs_disk)
        return HARVEST_NEEDS_DISK;
    bool is_time = visit->has_expired || found.has_error || found.has_more ||
                   found.size_bytes >= visit->min_bytes || found.record_count >= visit->max_records;
    struct room room = {visit->max_records, visit->max_bytes};
    for (int32_t turn = 0; turn < visit->part_count; turn++) {
        struct visit_part *part = part_in_turn(visit, turn);
        if (is_time && part->range.size_bytes > 0 && room.records > 0 && is_still_aimed(part))
            acquire(visit, part, &room);
        harvest_drop_range(part);
        part->is_cold = part->was_read_cold = false;
        found.has_error |= part->code != NO_ERROR;
    }
    if (room.has_any || found.has_error || visit->has_expired)
        return HARVEST_DONE;
    /* Those records were markers or aborted, or others took them while a worker read them. */
    if (is_time && found.size_bytes > 0)
        waiter_wake(&visit->waiter);
    return HARVEST_NOTHING_YET;
}
