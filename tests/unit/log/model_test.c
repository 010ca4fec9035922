/* Seeded runs of everything at once, checked against a list of what was appended. */
#include "fixture.h"

#include "base/array.h"
#include "os/file.h"
#include "os/thread.h"
#include "power.h"

enum { KEY_COUNT = 30, MAX_RECORDS = 4000 };
/* The first has a new epoch for each transaction, the second keeps one, and the last has no
 * sequences. */
enum { IDEMPOTENT = 7, BUMPING = 8, STEADY, UNSEQUENCED, PRODUCER_LIMIT };

struct model_record {
    int key, value; /* A value of -1 is a tombstone. */
    int64_t timestamp;
    int32_t leader_epoch;
    bool is_gone;                   /* Seen to have been compacted away. */
    struct batch_spec batch;        /* That it is the first of, if any. */
    int64_t transactional_producer; /* Or 0. */
    bool is_marker;
};

struct model {
    struct fixture *f;
    struct rng rng;
    struct model_record records[MAX_RECORDS];
    int64_t start_offset, end_offset;
    int32_t leader_epoch, sequence;
    bool loses_power, has_checkpoint, has_transactions;
    int64_t durable_offset;
    int64_t high_watermark;   /* The highest that the log has been told of. */
    int64_t compacted_offset; /* No truncation goes below it. */
    int64_t forgotten_offset; /* A truncation may have forgotten the batches below it. */
};

static int64_t below(struct model *m, int64_t bound) {
    return (int64_t)rng_below(&m->rng, (uint64_t)bound);
}

/* Goes on from the producer's last batch, whatever has been cut, and returns where that is. */
static int64_t join_transaction(struct model *m, struct batch_spec *spec) {
    spec->producer = BUMPING + below(m, PRODUCER_LIMIT - BUMPING);
    spec->attributes = BATCH_TRANSACTIONAL;
    int64_t last_offset = 0;
    for (int64_t offset = 0; offset < m->end_offset; offset++) {
        const struct model_record *record = &m->records[offset];
        if (record->transactional_producer != spec->producer)
            continue;
        if (!record->is_marker)
            spec->sequence++, last_offset = offset;
        else if (spec->producer == BUMPING)
            spec->sequence = 0, spec->epoch++;
    }
    if (spec->producer == UNSEQUENCED)
        spec->sequence = NO_SEQUENCE;
    if (below(m, spec->producer == STEADY ? 10 : 3) > 0)
        return last_offset;
    spec->attributes |= BATCH_CONTROL;
    spec->is_commit = below(m, 2);
    spec->epoch = (int16_t)(spec->epoch + (spec->producer == BUMPING));
    return last_offset;
}

/* Of the transaction that the record is part of; INT64_MAX while that is open. */
static int64_t marker_of(const struct model *m, int64_t offset) {
    int64_t producer = m->records[offset].transactional_producer;
    for (; offset < m->end_offset; offset++)
        if (m->records[offset].is_marker && m->records[offset].transactional_producer == producer)
            return offset;
    return INT64_MAX;
}

static bool is_in_transaction(const struct model_record *record) {
    return record->transactional_producer && !record->is_marker;
}

/* Whether a read_committed consumer gets it, now that the log is as it is. */
static bool is_committed(const struct model *m, int64_t offset) {
    if (!is_in_transaction(&m->records[offset]))
        return !m->records[offset].is_marker;
    int64_t marker = marker_of(m, offset);
    return marker < INT64_MAX && m->records[marker].batch.is_commit;
}

static void append_some(struct model *m) {
    struct fixture *f = m->f;
    struct test *t = f->t;
    struct batch_spec spec = {.records = "", .codec = below(m, 4) ? CODEC_NONE : CODEC_SNAPPY};
    /* As in Kafka, a producer that is known only by a marker must start again from sequence 0. */
    bool may_be_forgotten =
        m->has_transactions && below(m, 3) > 0 && join_transaction(m, &spec) < m->forgotten_offset;
    bool is_marker = spec.attributes & BATCH_CONTROL;
    int count = is_marker ? 1 : 1 + (int)below(m, below(m, 8) == 0 ? 40 : 3);
    for (int i = 0; i < count; i++) {
        struct model_record *record = &m->records[m->end_offset + i];
        int lag_ms = is_marker ? 0 : (int)below(m, 50);
        *record = (struct model_record){(int)below(m, KEY_COUNT),
                                        below(m, 10) ? (int)below(m, 1000) : -1,
                                        f->now_ms - lag_ms,
                                        m->leader_epoch,
                                        .transactional_producer = spec.producer,
                                        .is_marker = is_marker};
        const char *value = record->value < 0 ? "" : arena_printf(t->arena, "%d", record->value);
        spec.records =
            arena_printf(t->arena, "%s %d=%s@-%d", spec.records, record->key, value, lag_ms);
    }
    if (!spec.producer && below(m, 3) == 0)
        spec.producer = IDEMPOTENT, spec.sequence = m->sequence;
    disk.is_full = below(m, 40) == 0;
    struct batch_spec sent = spec;
    sent.is_copied = below(m, 2);
    sent.leader_epoch = m->leader_epoch;
    bool ok = try_append_spec(f, sent);
    EXPECT(ok != disk.is_full ||
           (!ok && t->err->code == OUT_OF_ORDER_SEQUENCE_NUMBER && may_be_forgotten));
    disk.is_full = false;
    if (!ok)
        return;
    EXPECT_INT(f->appended.base_offset, m->end_offset);
    m->records[m->end_offset].batch = spec;
    m->sequence += spec.producer == IDEMPOTENT ? count : 0;
    m->end_offset += count;
}

/* A record may go only if a later, committed one has its key, if it is a tombstone that outlived
 * the rest, or if it was aborted. check_all() sees to markers. */
static void expect_gone(struct model *m, int64_t offset) {
    struct model_record *record = &m->records[offset];
    if (offset < m->start_offset || record->is_gone)
        return;
    EXPECT(m->f->config.compacts);
    EXPECT(!is_in_transaction(record) || marker_of(m, offset) < INT64_MAX);
    bool is_superseded = !is_committed(m, offset);
    for (int64_t later = offset + 1; later < m->end_offset && !is_superseded; later++)
        is_superseded = m->records[later].key == record->key && is_committed(m, later);
    EXPECT(is_superseded || record->value < 0);
    record->is_gone = true;
}

static int number_in(struct test *t, struct bytes bytes) {
    return bytes.data ? atoi(arena_text_n(t->arena, (const char *)bytes.data, bytes.size)) : -1;
}

/* Returns the offset after the batch. */
static int64_t check_batch(struct model *m, const struct batch *batch, int64_t offset) {
    struct test *t = m->f->t;
    struct record_reader reader;
    EXPECT_OK(batch_check_crc(batch, t->err));
    EXPECT(batch_last_offset(batch) >= offset);
    EXPECT_OK(record_reader_open(&reader, batch, m->f->workspace, t->err));
    for (struct record record; record_reader_next(&reader, &record);) {
        const struct model_record *expected = &m->records[record.offset];
        for (; offset < record.offset; offset++)
            expect_gone(m, offset);
        EXPECT(!expected->is_gone);
        EXPECT_INT(batch_has(batch, BATCH_CONTROL), expected->is_marker);
        if (!expected->is_marker) {
            EXPECT_INT(number_in(t, record.key), expected->key);
            EXPECT_INT(number_in(t, record.value), expected->value);
        }
        EXPECT_INT(record.timestamp, expected->timestamp);
        EXPECT_INT(batch->leader_epoch, expected->leader_epoch);
        offset = MAX(offset, record.offset + 1);
    }
    EXPECT_OK(record_reader_finish(&reader, t->err));
    for (; offset <= batch_last_offset(batch); offset++)
        expect_gone(m, offset);
    return offset;
}

static int64_t check_fetch(struct model *m, int64_t offset, int32_t max_bytes) {
    struct test *t = m->f->t;
    struct log_range range;
    EXPECT_OK(try_fetch(m->f, (struct log_query){offset, m->end_offset, max_bytes, true}, &range));
    struct bytes bytes = take_range(m->f, &range);
    EXPECT_INT(bytes.size > 0, offset < m->end_offset);
    struct batch batch;
    for (size_t at = 0; at < bytes.size; at += (size_t)batch.size_bytes) {
        EXPECT_OK(batch_parse((struct bytes){bytes.data + at, bytes.size - at}, &batch, t->err));
        EXPECT(at == 0 || bytes.size <= (size_t)max_bytes);
        offset = check_batch(m, &batch, offset);
    }
    for (; offset < range.next_offset; offset++)
        expect_gone(m, offset);
    EXPECT_INT(range.next_offset, offset);
    return offset;
}

/* The first offset from this one on that is part of a transaction whose marker is not below the
 * high watermark; or that. */
static int64_t first_unstable(const struct model *m, int64_t offset, int64_t high_watermark) {
    while (offset < high_watermark &&
           !(is_in_transaction(&m->records[offset]) && marker_of(m, offset) >= high_watermark))
        offset++;
    return MIN(offset, high_watermark);
}

/* A transaction need not be known by records that have been deleted. */
static int64_t check_stable_offset(struct model *m) {
    int64_t lowest = MAX(m->high_watermark, m->start_offset);
    int64_t high_watermark = lowest + below(m, m->end_offset - lowest + 1);
    int64_t found = log_last_stable_offset(m->f->log, high_watermark);
    EXPECT(found >= MAX(first_unstable(m, 0, high_watermark), m->start_offset));
    EXPECT(found <= first_unstable(m, m->start_offset, high_watermark));
    return found;
}

/* Filters one fetch as clients do, and returns the offset after it. */
static int64_t check_committed_fetch(struct model *m, int64_t offset, int64_t stable_offset) {
    struct test *t = m->f->t;
    struct log_range range;
    EXPECT_OK(try_fetch(
        m->f, (struct log_query){offset, stable_offset, (int32_t)below(m, 2000), true, true},
        &range));
    size_t count = range.aborts.count, next = 0;
    const struct aborted_transaction *aborts =
        arena_copy(t->arena, range.aborts.items, count * sizeof(*aborts));
    struct bytes bytes = take_range(m->f, &range);
    bool is_aborting[PRODUCER_LIMIT] = {0};
    struct batch batch;
    for (size_t at = 0; at < bytes.size; at += (size_t)batch.size_bytes) {
        EXPECT_OK(batch_parse((struct bytes){bytes.data + at, bytes.size - at}, &batch, t->err));
        for (; next < count && aborts[next].first_offset <= batch_last_offset(&batch); next++)
            is_aborting[aborts[next].producer_id] = true;
        if (batch_has(&batch, BATCH_CONTROL))
            is_aborting[batch.producer_id] &= m->records[batch.base_offset].batch.is_commit;
        else if (batch_has(&batch, BATCH_TRANSACTIONAL))
            EXPECT_INT(is_aborting[batch.producer_id], !is_committed(m, batch.base_offset));
    }
    for (size_t i = 0; i < count; i++)
        EXPECT(aborts[i].last_offset >= offset && aborts[i].first_offset < range.next_offset);
    return bytes.size > 0 ? range.next_offset : stable_offset;
}

static void check_all(struct model *m) {
    int32_t max_bytes = 1 + (int32_t)below(m, 3000);
    int64_t stable_offset = check_stable_offset(m);
    for (int64_t offset = m->start_offset; offset < stable_offset;)
        offset = check_committed_fetch(m, offset, stable_offset);
    for (int64_t offset = m->start_offset; offset < m->end_offset;)
        offset = check_fetch(m, offset, max_bytes);
    /* No value is left without the tombstone that deleted it, nor without its marker. */
    bool lost_tombstone[KEY_COUNT] = {0}, has_later[KEY_COUNT] = {0};
    bool lost_marker[PRODUCER_LIMIT] = {0};
    for (int64_t offset = m->end_offset - 1; offset >= m->start_offset; offset--) {
        const struct model_record *record = &m->records[offset];
        if (record->is_marker)
            lost_marker[record->transactional_producer] = record->is_gone;
        EXPECT(record->is_gone || !lost_marker[record->transactional_producer]);
        if (!is_committed(m, offset))
            continue;
        EXPECT(record->is_gone || !lost_tombstone[record->key]);
        lost_tombstone[record->key] |= record->is_gone && !has_later[record->key];
        has_later[record->key] = true;
    }
}

static void check_searches(struct model *m) {
    struct test *t = m->f->t;
    int64_t timestamp = START_MS + below(m, m->f->now_ms - START_MS + 10), first = -1, latest = -1;
    for (int64_t offset = m->end_offset - 1; offset >= m->start_offset; offset--) {
        const struct model_record *record = &m->records[offset];
        if (!record->is_gone && record->timestamp >= timestamp)
            first = offset;
        if (!record->is_gone && (latest < 0 || record->timestamp >= m->records[latest].timestamp))
            latest = offset;
    }
    struct log_match match;
    EXPECT_OK(log_find_timestamp(m->f->log, timestamp, m->end_offset, &match, t->err));
    EXPECT_INT(match.offset, first);
    EXPECT_OK(log_find_max_timestamp(m->f->log, m->end_offset, &match, t->err));
    EXPECT_INT(match.offset, latest);
    if (latest >= 0)
        EXPECT_INT(log_epoch_of_offset(m->f->log, latest), m->records[latest].leader_epoch);
}

static void lose_power(struct model *m) {
    struct fixture *f = m->f;
    log_close(f->log), f->log = NULL;
    power_lose(&m->rng);
    if (below(m, 3) > 0)
        return;
    disk.dies_after = disk.changes + 1 + (int)below(m, 12); /* And again, during recovery. */
    (void)!try_reopen(f);
    disk.dies_after = 0;
    log_close(f->log), f->log = NULL;
    power_lose(&m->rng);
}

/* Follows the log to an earlier end, and leads from there. The last five batches of the producer
 * that are left must be known as such. */
static void lead_again(struct model *m) {
    struct fixture *f = m->f;
    struct test *t = f->t;
    for (; m->end_offset > log_end_offset(f->log); m->end_offset--)
        if (m->records[m->end_offset - 1].batch.producer == IDEMPOTENT)
            m->sequence = m->records[m->end_offset - 1].batch.sequence;
    m->durable_offset = MIN(m->durable_offset, m->end_offset);
    m->high_watermark = MIN(m->high_watermark, m->end_offset);
    m->compacted_offset = MIN(m->compacted_offset, m->end_offset);
    if (m->end_offset > log_start_offset(f->log))
        EXPECT_INT(log_last_batch_epoch(f->log), m->records[m->end_offset - 1].leader_epoch);
    log_begin_epoch(f->log, ++m->leader_epoch);

    int retries = 0;
    for (int64_t offset = m->end_offset - 1; offset >= m->forgotten_offset && retries < 5;
         offset--) {
        if (m->records[offset].batch.producer != IDEMPOTENT)
            continue;
        EXPECT_OK(try_append_spec(f, m->records[offset].batch));
        EXPECT(f->appended.is_duplicate);
        EXPECT_INT(f->appended.base_offset, offset);
        retries++;
    }
}

/* Returns whether the power was lost. */
static bool crash(struct model *m) {
    struct fixture *f = m->f;
    disk.dies_after = 0;
    m->durable_offset = MAX(m->durable_offset, log_flushed_offset(f->log));
    /* Until the first checkpoint, a loss between two segments cannot be told from compaction. */
    bool loses_power = m->loses_power && below(m, 3) > 0 && m->has_checkpoint;
    if (loses_power)
        lose_power(m);
    reopen(f);
    return loses_power;
}

static void come_back(struct model *m) {
    struct fixture *f = m->f;
    m->has_checkpoint =
        file_exists(path_named(f, "klamm.checkpoint")) || !strchr(list_files(f, ".log"), ' ');
    bool lost_power = crash(m);
    EXPECT(log_end_offset(f->log) >= (lost_power ? m->durable_offset : m->end_offset));
    lead_again(m);
}

/* Half are cut short by a crash, which leaves the log as it was or as it was to be. */
static void truncate_some(struct model *m) {
    struct fixture *f = m->f;
    struct test *t = f->t;
    int64_t lowest = MAX(m->start_offset, m->compacted_offset), old_end = m->end_offset;
    int64_t offset = old_end - below(m, (old_end - lowest) / (below(m, 4) ? 10 : 1) + 1),
            end = offset;
    while (end < old_end && !m->records[end].batch.records)
        end--;
    m->forgotten_offset = MAX(m->forgotten_offset, lowest);
    m->durable_offset = MAX(m->durable_offset, log_flushed_offset(f->log));
    m->has_checkpoint = file_exists(path_named(f, "klamm.checkpoint"));
    bool crashes = below(m, 2);
    disk.dies_after = crashes ? disk.changes + 1 + (int)below(m, 70) : 0;
    bool ok = log_truncate(f->log, offset, f->now_ms, t->err);
    EXPECT_OK(ok || crashes);
    bool lost_power = crashes && crash(m);
    int64_t found = log_end_offset(f->log);
    if (ok && end < old_end)
        EXPECT_INT(found, end);
    else
        EXPECT(found == end || found >= (lost_power ? m->durable_offset : old_end));
    m->start_offset = MIN(m->start_offset, found);
    lead_again(m);
    check_all(m);
    check_searches(m);
}

/* One job in three is cut short by a crash. */
static void run_job(struct model *m) {
    struct fixture *f = m->f;
    struct test *t = f->t;
    bool crashes = below(m, 3) == 0, ok;
    int64_t start_offset = m->start_offset;
    struct log_config keeps_little = f->config;
    keeps_little.retention_bytes = below(m, log_size_bytes(f->log) + 1);
    keeps_little.retention_ms = -1;
    disk.dies_after = crashes ? disk.changes + 1 + (int)below(m, 1 + below(m, 80)) : 0;
    switch (below(m, 6)) {
    case 0: ok = log_checkpoint(f->log, t->err); break;
    case 1:
        start_offset += below(m, (m->end_offset - m->start_offset) / 8 + 1);
        log_advance_start_offset(f->log, start_offset);
        ok = log_flush(f->log, t->err) &&
             log_enforce_retention(f->log, m->end_offset, f->now_ms, t->err);
        break;
    case 2: ok = log_flush(f->log, t->err); break;
    case 3: /* Segments may go that were never flushed. */
        log_set_config(f->log, &keeps_little);
        ok = log_enforce_retention(f->log, m->end_offset, f->now_ms, t->err);
        log_set_config(f->log, &f->config);
        start_offset = log_start_offset(f->log);
        break;
    default:
        m->compacted_offset = f->config.compacts ? m->end_offset : 0;
        m->high_watermark = m->end_offset;
        ok = try_clean(f, below(m, 2) ? MIB : 400);
    }
    if (crashes)
        come_back(m);
    else
        EXPECT_OK(ok);
    if (ok || log_start_offset(f->log) != m->start_offset)
        m->start_offset = start_offset;
    check_all(m);
}

static void step(struct model *m) {
    struct fixture *f = m->f;
    struct test *t = f->t;
    int64_t choice = below(m, 100);
    f->now_ms += below(m, 20);
    if (choice < 60) {
        append_some(m);
    } else if (choice < 62) {
        truncate_some(m);
    } else if (choice < 66) {
        int64_t high_watermark = m->end_offset - below(m, MIN(m->end_offset, 30) + 1);
        log_note_high_watermark(f->log, high_watermark);
        m->high_watermark = MAX(m->high_watermark, high_watermark);
    } else if (choice < 80) {
        int64_t offset =
            m->end_offset - below(m, (m->end_offset - m->start_offset) / (choice % 2 ? 1 : 20) + 1);
        check_committed_fetch(m, offset, check_stable_offset(m));
        for (int i = 0; i < 3; i++)
            offset = check_fetch(m, offset, (int32_t)below(m, 1500));
    } else if (choice < 86) {
        check_searches(m);
    } else if (choice < 92) {
        f->now_ms += 30 * SECOND_MS;
        if (log_tick(f->log, f->now_ms) & LOG_FLUSH_DUE)
            EXPECT_OK(log_flush(f->log, t->err));
    } else if (choice < 98) {
        run_job(m);
    } else {
        if (choice == 98)
            EXPECT_OK(log_checkpoint_all(&f->log, 1, 1, t->err));
        come_back(m);
    }
    EXPECT_INT(log_start_offset(f->log), m->start_offset);
    EXPECT_INT(log_end_offset(f->log), m->end_offset);
}

static void run_seeds(struct test *t, bool loses_power) {
    for (uint64_t seed = 1; seed <= 24; seed++) {
        struct model *m = ARENA_NEW(t->arena, struct model);
        struct fixture *f = m->f = fixture_new(t);
        m->rng = rng_from_seed(seed);
        m->has_transactions = seed % 5 != 0;
        f->config.compacts = seed % 3 != 0;
        f->config.segment_bytes = seed % 2 ? 2000 : 9000;
        f->config.index_interval_bytes = (int32_t)below(m, 600);
        f->config.delete_retention_ms = MINUTE_MS;
        f->budget.limit = (int64_t)seed % 4;
        if ((m->loses_power = loses_power))
            power_watch(t, f->path);
        reopen(f);
        for (int i = 0; i < 600 && m->end_offset < MAX_RECORDS - 50; i++)
            step(m);
        check_all(m);
        log_close(f->log), f->log = NULL;
    }
}

TEST(model, the_log_holds_what_was_appended_through_jobs_and_crashes) {
    run_seeds(t, false);
    EXPECT(!strstr(test_logged(t), "WARN"));
}

TEST(model, a_loss_of_power_leaves_a_prefix_with_all_that_was_flushed) { run_seeds(t, true); }

struct race {
    struct fixture *f;
    atomic_bool is_over;
    atomic_int next_role, high_watermark;
};

static bool check_scanned(void *context, const struct batch *batch, struct err *err) {
    int64_t *next_offset = context;
    ASSERT(batch->base_offset >= *next_offset);
    *next_offset = batch_last_offset(batch) + 1;
    return batch_check_crc(batch, err);
}

static void *work(void *argument) {
    struct race *race = argument;
    struct log *log = race->f->log;
    struct err err;
    struct log_match match;
    for (int role = race->next_role++; !race->is_over;) {
        int64_t end = race->high_watermark, next_offset = 0;
        struct cleaner_options options = {end, START_MS, MIB};
        bool ok = role == 0   ? log_flush(log, &err)
                  : role == 1 ? log_enforce_retention(log, end, START_MS, &err)
                  : role == 2 ? log_clean(log, &options, &err)
                  : role == 3 ? log_find_max_timestamp(log, end, &match, &err)
                              : log_scan(log, 0, INT64_MAX, check_scanned, &next_offset, &err);
        if (!ok)
            assertion_failed(__FILE__, __LINE__, err.message);
        sched_yield();
    }
    return NULL;
}

TEST(model, every_job_can_run_beside_appends_truncations_and_the_others) {
    struct fixture *f = fixture_new(t);
    f->config.compacts = true;
    f->config.segment_bytes = 3000;
    f->config.retention_bytes = 20000;
    f->config.index_interval_bytes = 200;
    reopen(f);
    struct race race = {.f = f};
    pthread_t threads[5];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = thread_start("job", work, &race);
    bool ok = true;
    for (int i = 0; ok && i < 3000; i++) {
        ok = TRY_APPEND(f, arena_printf(t->arena, "%d=v@%d", i % 500, i));
        if (ok && i % 50 == 20)
            ok = TRY_APPEND(f, "x=cut") && TRY_APPEND(f, "y=cut", .padding = (size_t)i % 300 * 9) &&
                 log_truncate(f->log, i + 1, START_MS, t->err);
        race.high_watermark = i + 1;
        mutex_lock(&f->mutex);
        log_tick(f->log, START_MS + i * SECOND_MS);
        mutex_unlock(&f->mutex);
        sched_yield();
    }
    race.is_over = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        thread_join(threads[i]);
    EXPECT_OK(ok);
    const char *before = consume(f);
    EXPECT_CONTAINS(before, "[2998:498=v][2999:499=v]");
    EXPECT(!strstr(before, "cut") && !log_is_damaged(f->log));
    reopen(f);
    EXPECT_TEXT(consume(f), before);
    EXPECT(!strstr(test_logged(t), "WARN"));
}
