/* klamm log verify */
#include "base/size_text.h"
#include "cli/log.h"
#include "cli/output.h"
#include "log/index.h"
#include "log/verify.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

static const char *const kind_names[] = {
    [FAULT_DAMAGE] = "damage",
    [FAULT_TORN_TAIL] = "torn-tail",
    [FAULT_BAD_INDEX] = "bad-index",
    [FAULT_UNREADABLE] = "unreadable",
};

static const char *const advice[] = {
    [FAULT_DAMAGE] = "Damaged records come back only from another replica or a copy of the file.",
    [FAULT_TORN_TAIL] = "A torn tail is what a crash leaves. The node cuts it off when it starts.",
    [FAULT_BAD_INDEX] = "A bad index is made again if you stop the node and remove that file.",
    [FAULT_UNREADABLE] = "What could not be read has not been checked.",
};

struct tally {
    int64_t segments, batches, records, size_bytes, faults;
    bool has_kind[COUNT_OF(kind_names)];
    json_t *json; /* The faults, for --json. */
};

static void print_fault(const struct fault *fault) {
    struct buffer line = {0};
    log_append_escaped(&line, bytes_of_text(fault->path));
    buffer_printf(&line, ": %s at position %" PRId64 ": ", kind_names[fault->kind],
                  fault->position);
    log_append_escaped(&line, bytes_of_text(fault->message));
    puts(buffer_text(&line));
    buffer_free(&line);
}

/* An index is checked with its segment. */
static struct verdict verify_target(struct log_target target) {
    int64_t offset;
    enum index_kind kind;
    if (target.file_name && index_file_name_parse(target.file_name, &kind, &offset))
        return log_verify(target.folder, file_name_of(offset, LOG_SUFFIX).text);
    return log_verify(target.folder, target.file_name);
}

static void count_target(struct tally *tally, struct log_target target) {
    struct verdict verdict = verify_target(target);
    /* A running node may have removed the partition since its data folder was listed. */
    bool is_gone = !file_exists(target.folder) && errno == ENOENT;
    tally->segments += verdict.segment_count;
    tally->batches += verdict.batch_count;
    tally->records += verdict.record_count;
    tally->size_bytes += verdict.size_bytes;
    for (size_t i = 0; i < verdict.faults.count && !is_gone; i++) {
        const struct fault *fault = &verdict.faults.items[i];
        tally->faults++;
        tally->has_kind[fault->kind] = true;
        if (tally->json)
            json_array_append_new(tally->json,
                                  json_pack("{so sI ss so}", "file", json_of_text(fault->path),
                                            "position", (json_int_t)fault->position, "kind",
                                            kind_names[fault->kind], "message",
                                            json_of_text(fault->message)));
        else
            print_fault(fault);
    }
    fflush(stdout);
    if (verdict.is_partial && !is_gone)
        command_note("some files of %s kept changing, and are not judged", target.folder);
    verdict_free(&verdict);
}

static void print_tally(const struct tally *tally) {
    if (tally->json) {
        output_json_print_take(
            json_pack("{sI sI sI sI sO}", "segments", (json_int_t)tally->segments, "batches",
                      (json_int_t)tally->batches, "records", (json_int_t)tally->records, "bytes",
                      (json_int_t)tally->size_bytes, "faults", tally->json));
        return;
    }
    printf("Segments: %" PRId64 " (%s). Batches: %" PRId64 ". Records: %" PRId64
           ". Faults: %" PRId64 ".\n",
           tally->segments, size_format(tally->size_bytes).text, tally->batches, tally->records,
           tally->faults);
    for (size_t kind = 0; kind < COUNT_OF(advice); kind++)
        if (tally->has_kind[kind])
            puts(advice[kind]);
}

int command_log_verify(int argc, char **argv) {
    bool wants_json = false;
    const struct command_option options[] = {
        {"json", 0, NULL, "Print JSON.", .flag = &wants_json},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm log verify",
        "PATH...",
        1,
        INT_MAX,
        "Checks the CRCs, records, order of offsets and indexes of segments, and fails\n"
        "if there is any fault. A PATH is a file, a partition's folder or a data folder.",
        options};
    int count = command_parse(&syntax, argc, argv);

    struct arena arena = {0};
    log_target_array targets = {0};
    struct tally tally = {.json = wants_json ? json_array() : NULL};
    struct err err;
    bool ok = true;
    for (int i = 0; ok && i < count; i++)
        ok = log_targets_add(&targets, argv[i], &arena, &err);
    for (size_t i = 0; ok && i < targets.count; i++)
        count_target(&tally, targets.items[i]);
    if (ok)
        print_tally(&tally);
    json_decref(tally.json);
    ARRAY_FREE(&targets);
    arena_free(&arena);
    if (!ok)
        return command_fail(&err);
    return tally.faults > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
