#include "tier/search.h"

#include "protocol/record.h"

#include <inttypes.h>

/* A part of a segment. */
struct part {
    const struct remote_segment *segment;
    int64_t start_offset, end_offset;
};

struct hunt {
    struct tier *tier;
    const struct tier_search *search;
    int64_t least; /* A record that is at least this late is a match. */
    int64_t goal;  /* One that is this late ends the hunt in its segment. */
    struct log_match *match;
    struct workspace *workspace;
    struct buffer chunk;
    bool is_done;
};

/* Moves on to the next part, which is null at the local start. */
static bool next_part(const struct tier_search *search, struct part *part, struct err *err) {
    int64_t offset = MAX(part->end_offset, search->outline->start_offset);
    *part = (struct part){0};
    if (offset >= search->outline->local_start_offset)
        return true;
    struct stretch stretch = lineage_find(search->remote, search->outline, offset);
    *part = (struct part){stretch.segment, offset,
                          MIN(stretch.end_offset, search->outline->local_start_offset)};
    return stretch.segment ||
           fail(err, KAFKA_STORAGE_ERROR,
                "the remote log metadata has no segment with offset %" PRId64, offset);
}

bool tier_largest_timestamp(const struct tier_search *search, int64_t enough, int64_t *timestamp,
                            struct err *err) {
    *timestamp = NO_TIMESTAMP;
    for (struct part part = {0}; *timestamp < enough;) {
        if (!next_part(search, &part, err))
            return false;
        if (!part.segment)
            break;
        *timestamp = MAX(*timestamp, part.segment->max_timestamp);
    }
    return true;
}

static bool hunt_in_batch(struct hunt *hunt, struct part part, const struct batch *batch,
                          struct err *err) {
    struct record_reader reader;
    if (batch->max_timestamp < hunt->least || batch_has(batch, BATCH_CONTROL))
        return true;
    if (!record_reader_open(&reader, batch, hunt->workspace, err))
        return false;
    for (struct record record; !hunt->is_done && record_reader_next(&reader, &record);) {
        if (record.offset < part.start_offset || record.offset >= part.end_offset ||
            record.timestamp < hunt->least)
            continue;
        *hunt->match = (struct log_match){record.offset, record.timestamp, batch->leader_epoch};
        hunt->is_done = record.timestamp >= hunt->goal;
        hunt->least = add_saturating(record.timestamp, 1);
    }
    return true;
}

static bool hunt_in_chunk(struct hunt *hunt, struct part part, const struct manifest *manifest,
                          size_t number, struct err *err) {
    if (!tier_read_chunk(hunt->tier, hunt->search->partition, manifest, number, &hunt->chunk,
                         hunt->search->deadline_ms, err))
        return false;
    struct bytes rest = buffer_bytes(&hunt->chunk);
    for (struct batch batch; rest.size > 0 && !hunt->is_done;) {
        if (!batch_parse(rest, &batch, err) || !hunt_in_batch(hunt, part, &batch, err))
            return false;
        rest = (struct bytes){rest.data + batch.size_bytes, rest.size - (size_t)batch.size_bytes};
    }
    return true;
}

static bool hunt_in_part(struct hunt *hunt, struct part part, struct err *err) {
    const struct tier_search *search = hunt->search;
    struct manifest *manifest =
        tier_read_manifest(hunt->tier, search->partition, part.segment->start_offset,
                           part.segment->id, search->deadline_ms, err);
    bool ok = manifest != NULL;
    size_t last = ok ? manifest_find_chunk(manifest, part.end_offset - 1) : 0;
    for (size_t i = ok ? manifest_find_chunk(manifest, part.start_offset) : 0;
         ok && !hunt->is_done && i <= last; i++) {
        if (manifest->chunks.items[i].max_timestamp >= hunt->least)
            ok = hunt_in_chunk(hunt, part, manifest, i, err);
    }
    shared_unref(manifest);
    return ok || tier_blame(hunt->tier, TIER_FETCH, search->partition, err);
}

static bool hunt_through(struct hunt hunt, struct err *err) {
    hunt.workspace = workspace_new();
    struct part part = {0};
    bool ok;
    while ((ok = next_part(hunt.search, &part, err)) && part.segment &&
           (part.segment->max_timestamp < hunt.least || (ok = hunt_in_part(&hunt, part, err))) &&
           !hunt.is_done)
        continue;
    workspace_free(hunt.workspace);
    buffer_free(&hunt.chunk);
    return ok;
}

bool tier_find_timestamp(struct tier *tier, const struct tier_search *search, int64_t timestamp,
                         struct log_match *match, struct err *err) {
    return hunt_through((struct hunt){tier, search, timestamp, timestamp, match}, err);
}

/* The largest in the metadata is that of a record, unless that one is outside the log. It is then
 * in the first segment or after an unclean election's cut, and all that might be later is read. */
bool tier_find_max_timestamp(struct tier *tier, const struct tier_search *search,
                             struct log_match *match, struct err *err) {
    int64_t largest, least = MAX(match->timestamp, 0);
    if (!tier_largest_timestamp(search, INT64_MAX, &largest, err))
        return false;
    if (largest < least)
        return true;
    struct log_match found = {-1};
    if (!tier_find_timestamp(tier, search, largest, &found, err))
        return false;
    if (found.offset >= 0)
        *match = found;
    return found.offset >= 0 ||
           hunt_through((struct hunt){tier, search, least, INT64_MAX, match}, err);
}
