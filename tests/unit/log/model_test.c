/* Seeded runs of everything at once, checked against a list of what was appended. */
#include "fixture.h"

#include "base/array.h"
#include "os/file.h"
#include "os/thread.h"
#include "power.h"

enum { KEY_COUNT = 30, MAX_RECORDS = 4000 };

struct model_record {
    int key, value; /* A value of -1 is a tombstone. */
    int64_t timestamp;
    int32_t leader_epoch;
    bool is_gone;            /* Seen to have been compacted away. */
    struct batch_spec batch; /* That it is the first of, if any. */
};

struct model {
    struct fixture *f;
    struct rng rng;
    struct model_record records[MAX_RECORDS];
    int64_t start_offset, end_offset;
    int32_t leader_epoch, sequence;
    bool loses_power, has_checkpoint;
    int64_t durable_offset;
    int64_t compacted_offset; /* No truncation goes below it. */
    int64_t forgotten_offset; /* A truncation may have forgotten the batches below it. */
};

static int64_t below(struct model *m, int64_t bound) {
    return (int64_t)rng_below(&m->rng, (uint64_t)bound);
}

static void append_some(struct model *m) {
    struct fixture *f = m->f;
    struct test *t = f->t;
    int count = 1 + (int)below(m, below(m, 8) == 0 ? 40 : 3);
    struct batch_spec spec = {.records = "", .codec = below(m, 4) ? CODEC_NONE : CODEC_SNAPPY};
    for (int i = 0; i < count; i++) {
        struct model_record *record = &m->records[m->end_offset + i];
        int lag_ms = (int)below(m, 50);
        *record =
            (struct model_record){(int)below(m, KEY_COUNT), below(m, 10) ? (int)below(m, 1000) : -1,
                                  f->now_ms - lag_ms, m->leader_epoch};
        const char *value = record->value < 0 ? "" : arena_printf(t->arena, "%d", record->value);
        spec.records =
            arena_printf(t->arena, "%s %d=%s@-%d", spec.records, record->key, value, lag_ms);
    }
    if (below(m, 3) == 0)
        spec.producer = 7, spec.sequence = m->sequence;
    disk.is_full = below(m, 40) == 0;
    struct batch_spec sent = spec;
    sent.is_copied = below(m, 2);
    sent.leader_epoch = m->leader_epoch;
    bool ok = try_append_spec(f, sent);
    EXPECT(ok != disk.is_full);
    disk.is_full = false;
    if (!ok)
        return;
    EXPECT_INT(f->appended.base_offset, m->end_offset);
    m->records[m->end_offset].batch = spec;
    m->sequence += spec.producer ? count : 0;
    m->end_offset += count;
}

/* A record may go only if a later one has its key, or if it is a tombstone that outlived the rest.
 */
static void expect_gone(struct model *m, int64_t offset) {
    struct model_record *record = &m->records[offset];
    if (offset < m->start_offset || record->is_gone)
        return;
    EXPECT(m->f->config.compacts);
    bool is_superseded = false;
    for (int64_t later = offset + 1; later < m->end_offset && !is_superseded; later++)
        is_superseded = m->records[later].key == record->key;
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
        EXPECT_INT(number_in(t, record.key), expected->key);
        EXPECT_INT(number_in(t, record.value), expected->value);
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

static void check_all(struct model *m) {
    int32_t max_bytes = 1 + (int32_t)below(m, 3000);
    for (int64_t offset = m->start_offset; offset < m->end_offset;)
        offset = check_fetch(m, offset, max_bytes);
    /* No value is left without the tombstone that deleted it. */
    bool lost_tombstone[KEY_COUNT] = {0}, has_later[KEY_COUNT] = {0};
    for (int64_t offset = m->end_offset - 1; offset >= m->start_offset; offset--) {
        const struct model_record *record = &m->records[offset];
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
        if (m->records[m->end_offset - 1].batch.producer)
            m->sequence = m->records[m->end_offset - 1].batch.sequence;
    m->durable_offset = MIN(m->durable_offset, m->end_offset);
    m->compacted_offset = MIN(m->compacted_offset, m->end_offset);
    if (m->end_offset > log_start_offset(f->log))
        EXPECT_INT(log_last_batch_epoch(f->log), m->records[m->end_offset - 1].leader_epoch);
    log_begin_epoch(f->log, ++m->leader_epoch);

    int retries = 0;
    for (int64_t offset = m->end_offset - 1; offset >= m->forgotten_offset && retries < 5;
         offset--) {
        if (!m->records[offset].batch.producer)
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
        log_note_high_watermark(f->log, m->end_offset - below(m, MIN(m->end_offset, 30) + 1));
    } else if (choice < 80) {
        int64_t offset =
            m->end_offset - below(m, (m->end_offset - m->start_offset) / (choice % 2 ? 1 : 20) + 1);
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
