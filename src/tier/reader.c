#include "tier/reader.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/pool.h"
#include "tier/blocks.h"
#include "tier/cache.h"

#include <inttypes.h>

enum {
    MANIFEST_NUMBER = -1,
    MANIFEST_SHARE = 8, /* Of the cache. */
    LEAST_ITEM_BYTES = 1024,
    MAX_CHUNKS_AHEAD = 8,
    FAILURE_MEMORY_MS = 1000, /* For so long, reads get a failed load's error and try no other. */
    IDLE_MS = 60000,
};

struct waker {
    void *subject;
    void (*wake)(void *subject);
};
typedef ARRAY(struct waker) waker_array;

/* Where a batch ends. */
struct stop {
    int64_t next_offset;
    int32_t position;
};

/* A manifest or a chunk. While it is loading, all but `wakers` and `depth` is the job's. */
struct item {
    struct cache_entry entry;
    struct job job;
    struct tier_reader *reader;
    struct remote_partition partition;
    int64_t segment_start_offset;
    int64_t wanted_offset; /* A manifest's loader goes on to the chunk that has it. */
    int depth;             /* How many more are loaded ahead of whoever reads it. */
    waker_array wakers;
    struct err *failure;
    const struct manifest *manifest;
    struct descriptor *descriptor;
    ARRAY(struct stop) stops;
    struct buffer aborts;
};

struct tier_reader {
    struct tier *tier;
    struct pool *pool;
    int max_loading_count;
    struct block_pool blocks;
    pthread_mutex_t mutex; /* For the rest, and the items. */
    struct cache manifests, chunks;
    int loading_count;
    ARRAY(struct item *) to_submit; /* Jobs wait here until the mutex is let go of. */
};

/* What one call knows. */
struct look {
    struct tier_reader *reader;
    struct remote_partition partition;
    int64_t now_ms;
};

static struct item *item_of(struct cache_entry *entry) {
    return entry ? CONTAINER_OF(entry, struct item, entry) : NULL;
}

static struct cache *cache_of(struct tier_reader *reader, int64_t number) {
    return number == MANIFEST_NUMBER ? &reader->manifests : &reader->chunks;
}

static void free_item(struct cache_entry *entry) {
    struct item *item = item_of(entry);
    shared_unref(item->descriptor);
    shared_unref(item->manifest);
    ARRAY_FREE(&item->stops);
    buffer_free(&item->aborts);
    free(item->failure);
    free((void *)item->partition.topic);
    free(item);
}

static void load(struct job *job);

static void unlock_and_submit(struct tier_reader *reader) {
    __typeof__(reader->to_submit) items = reader->to_submit;
    reader->to_submit = (__typeof__(items)){0};
    mutex_unlock(&reader->mutex);
    for (size_t i = 0; i < items.count; i++)
        pool_submit(reader->pool, &items.items[i]->job, load, NULL, NULL);
    ARRAY_FREE(&items);
}

/* Finding items, with the mutex. Each gives NULL if it is not there and cannot be loaded now. */

static struct item *find_item(const struct look *look, struct cache_key key) {
    struct cache *cache = cache_of(look->reader, key.number);
    struct item *item = item_of(cache_find(cache, key));
    if (!item || item->entry.is_loading || !item->failure ||
        look->now_ms - item->entry.used_ms < FAILURE_MEMORY_MS)
        return item;
    cache_remove(cache, &item->entry);
    return NULL;
}

/* Reading ahead leaves half of the cache and of the queue to those who are waiting. */
static struct item *start_item(const struct look *look, struct cache_key key, int64_t size_bytes,
                               bool is_ahead) {
    struct tier_reader *reader = look->reader;
    struct cache *cache = cache_of(reader, key.number);
    int divisor = is_ahead ? 2 : 1;
    if (reader->tier->is_stopping ||
        reader->loading_count >= MAX(reader->max_loading_count / divisor, 1) ||
        !cache_has_room(cache, size_bytes, divisor, look->now_ms) ||
        quota_claim(&reader->tier->fetch_quota, size_bytes, look->now_ms) > 0)
        return NULL;
    struct item *item = NEW(struct item);
    item->reader = reader;
    item->partition = look->partition;
    item->partition.topic = text_copy(look->partition.topic);
    cache_add(cache, &item->entry, key, size_bytes);
    reader->loading_count++;
    ARRAY_PUSH(&reader->to_submit, item);
    return item;
}

static struct item *want_chunk(const struct look *look, const struct manifest *manifest,
                               int64_t offset, int depth, bool is_ahead) {
    size_t number = manifest_find_chunk(manifest, offset);
    struct cache_key key = {manifest->segment_id, (int64_t)number};
    struct item *item = find_item(look, key);
    if (!item &&
        (item = start_item(look, key, manifest->chunks.items[number].size_bytes, is_ahead)))
        item->manifest = shared_ref(manifest);
    if (item)
        item->depth = MAX(item->depth, depth);
    return item;
}

/* The chunk that has the offset or, while that is not known, the manifest. */
static struct item *want(const struct look *look, const struct remote_segment *segment,
                         int64_t offset, int depth, bool is_ahead) {
    struct cache_key key = {segment->id, MANIFEST_NUMBER};
    struct item *item = find_item(look, key);
    if (!item && (item = start_item(look, key, 0, is_ahead))) {
        item->segment_start_offset = segment->start_offset;
        item->wanted_offset = offset;
        item->depth = depth;
    }
    if (!item || item->entry.is_loading || item->failure)
        return item;
    cache_touch(&look->reader->manifests, &item->entry, false, look->now_ms);
    return want_chunk(look, item->manifest, offset, depth, is_ahead);
}

/* Loading */

static bool find_stops(struct item *item, struct bytes chunk, struct err *err) {
    for (struct bytes rest = chunk; rest.size > 0;) {
        struct batch batch;
        if (!batch_parse(rest, &batch, err))
            return false;
        rest = (struct bytes){rest.data + batch.size_bytes, rest.size - (size_t)batch.size_bytes};
        ARRAY_PUSH(&item->stops,
                   (struct stop){batch_last_offset(&batch) + 1, (int32_t)(chunk.size - rest.size)});
    }
    return true;
}

static bool load_chunk(struct item *item, struct err *err) {
    struct tier *tier = item->reader->tier;
    size_t number = (size_t)item->entry.key.number;
    struct block *block =
        block_new(&item->reader->blocks, item->manifest->chunks.items[number].size_bytes);
    if (!tier_read_chunk(tier, item->partition, item->manifest, number, &block->buffer,
                         tier_deadline_ms(), err) ||
        !tier_read_aborts(tier, item->partition, item->manifest, number, &item->aborts, err) ||
        !find_stops(item, buffer_bytes(&block->buffer), err)) {
        shared_unref(&block->descriptor);
        return false;
    }
    tier->fetched_bytes += (int64_t)block->buffer.size;
    item->descriptor = &block->descriptor;
    return true;
}

static bool load_manifest(struct item *item, struct err *err) {
    item->manifest =
        tier_read_manifest(item->reader->tier, item->partition, item->segment_start_offset,
                           item->entry.key.segment_id, tier_deadline_ms(), err);
    return item->manifest && (item->manifest->end_offset >= item->wanted_offset ||
                              fail(err, CORRUPT_MESSAGE,
                                   "a manifest ends before offset %" PRId64 ", unlike its metadata",
                                   item->wanted_offset));
}

static int64_t size_of(const struct item *item) {
    const struct manifest *manifest = item->manifest;
    if (item->failure)
        return 0;
    if (item->entry.key.number == MANIFEST_NUMBER)
        return (int64_t)(manifest->chunks.capacity * sizeof(struct chunk) +
                         manifest->epochs.capacity * sizeof(struct epoch_start));
    return block_capacity(manifest->chunks.items[item->entry.key.number].size_bytes) +
           (int64_t)(item->stops.capacity * sizeof(struct stop) + item->aborts.capacity);
}

static void load(struct job *job) {
    struct item *item = CONTAINER_OF(job, struct item, job);
    struct tier_reader *reader = item->reader;
    bool is_manifest = item->entry.key.number == MANIFEST_NUMBER;
    struct err err;
    bool ok = (is_manifest ? load_manifest : load_chunk)(item, &err) ||
              tier_blame(reader->tier, TIER_FETCH, item->partition, &err);

    mutex_lock(&reader->mutex);
    struct look look = {reader, item->partition, clock_now_ms()};
    struct cache *cache = cache_of(reader, item->entry.key.number);
    waker_array wakers = item->wakers;
    item->wakers = (waker_array){0};
    item->failure = ok ? NULL : memory_copy(&err, sizeof(err));
    reader->loading_count--;
    cache_resize(cache, &item->entry, size_of(item));
    cache_touch(cache, &item->entry, ok && !is_manifest, look.now_ms);
    if (ok && is_manifest && wakers.count == 0)
        want_chunk(&look, item->manifest, item->wanted_offset, item->depth, true);
    unlock_and_submit(reader);
    for (size_t i = 0; i < wakers.count; i++) {
        wakers.items[i].wake(wakers.items[i].subject);
        shared_unref(wakers.items[i].subject);
    }
    ARRAY_FREE(&wakers);
}

/* Reading */

/* How many of its batches end by the offset and by the position. */
static size_t count_stops(const struct item *item, int64_t offset, int64_t position) {
    size_t low = 0, high = item->stops.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (item->stops.items[middle].next_offset <= offset &&
            item->stops.items[middle].position <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void cut_range(const struct look *look, struct item *item, struct log_query query,
                      struct log_range *range) {
    size_t first = count_stops(item, query.offset, INT64_MAX);
    int32_t position = first > 0 ? item->stops.items[first - 1].position : 0;
    size_t end = count_stops(item, query.upper_offset, (int64_t)position + query.max_bytes);
    if (end <= first && query.at_least_one)
        end = MIN(first + 1, count_stops(item, query.upper_offset, INT64_MAX));
    if (end > first)
        *range = (struct log_range){shared_ref(item->descriptor), position,
                                    item->stops.items[end - 1].position - position,
                                    item->stops.items[end - 1].next_offset};
    if (end > first && query.lists_aborts)
        aborts_select(buffer_bytes(&item->aborts), query.offset, range->next_offset,
                      &range->aborts);
    cache_touch(&look->reader->chunks, &item->entry, end < item->stops.count, look->now_ms);
}

/* A reader that comes to a chunk which was loaded ahead is a steady one, and gets twice as many. */
static void read_ahead(const struct look *look, const struct tier_query *query,
                       const struct remote_log *remote, struct stretch stretch,
                       const struct item *item) {
    int count = item->depth, depth = MIN(2 * count, MAX_CHUNKS_AHEAD);
    for (; item && count > 0; count--) {
        int64_t number = item->entry.key.number;
        if (number == MANIFEST_NUMBER && stretch.segment->size_bytes > CHUNK_BYTES)
            break;
        int64_t offset = number == MANIFEST_NUMBER
                             ? stretch.end_offset
                             : item->manifest->chunks.items[number].next_offset;
        offset = MIN(offset, stretch.end_offset);
        if (offset == stretch.end_offset)
            stretch = lineage_find(remote, query->outline, offset);
        if (offset >= query->outline->local_start_offset || !stretch.segment)
            break;
        item = want(look, stretch.segment, offset, depth, true);
    }
}

static void add_waker(struct item *item, const struct tier_query *query) {
    for (size_t i = 0; i < item->wakers.count; i++) {
        if (item->wakers.items[i].subject == query->subject)
            return;
    }
    ARRAY_PUSH(&item->wakers, (struct waker){shared_ref(query->subject), query->wake});
}

static enum tier_read_result read_stretch(struct tier_reader *reader,
                                          const struct tier_query *query,
                                          const struct remote_log *remote, struct stretch stretch,
                                          struct log_range *range) {
    struct look look = {reader, query->partition, clock_now_ms()};
    enum tier_read_result result = TIER_READ_WAITS;
    mutex_lock(&reader->mutex);
    struct item *item = want(&look, stretch.segment, query->log.offset, 1, false);
    if (item && item->entry.is_loading) {
        add_waker(item, query);
    } else if (item && item->failure) {
        result = TIER_READ_FAILED;
    } else if (item) {
        struct log_query within = query->log;
        within.upper_offset = MIN(within.upper_offset, stretch.end_offset);
        cut_range(&look, item, within, range);
        result = TIER_READ_DONE;
    }
    if (item && result != TIER_READ_FAILED)
        read_ahead(&look, query, remote, stretch, item);
    unlock_and_submit(reader);
    aborts_sort_by_start(&range->aborts);
    return result;
}

enum tier_read_result tier_read(struct tier_reader *reader, const struct tier_query *query,
                                struct log_range *range, struct err *err) {
    *range = (struct log_range){0};
    if (query->log.max_bytes < BATCH_HEADER_BYTES && !query->log.at_least_one)
        return TIER_READ_DONE;
    struct remote_log remote = {0};
    if (!catalog_get(reader->tier->catalog, query->partition, &remote, err))
        return TIER_READ_FAILED;
    struct stretch stretch = lineage_find(&remote, query->outline, query->log.offset);
    enum tier_read_result result =
        stretch.segment ? read_stretch(reader, query, &remote, stretch, range) : TIER_READ_FAILED;
    /* The partition's leader says in its log that there is a hole, and looks for what fills it. */
    if (!stretch.segment)
        err_set(err, REPLICA_NOT_AVAILABLE,
                "the remote log metadata has no segment with offset %" PRId64, query->log.offset);
    else if (result == TIER_READ_FAILED)
        err_set(err, KAFKA_STORAGE_ERROR, "the tier cannot be read; the broker's log says more");
    remote_log_free(&remote);
    return result;
}

/* The reader */

struct tier_reader *tier_reader_new(struct tier *tier, const struct broker_config *config) {
    struct tier_reader *reader = NEW(struct tier_reader);
    int64_t manifest_bytes = config->tier_cache_bytes / MANIFEST_SHARE;
    int64_t chunk_bytes = config->tier_cache_bytes - manifest_bytes;
    reader->tier = tier;
    reader->pool = pool_new("klamm-tier-read", config->tier_reader_threads);
    reader->max_loading_count =
        (int)MIN((int64_t)config->tier_reader_threads + config->tier_reader_max_pending, INT32_MAX);
    reader->manifests = (struct cache){manifest_bytes, LEAST_ITEM_BYTES, free_item};
    reader->chunks = (struct cache){chunk_bytes, LEAST_ITEM_BYTES, free_item};
    mutex_init(&reader->blocks.mutex);
    mutex_init(&reader->mutex);
    return reader;
}

static void expire(struct tier_reader *reader, int64_t used_before_ms) {
    mutex_lock(&reader->mutex);
    cache_expire(&reader->chunks, used_before_ms);
    cache_expire(&reader->manifests, used_before_ms);
    if (reader->chunks.size_bytes == 0)
        block_pool_free_spares(&reader->blocks);
    mutex_unlock(&reader->mutex);
}

void tier_reader_age(struct tier_reader *reader) { expire(reader, clock_now_ms() - IDLE_MS); }

int64_t tier_reader_size_bytes(struct tier_reader *reader) {
    mutex_lock(&reader->mutex);
    int64_t size_bytes = reader->chunks.size_bytes + reader->manifests.size_bytes;
    mutex_unlock(&reader->mutex);
    return size_bytes;
}

void tier_reader_free(struct tier_reader *reader) {
    if (!reader)
        return;
    pool_free(reader->pool);
    expire(reader, INT64_MAX);
    mutex_destroy(&reader->blocks.mutex);
    mutex_destroy(&reader->mutex);
    free(reader);
}
