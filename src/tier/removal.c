#include "tier/removal.h"

#include "base/logger.h"
#include "base/table.h"
#include "base/text.h"

#include <inttypes.h>

/* In one go, so that a long job still shows progress, and lets copying have its turn. */
enum { MAX_SEGMENTS = 100 };

static bool is_doomed(struct doom doom, const struct remote_segment *segment) {
    if (segment->state == REMOTE_DELETE_STARTED)
        return true;
    if (segment->epochs[segment->epoch_count - 1].leader_epoch > doom.leader_epoch)
        return false;
    return segment->end_offset < doom.start_offset ||
           (segment->state == REMOTE_COPY_STARTED && segment->end_offset < doom.covered_offset) ||
           segment->event_ms < doom.event_ms;
}

bool doom_has_any(struct doom doom, const struct remote_log *remote) {
    TREE_EACH(&remote->segments, struct remote_segment, segment) {
        if (is_doomed(doom, segment))
            return true;
    }
    return false;
}

static bool delete_object(struct tier *tier, struct remote_partition partition, const char *key,
                          struct err *err) {
    return object_store_delete(tier->store, key, tier_deadline_ms(), err) ||
           tier_blame(tier, TIER_DELETE, partition, err);
}

static bool delete_objects(struct tier *tier, struct remote_partition partition,
                           const struct remote_segment *segment, struct err *err) {
    static const char *const suffixes[] = {MANIFEST_OBJECT, SNAPSHOT_OBJECT, ABORTS_OBJECT,
                                           LOG_OBJECT};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (!delete_object(
                tier, partition,
                segment_key(partition, segment->start_offset, segment->id, suffixes[i]).text, err))
            return false;
    }
    return true;
}

bool tier_remove(struct tier *tier, struct remote_partition partition,
                 const struct remote_log *remote, struct doom doom, bool *has_more,
                 struct err *err) {
    const struct remote_segment *segments[MAX_SEGMENTS];
    struct uuid ids[MAX_SEGMENTS], new_ids[MAX_SEGMENTS];
    size_t count = 0, new_count = 0, deleted_count = 0;
    struct tree_cursor cursor = remote_log_seek(remote, INT64_MIN);
    for (const struct remote_segment *segment;
         count < MAX_SEGMENTS && (segment = tree_next(&cursor));) {
        if (!is_doomed(doom, segment))
            continue;
        if (segment->state != REMOTE_DELETE_STARTED)
            new_ids[new_count++] = segment->id;
        ids[count] = segment->id;
        segments[count++] = segment;
    }
    *has_more = count == MAX_SEGMENTS;
    if (new_count > 0 &&
        !catalog_update(tier->catalog, partition, new_ids, new_count, REMOTE_DELETE_STARTED, err))
        return false;
    while (deleted_count < count && delete_objects(tier, partition, segments[deleted_count], err))
        deleted_count++;
    if (deleted_count == 0)
        return count == 0;
    LOG_INFO("%s-%d: deleted %zu tiered segment(s), up to offset %" PRId64, partition.topic,
             partition.index, deleted_count, segments[deleted_count - 1]->end_offset);
    struct err later;
    return catalog_update(tier->catalog, partition, ids, deleted_count, REMOTE_DELETE_FINISHED,
                          deleted_count == count ? err : &later) &&
           deleted_count == count;
}

/* Sweeping */

/* A segment that has objects. */
struct found {
    struct table_entry entry;
    struct uuid id;
    int64_t start_offset;
    bool has_manifest, has_log;
    const struct remote_segment *known;
};

struct sweep {
    struct tier *tier;
    struct remote_partition partition;
    struct text_list keys;
    struct table found;
    ARRAY(const struct remote_segment *) new_segments;
    ARRAY(struct uuid) whole_ids;
    struct arena arena;
};

static struct found *find(const struct sweep *sweep, struct uuid id) {
    return TABLE_FIND(&sweep->found, &id, sizeof(id), struct found, entry);
}

/* A deposed leader may write a manifest after its successor has deleted the unfinished copy. */
static bool is_whole(const struct found *found) { return found->has_manifest && found->has_log; }

static void match_up(struct sweep *sweep, const struct remote_log *remote) {
    for (size_t i = 0; i < sweep->keys.count; i++) {
        struct uuid id;
        const char *key = sweep->keys.items[i],
                   *suffix = segment_key_parse(sweep->partition, key, &id);
        struct found *found = suffix ? find(sweep, id) : NULL;
        if (suffix && !found) {
            found = ARENA_NEW(&sweep->arena, struct found);
            *found =
                (struct found){.id = id, .start_offset = strtoll(strrchr(key, '/') + 1, NULL, 10)};
            table_add(&sweep->found, &found->entry, &found->id, sizeof(id));
        }
        if (found) {
            found->has_manifest |= text_equal(suffix, MANIFEST_OBJECT);
            found->has_log |= text_equal(suffix, LOG_OBJECT);
        }
    }
    TREE_EACH(&remote->segments, struct remote_segment, segment) {
        struct found *found = find(sweep, segment->id);
        if (found)
            found->known = segment;
    }
}

static bool adopt_gathered(struct sweep *sweep, struct err *err) {
    struct catalog *catalog = sweep->tier->catalog;
    size_t new_count = sweep->new_segments.count, count = sweep->whole_ids.count;
    sweep->new_segments.count = sweep->whole_ids.count = 0;
    if (count > 0)
        LOG_INFO("%s-%d: the store has %zu whole segment(s) that the remote log metadata lacks; "
                 "adding them",
                 sweep->partition.topic, sweep->partition.index, count);
    return (new_count == 0 ||
            catalog_add(catalog, sweep->partition, sweep->new_segments.items, new_count, err)) &&
           (count == 0 || catalog_update(catalog, sweep->partition, sweep->whole_ids.items, count,
                                         REMOTE_COPY_FINISHED, err));
}

/* One whose manifest cannot be understood is left for the operator. */
static bool gather(struct sweep *sweep, const struct found *found, struct err *err) {
    struct manifest *manifest = tier_read_manifest(
        sweep->tier, sweep->partition, found->start_offset, found->id, tier_deadline_ms(), err);
    if (!manifest) {
        if (err->code != OBJECT_NOT_FOUND)
            tier_blame(sweep->tier, TIER_FETCH, sweep->partition, err);
        return err->code == OBJECT_NOT_FOUND || err->code == CORRUPT_MESSAGE ||
               err->code == UNSUPPORTED_VERSION;
    }
    if (!found->known) {
        const struct remote_segment *segment = manifest_describe(manifest);
        arena_hold(&sweep->arena, segment);
        ARRAY_PUSH(&sweep->new_segments, segment);
    }
    shared_unref(manifest);
    ARRAY_PUSH(&sweep->whole_ids, found->id);
    return sweep->whole_ids.count < MAX_SEGMENTS || adopt_gathered(sweep, err);
}

static bool reconcile(struct sweep *sweep, struct err *err) {
    TABLE_EACH(&sweep->found, struct found, found, entry) {
        if (is_whole(found) && (!found->known || found->known->state == REMOTE_COPY_STARTED) &&
            !gather(sweep, found, err))
            return false;
    }
    if (!adopt_gathered(sweep, err))
        return false;
    for (size_t i = 0; i < sweep->keys.count; i++) {
        struct uuid id;
        const char *key = sweep->keys.items[i];
        const struct found *found =
            segment_key_parse(sweep->partition, key, &id) ? find(sweep, id) : NULL;
        if (!found || found->known || is_whole(found))
            continue;
        LOG_INFO("%s-%d: deleting %s, which belongs to no segment", sweep->partition.topic,
                 sweep->partition.index, key);
        if (!delete_object(sweep->tier, sweep->partition, key, err))
            return false;
    }
    return true;
}

/* The catalog is read after the listing, so it knows of any copy that had begun by then. */
bool tier_sweep_partition(struct tier *tier, struct remote_partition partition, struct err *err) {
    struct sweep sweep = {tier, partition};
    struct remote_log remote = {0};
    bool ok = (object_store_list(tier->store, partition_folder(partition).text, &sweep.arena,
                                 &sweep.keys, tier_deadline_ms(), err) ||
               tier_blame(tier, TIER_DELETE, partition, err)) &&
              (sweep.keys.count == 0 || (catalog_catch_up(tier->catalog, partition, err) &&
                                         catalog_get(tier->catalog, partition, &remote, err)));
    if (ok) {
        match_up(&sweep, &remote);
        ok = reconcile(&sweep, err);
    }
    remote_log_free(&remote);
    table_clear(&sweep.found);
    ARRAY_FREE(&sweep.new_segments);
    ARRAY_FREE(&sweep.whole_ids);
    arena_free(&sweep.arena);
    return ok;
}

/* Deleted topics */

static bool purge_partition(struct tier *tier, struct remote_partition partition, struct err *err) {
    bool ok = true;
    for (bool has_more = true; ok && has_more;) {
        struct remote_log remote = {0};
        ok = catalog_get(tier->catalog, partition, &remote, err) &&
             tier_remove(tier, partition, &remote,
                         (struct doom){.start_offset = INT64_MAX, .leader_epoch = INT32_MAX},
                         &has_more, err);
        remote_log_free(&remote);
    }
    return ok;
}

bool tier_purge_topic(struct tier *tier, struct uuid topic_id, struct err *err) {
    struct arena arena = {0};
    size_t count;
    const struct remote_partition *partitions =
        catalog_list(tier->catalog, topic_id, &arena, &count);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = purge_partition(tier, partitions[i], err);
    struct remote_partition unnamed = {arena_text(&arena, uuid_format(topic_id).text), topic_id};
    struct text_list keys = {0};
    ok = ok && (object_store_list(tier->store, topic_folder(topic_id).text, &arena, &keys,
                                  tier_deadline_ms(), err) ||
                tier_blame(tier, TIER_DELETE, unnamed, err));
    for (size_t i = 0; ok && i < keys.count; i++)
        ok = delete_object(tier, unnamed, keys.items[i], err);
    arena_free(&arena);
    return ok;
}
