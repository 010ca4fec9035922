#include "log/verify_index.h"

#include "protocol/crc.h"
#include "protocol/record.h"

#include <errno.h>
#include <inttypes.h>

PRINTF_LIKE(3, 4)
static void blame(struct index_audit *audit, struct audited_index *audited, const char *format,
                  ...) {
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    if (!audited->has_failed)
        verdict_add(audit->verdict, FAULT_BAD_INDEX, audited->path,
                    (int64_t)(audited->next * index_entry_bytes(&audited->index)), "%s",
                    buffer_text(&message));
    audited->has_failed = true;
    buffer_free(&message);
}

static bool has_entry(const struct audited_index *audited) {
    return !audited->has_failed && audited->next < audited->count;
}

static const uint8_t *next_abort(const struct audited_index *audited) {
    return audited->index.entries.data + audited->next * ABORT_ENTRY_BYTES;
}

static int64_t next_offset(const struct audited_index *audited) {
    const struct index *index = &audited->index;
    return index->kind == ABORT_INDEX
               ? abort_entry_read(next_abort(audited)).last_offset
               : index->base_offset + index_entry_at(index, audited->next).relative_offset;
}

static int64_t next_value(const struct audited_index *audited) {
    return index_entry_at(&audited->index, audited->next).value;
}

void index_audit_open(struct index_audit *audit, const char *folder, int64_t base_offset,
                      const struct checkpoint_segment *saved, struct verdict *verdict) {
    *audit = (struct index_audit){verdict, .max_timestamp = NO_TIMESTAMP, .saved = saved};
    for (enum index_kind kind = 0; kind < INDEX_KINDS; kind++) {
        struct audited_index *audited = &audit->indexes[kind];
        struct err err;
        audited->index = (struct index){kind, .base_offset = base_offset};
        audited->path =
            arena_printf(&verdict->arena, "%s/%s", folder, index_file_name(kind, base_offset).text);
        audited->is_there = scan_index(audited->path, &audited->index, &audited->count, &err);
        audited->has_failed = !audited->is_there && errno != ENOENT;
        if (audited->has_failed)
            verdict_add(verdict, FAULT_UNREADABLE, audited->path, 0, "%s", err.message);
    }
}

/* Before Kafka 4, an entry could have the position of the first batch that one write held, and the
 * offset of its last. */
static void check_offset_index(struct index_audit *audit, const struct scan *scan) {
    struct audited_index *audited = &audit->indexes[OFFSET_INDEX];
    if (!has_entry(audited) || next_value(audited) >= scan->span.end)
        return;
    int64_t offset = next_offset(audited), position = next_value(audited);
    int64_t last_offset = batch_last_offset(&scan->batch);
    if (position != scan->span.start && !audit->is_in_entry)
        blame(audit, audited, "the entry has position %" PRId64 ", where no batch starts in order",
              position);
    else if (offset < last_offset || (offset > last_offset && audit->saved))
        blame(audit, audited,
              "the entry has offset %" PRId64 " at position %" PRId64
              ", but the batch at position %d ends with offset %" PRId64,
              offset, position, scan->span.start, last_offset);
    else if (!(audit->is_in_entry = offset > last_offset))
        audited->next++;
}

static void check_time_index(struct index_audit *audit, const struct batch *batch) {
    struct audited_index *audited = &audit->indexes[TIME_INDEX];
    audit->max_timestamp = MAX(audit->max_timestamp, batch->max_timestamp);
    if (!has_entry(audited) || next_offset(audited) > batch_last_offset(batch))
        return;
    if (next_offset(audited) < batch->base_offset)
        blame(audit, audited, "the entry has offset %" PRId64 ", which is in no batch in order",
              next_offset(audited));
    else if (next_value(audited) != audit->max_timestamp)
        blame(audit, audited,
              "the entry has timestamp %" PRId64 ", but the largest up to offset %" PRId64
              " is %" PRId64,
              next_value(audited), next_offset(audited), audit->max_timestamp);
    else
        audited->next++;
}

/* A transaction may have begun before the first of its batches that is left. */
static void check_abort_index(struct index_audit *audit, const struct batch *batch,
                              struct ending ending) {
    struct audited_index *audited = &audit->indexes[ABORT_INDEX];
    if (!has_entry(audited) || next_offset(audited) > batch_last_offset(batch)) {
        if (ending.first_offset >= 0 && !ending.is_commit &&
            batch->base_offset < audit->written_until)
            blame(audit, audited,
                  "there is no entry for the transaction aborted at offset %" PRId64,
                  batch->base_offset);
        return;
    }
    struct aborted_transaction entry = abort_entry_read(next_abort(audited));
    struct transaction_marker marker;
    bool may_abort = record_read_marker(batch, &marker)
                         ? !marker.is_commit
                         : batch_has(batch, BATCH_CONTROL) && batch->record_count == 0;
    if (load_i16(next_abort(audited)) != 0)
        blame(audit, audited, "the entry has version %d; expected 0",
              load_i16(next_abort(audited)));
    else if (!may_abort || entry.last_offset != batch->base_offset ||
             entry.producer_id != batch->producer_id)
        blame(audit, audited,
              "the entry has producer %" PRId64 " abort at offset %" PRId64
              ", where there is no such marker",
              entry.producer_id, entry.last_offset);
    else if (ending.first_offset >= 0 && entry.first_offset > ending.first_offset)
        blame(audit, audited,
              "the entry's transaction starts at offset %" PRId64
              ", but it has a batch at %" PRId64,
              entry.first_offset, ending.first_offset);
    else
        audited->next++;
}

void index_audit_batch(struct index_audit *audit, const struct scan *scan, struct ending ending) {
    check_offset_index(audit, scan);
    check_time_index(audit, &scan->batch);
    check_abort_index(audit, &scan->batch, ending);
}

void index_audit_skip(struct index_audit *audit, struct place good) {
    audit->is_in_entry = false;
    for (enum index_kind kind = 0; kind < INDEX_KINDS; kind++) {
        struct audited_index *audited = &audit->indexes[kind];
        while (has_entry(audited) && (kind == OFFSET_INDEX ? next_value(audited) < good.position
                                                           : next_offset(audited) < good.offset))
            audited->next++;
    }
}

/* The entries of one that is shorter, or has others, may each be true. */
static void compare_with_checkpoint(struct index_audit *audit, enum index_kind kind) {
    const struct checkpoint_segment *saved = audit->saved;
    const int32_t sizes[] = {saved->offset_index_bytes, saved->time_index_bytes,
                             saved->abort_index_bytes};
    const uint32_t crcs[] = {saved->offset_index_crc, saved->time_index_crc,
                             saved->abort_index_crc};
    struct audited_index *audited = &audit->indexes[kind];
    const struct buffer *entries = &audited->index.entries;
    if (!audited->is_there && (kind != ABORT_INDEX || sizes[kind] > 0)) {
        blame(audit, audited, "it is missing");
    } else if ((int64_t)entries->size < sizes[kind]) {
        blame(audit, audited, "it ends here, but had %d bytes at the last checkpoint", sizes[kind]);
    } else if (sizes[kind] > 0 && crc32c(entries->data, (size_t)sizes[kind]) != crcs[kind]) {
        audited->next = 0;
        blame(audit, audited, "its bytes do not match their CRC in " CHECKPOINT_FILE);
    }
}

void index_audit_close(struct index_audit *audit) {
    for (enum index_kind kind = 0; kind < INDEX_KINDS; kind++) {
        struct audited_index *audited = &audit->indexes[kind];
        if (has_entry(audited))
            blame(audit, audited, "the entry for offset %" PRId64 " lies beyond the last batch",
                  next_offset(audited));
        if (audit->saved)
            compare_with_checkpoint(audit, kind);
        if (audited->index.entries.size % index_entry_bytes(&audited->index) != 0)
            blame(audit, audited, "it ends with a part of an entry");
        buffer_free(&audited->index.entries);
    }
}
