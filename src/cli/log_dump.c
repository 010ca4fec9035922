/* klamm log dump. Each batch, record or index entry is a line, so nothing is held but one batch. */
#include "base/text.h"
#include "cli/log.h"
#include "cli/output.h"
#include "log/scan.h"
#include "protocol/record.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

struct dump {
    bool wants_json, wants_only_batches;
    int64_t from_offset, to_offset;
    struct workspace *workspace;
    bool has_faults;
    int write_error; /* An errno. */

    const char *path; /* Of the file that is being read. */
    bool has_heading;
    int64_t reached_offset; /* Where the last segment ended. */
    struct buffer line;
    json_t *object; /* In its place, for --json. */
};

/* A line, in either form */

static void line_end(struct dump *dump) {
    if (dump->object)
        json_append(&dump->line, dump->object, JSON_ENSURE_ASCII);
    json_decref(dump->object);
    dump->object = NULL;
    buffer_append(&dump->line, "\n", 1);
    if (fwrite(dump->line.data, 1, dump->line.size, stdout) < dump->line.size)
        dump->write_error = errno;
    dump->line.size = 0;
}

static void line_start(struct dump *dump, const char *type) {
    if (dump->wants_json) {
        dump->object = json_pack("{ss}", "type", type);
        if (!text_equal(type, "record"))
            json_object_set_new(dump->object, "file", json_of_text(dump->path));
        return;
    }
    if (!dump->has_heading) {
        log_append_escaped(&dump->line, bytes_of_text(dump->path));
        line_end(dump);
        dump->has_heading = true;
    }
    buffer_printf(&dump->line, "%s%s", text_equal(type, "record") ? "    " : "  ", type);
}

static void add_number(struct dump *dump, const char *name, int64_t number) {
    if (dump->object)
        json_object_set_new(dump->object, name, json_integer(number));
    else
        buffer_printf(&dump->line, " %s=%" PRId64, name, number);
}

/* One that is -1 is null, or left out. */
static void add_optional(struct dump *dump, const char *name, int64_t number) {
    if (number != -1)
        add_number(dump, name, number);
    else if (dump->object)
        json_object_set_new(dump->object, name, json_null());
}

static void add_word(struct dump *dump, const char *name, const char *word) {
    if (dump->object)
        json_object_set_new(dump->object, name, json_of_text(word));
    else if (word)
        buffer_printf(&dump->line, " %s=%s", name, word);
}

static void add_flag(struct dump *dump, const char *name, bool is_set) {
    if (dump->object)
        json_object_set_new(dump->object, name, json_boolean(is_set));
    else if (is_set)
        buffer_printf(&dump->line, " %s", name);
}

static void append_quoted(struct buffer *line, const char *before, struct bytes bytes) {
    buffer_printf(line, "%s%s", before, bytes.data ? "\"" : "null");
    log_append_escaped(line, bytes);
    if (bytes.data)
        buffer_append(line, "\"", 1);
}

static void add_contents(struct dump *dump, const struct record *record) {
    struct bytes rest = record->headers;
    struct record_header header;
    if (!dump->object) {
        append_quoted(&dump->line, " key=", record->key);
        append_quoted(&dump->line, " value=", record->value);
        while (record_header_next(&rest, &header)) {
            append_quoted(&dump->line, " header=", header.key);
            append_quoted(&dump->line, ":", header.value);
        }
        return;
    }
    json_t *headers = json_array();
    while (record_header_next(&rest, &header)) {
        json_t *item = json_object();
        output_json_set_bytes(item, "key", header.key);
        output_json_set_bytes(item, "value", header.value);
        json_array_append_new(headers, item);
    }
    output_json_set_bytes(dump->object, "key", record->key);
    output_json_set_bytes(dump->object, "value", record->value);
    json_object_set_new(dump->object, "headers", headers);
}

/* Segments */

PRINTF_LIKE(2, 3) static void report(struct dump *dump, const char *format, ...) {
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    if (fflush(stdout) != 0) /* So that it comes in its place. */
        dump->write_error = errno;
    command_note("%s", buffer_text(&message));
    buffer_free(&message);
    dump->has_faults = true;
}

static bool is_wanted(const struct dump *dump, int64_t first_offset, int64_t last_offset) {
    return last_offset >= dump->from_offset && first_offset <= dump->to_offset;
}

static void print_batch(struct dump *dump, const struct batch *batch, int32_t position) {
    struct transaction_marker marker;
    bool is_marker = record_read_marker(batch, &marker);
    line_start(dump, "batch");
    add_number(dump, "base_offset", batch->base_offset);
    add_number(dump, "last_offset", batch_last_offset(batch));
    add_number(dump, "count", batch->record_count);
    add_number(dump, "position", position);
    add_number(dump, "size", batch->size_bytes);
    add_number(dump, "leader_epoch", batch->leader_epoch);
    add_number(dump, "max_timestamp", batch->max_timestamp);
    add_word(dump, "codec", codec_name(batch_codec(batch)));
    add_number(dump, "crc", batch->crc);
    add_optional(dump, "producer_id", batch->producer_id);
    add_optional(dump, "producer_epoch", batch->producer_epoch);
    add_optional(dump, "base_sequence", batch->base_sequence);
    add_optional(dump, "delete_horizon",
                 batch_has(batch, BATCH_DELETE_HORIZON) ? batch->base_timestamp : -1);
    add_flag(dump, "log_append_time", batch_has(batch, BATCH_LOG_APPEND_TIME));
    add_flag(dump, "transactional", batch_has(batch, BATCH_TRANSACTIONAL));
    add_flag(dump, "control", batch_has(batch, BATCH_CONTROL));
    add_word(dump, "marker", !is_marker ? NULL : marker.is_commit ? "commit" : "abort");
    add_optional(dump, "coordinator_epoch", is_marker ? marker.coordinator_epoch : -1);
    line_end(dump);
}

static bool print_records(struct dump *dump, const struct batch *batch, struct err *err) {
    struct record_reader reader;
    if (!record_reader_open(&reader, batch, dump->workspace, err))
        return false;
    for (struct record record; record_reader_next(&reader, &record);) {
        if (dump->write_error || !is_wanted(dump, record.offset, record.offset))
            continue;
        line_start(dump, "record");
        add_number(dump, "offset", record.offset);
        add_number(dump, "timestamp", record.timestamp);
        add_contents(dump, &record);
        line_end(dump);
    }
    return record_reader_finish(&reader, err);
}

static void dump_batches(struct dump *dump, struct scan *scan) {
    const struct batch *batch = &scan->batch;
    struct err err;
    for (enum scan_step step; !dump->write_error && scan->cursor.next.offset <= dump->to_offset &&
                              (step = scan_next(scan)) != SCAN_END;) {
        if (step != SCAN_BATCH) {
            report(dump, "%s: skipping %d bytes at position %d: %s", dump->path,
                   scan->span.end - scan->span.start, scan->span.start, scan->cause.message);
        } else if (is_wanted(dump, batch->base_offset, batch_last_offset(batch))) {
            print_batch(dump, batch, scan->span.start);
            if (!dump->wants_only_batches && !print_records(dump, batch, &err))
                report(dump, "%s: at position %d: %s", dump->path, scan->span.start, err.message);
        }
    }
}

/* Indexes */

static void print_entry(struct dump *dump, const struct index *index, size_t number) {
    if (index->kind == ABORT_INDEX) {
        struct aborted_transaction aborted =
            abort_entry_read(index->entries.data + number * ABORT_ENTRY_BYTES);
        if (!is_wanted(dump, aborted.first_offset, aborted.last_offset))
            return;
        line_start(dump, "aborted");
        add_number(dump, "producer_id", aborted.producer_id);
        add_number(dump, "first_offset", aborted.first_offset);
        add_number(dump, "last_offset", aborted.last_offset);
        add_number(dump, "last_stable_offset", aborted.stable_offset);
    } else {
        struct index_entry entry = index_entry_at(index, number);
        int64_t offset = add_saturating(index->base_offset, entry.relative_offset);
        if (!is_wanted(dump, offset, offset))
            return;
        line_start(dump, "entry");
        add_number(dump, "offset", offset);
        add_number(dump, index->kind == OFFSET_INDEX ? "position" : "timestamp", entry.value);
    }
    line_end(dump);
}

static void dump_index(struct dump *dump, struct index index) {
    struct err err;
    size_t count;
    if (!scan_index(dump->path, &index, &count, &err))
        report(dump, "%s", err.message);
    for (size_t i = 0; i < count && !dump->write_error; i++)
        print_entry(dump, &index, i);
    if (index.entries.size % index_entry_bytes(&index) != 0)
        report(dump, "%s: it ends with a part of an entry", dump->path);
    buffer_free(&index.entries);
}

/* Files */

/* Returns false, and says nothing, if `may_go` and there is no such segment any more. */
static bool dump_file(struct dump *dump, const char *folder, const char *name, bool may_go) {
    char *path = text_printf("%s/%s", folder, name);
    dump->path = path;
    dump->has_heading = false;
    struct index index = {0};
    struct scan scan;
    struct err err;
    bool is_gone = false;
    if (index_file_name_parse(name, &index.kind, &index.base_offset)) {
        dump_index(dump, index);
    } else if (scan_open(&scan, path, &err)) {
        dump_batches(dump, &scan);
        dump->reached_offset = scan.cursor.next.offset;
        scan_close(&scan);
    } else if (!(is_gone = may_go && errno == ENOENT)) {
        report(dump, "%s", err.message);
    }
    free(path);
    return !is_gone;
}

static bool dump_segments(struct dump *dump, const char *folder, bool may_go) {
    struct arena arena = {0};
    struct folder_listing listing = {0};
    segment_file_array segments = {0};
    struct err err;
    if (!folder_list(folder, &arena, &listing, &err))
        report(dump, "%s", err.message);
    scan_list_segments(listing, &segments);
    bool is_whole = true;
    for (size_t i = 0; i < segments.count && is_whole && !dump->write_error; i++)
        if (i + 1 == segments.count || segments.items[i + 1].base_offset > dump->from_offset)
            is_whole = dump_file(dump, folder, segments.items[i].name, may_go);
    ARRAY_FREE(&segments);
    arena_free(&arena);
    return is_whole;
}

/* A running node may merge a segment into one that has been read. */
static void dump_partition(struct dump *dump, const char *folder) {
    enum { MAX_LISTINGS = 1000 };
    int64_t from_offset = dump->reached_offset = dump->from_offset;
    for (int count = 1; !dump_segments(dump, folder, count < MAX_LISTINGS); count++)
        dump->from_offset = MAX(dump->from_offset, dump->reached_offset);
    dump->from_offset = from_offset;
}

int command_log_dump(int argc, char **argv) {
    struct dump dump = {.to_offset = INT64_MAX};
    const struct command_option options[] = {
        {"batches", 0, NULL, "Leave out the records.", .flag = &dump.wants_only_batches},
        {"from-offset", 0, "N", "Start at this offset.", .number = &dump.from_offset,
         .max = INT64_MAX},
        {"to-offset", 0, "N", "Stop after this offset.", .number = &dump.to_offset,
         .max = INT64_MAX},
        {"json", 0, NULL, "Print each line as JSON.", .flag = &dump.wants_json},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm log dump",
        "PATH...",
        1,
        INT_MAX,
        "Prints a line for each batch and record, or for each entry of an index.\n"
        "A PATH is a file, a partition's folder or a data folder.",
        options};
    int count = command_parse(&syntax, argc, argv);
    if (dump.from_offset > dump.to_offset)
        command_usage_error(syntax.path, "--from-offset is above --to-offset");

    struct arena arena = {0};
    log_target_array targets = {0};
    struct err err;
    bool ok = true;
    for (int i = 0; ok && i < count; i++)
        ok = log_targets_add(&targets, argv[i], &arena, &err);
    dump.workspace = workspace_new();
    for (size_t i = 0; ok && i < targets.count && !dump.write_error; i++) {
        if (targets.items[i].file_name)
            dump_file(&dump, targets.items[i].folder, targets.items[i].file_name, false);
        else
            dump_partition(&dump, targets.items[i].folder);
    }
    if (fflush(stdout) != 0)
        dump.write_error = errno;
    if (dump.write_error && dump.write_error != EPIPE) /* Its reader has had enough. */
        ok = fail(&err, UNKNOWN_SERVER_ERROR, "cannot write: %s", strerror(dump.write_error));
    workspace_free(dump.workspace);
    buffer_free(&dump.line);
    ARRAY_FREE(&targets);
    arena_free(&arena);
    if (!ok)
        return command_fail(&err);
    return dump.has_faults ? EXIT_FAILURE : EXIT_SUCCESS;
}
