#include "cli/plan_file.h"

#include "base/text.h"
#include "cli/output.h"
#include "config/properties.h"
#include "os/file.h"

#include <stdio.h>

#define MAX_FILE_BYTES (256 * MIB)
enum { MAX_REPLICAS = 4096 };

static bool read_number(const json_t *value, int32_t *number) {
    json_int_t found = json_is_integer(value) ? json_integer_value(value) : -1;
    *number = (int32_t)MIN(found, INT32_MAX);
    return found >= 0 && found <= INT32_MAX;
}

static bool read_replicas(const json_t *list, struct arena *arena, klamm_assignment *step,
                          struct err *err) {
    size_t count = json_array_size(list);
    if (count == 0 || count > MAX_REPLICAS)
        return fail(err, INVALID_REQUEST, "\"replicas\" must list 1 to %d brokers", MAX_REPLICAS);
    int32_t *ids = ARENA_ARRAY(arena, int32_t, count);
    for (size_t i = 0; i < count; i++) {
        if (!read_number(json_array_get(list, i), &ids[i]))
            return fail(err, INVALID_REQUEST, "\"replicas\" must have only brokers' ids");
        for (size_t j = 0; j < i; j++)
            if (ids[j] == ids[i])
                return fail(err, INVALID_REQUEST, "\"replicas\" has broker %d twice", ids[i]);
    }
    step->replicas = ids;
    step->replica_count = (uint32_t)count;
    return true;
}

static bool read_step(const json_t *entry, struct arena *arena, klamm_assignment *step,
                      struct err *err) {
    step->topic = arena_text(arena, json_string_value(json_object_get(entry, "topic")));
    if (!step->topic || !read_number(json_object_get(entry, "partition"), &step->partition))
        return fail(err, INVALID_REQUEST, "expected a \"topic\" and a \"partition\" from 0 up");
    const json_t *folders = json_object_get(entry, "log_dirs");
    for (size_t i = 0; i < json_array_size(folders); i++)
        if (!text_equal(json_string_value(json_array_get(folders, i)), "any"))
            return fail(err, INVALID_REQUEST,
                        "\"log_dirs\" names a folder; Kafka's kafka-reassign-partitions.sh runs "
                        "such plans");
    return read_replicas(json_object_get(entry, "replicas"), arena, step, err);
}

static bool read_steps(const json_t *root, struct arena *arena, struct plan_file *plan,
                       struct err *err) {
    const json_t *version = json_object_get(root, "version");
    const json_t *entries = json_object_get(root, "partitions");
    if ((version && json_integer_value(version) != 1) || !json_is_array(entries))
        return fail(err, INVALID_REQUEST, "expected {\"version\": 1, \"partitions\": [...]}");
    plan->count = json_array_size(entries);
    plan->steps = ARENA_ARRAY(arena, klamm_assignment, plan->count);
    for (size_t i = 0; i < plan->count; i++)
        if (!read_step(json_array_get(entries, i), arena, &plan->steps[i], err))
            return err_prefix(err, "entry %zu of \"partitions\"", i + 1);
    return true;
}

bool plan_file_read(const char *path, struct arena *arena, struct plan_file *plan,
                    struct err *err) {
    struct buffer contents = {0}, text = {0};
    bool ok =
        file_read_all(text_equal(path, "-") ? "/dev/stdin" : path, MAX_FILE_BYTES, &contents, err);
    if (ok) {
        text_decode(buffer_bytes(&contents), &text);
        json_error_t problem;
        json_t *root = json_loadb(buffer_text(&text), text.size, JSON_REJECT_DUPLICATES, &problem);
        ok = root ? read_steps(root, arena, plan, err) || err_prefix(err, "%s", path)
                  : fail(err, INVALID_REQUEST, "%s:%d: %s", path, problem.line, problem.text);
        json_decref(root);
    }
    buffer_free(&contents);
    buffer_free(&text);
    return ok;
}

void plan_file_print(struct plan_file plan) {
    fputs("{\"version\":1,\"partitions\":[", stdout);
    for (size_t i = 0; i < plan.count; i++) {
        const klamm_assignment *step = &plan.steps[i];
        json_t *entry = json_pack("{so si so}", "topic", json_of_text(step->topic), "partition",
                                  step->partition, "replicas",
                                  output_json_ids(step->replicas, step->replica_count));
        fputs(i > 0 ? ",\n  " : "\n  ", stdout);
        json_dumpf(entry, stdout, JSON_COMPACT);
        json_decref(entry);
    }
    puts(plan.count > 0 ? "\n]}" : "]}");
}
