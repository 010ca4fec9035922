/* What a Connect worker reads from its topics, its offsets file, its peers and a URL. Lines of the
 * input are records: a key, a space and a value. */
#include "base/logger.h"
#include "connect/herder/messages.h"
#include "connect/rest/call.h"
#include "connect/services.h"
#include "connect/setup/connector_file.h"
#include "connect/store/java_map.h"
#include "fuzz.h"

enum { MAX_RECORDS = 64 };

void fuzz_seeds(void (*add)(struct bytes seed)) {
    add(bytes_of_text("connector-a {\"properties\":{\"k\":1}}\ntask-a-0 {\"properties\":{}}\n"
                      "commit-a {\"tasks\":1}\ntarget-state-a {\"state\":\"PAUSED\"}\n"
                      "tasks-fencing-a {\"task-count\":1}\n"
                      "restart-connector-a {\"include-tasks\":true}\nconnector-a\n"));
    add(bytes_of_text(
        "status-task-a-0 {\"state\":\"FAILED\",\"worker_id\":\"h:1\",\"trace\":\"x\"}\n"
        "status-topic-t:connector-a {}\nstatus-topic-t:connector-a\n"
        "[\"a\",{\"z\":1.5,\"b\":null}] {\"n\":1}\n[\"a\",null] 7\n"));
    add(bytes_of_text("{\"name\":\"a\",\"config\":{\"k\":\"v\"}}"));
    struct buffer file = {0};
    java_map_write(&(struct keyed_record){bytes_of_text("[\"a\",{}]"), bytes_of_text("{}")}, 1,
                   &file);
    add(buffer_bytes(&file));
    buffer_free(&file);
    struct arena arena = {0};
    add(subscription_encode(&(struct subscription){"h:1", 1, 2, {&(struct unit){"a", 0}, 1}},
                            &arena));
    add(verdict_encode(&(struct verdict){"h:1", 1, true, {&(struct unit){"a", 0}, 1}}, &arena));
    add(bytes_of_text("a%2Fb%c3%A9+"));
    arena_free(&arena);
}

static void discard(void *context, enum logger_level level, const char *message) {
    (void)context, (void)level, (void)message;
}

static void check_inside(void *file, struct keyed_record record, int64_t position) {
    ASSERT(position > 0 &&
           record.key.size + record.value.size < ((const struct bytes *)file)->size);
}

static size_t split_records(struct bytes rest, struct keyed_record *records) {
    size_t count = 0;
    for (const uint8_t *end;
         count < MAX_RECORDS && rest.size > 0 && (end = memchr(rest.data, '\n', rest.size));) {
        const uint8_t *space = memchr(rest.data, ' ', (size_t)(end - rest.data));
        records[count++] =
            (struct keyed_record){{rest.data, (size_t)((space ? space : end) - rest.data)},
                                  {space, space ? (size_t)(end - space) : 0}};
        rest = (struct bytes){end + 1, rest.size - (size_t)(end + 1 - rest.data)};
    }
    return count;
}

static void replay(const struct keyed_record *records, size_t count) {
    struct keyed_log *logs[] = {local_log_new(NULL), local_log_new(NULL), local_log_new(NULL)};
    struct config_store *configs = config_store_new_take(logs[0]);
    struct status_store *statuses = status_store_new_take(logs[1]);
    struct source_offsets *offsets = source_offsets_new_take(logs[2]);
    struct patience patience = {INT64_MAX};
    struct err err;
    ASSERT(config_store_start(configs, (struct config_listener){0}, patience, &err));
    ASSERT(status_store_start(statuses, patience, &err) && source_offsets_start(offsets, &err));
    for (size_t i = 0; i < COUNT_OF(logs); i++)
        ASSERT(logs[i]->append(logs[i], records, count, &err));
    struct config_view view = config_store_view(configs);
    TREE_EACH(&view.connectors, struct connector, connector) {
        for (int32_t task = NO_TASK; task < connector_task_count(connector); task++)
            ASSERT(config_view_settings(&view, (struct unit){connector->name, task}));
    }
    config_view_free(&view);
    json_decref(source_offsets_list(offsets, "a"));
    config_store_free(configs);
    status_store_free(statuses);
    source_offsets_free(offsets);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    logger_set_sink(discard, NULL);
    struct bytes input = {data, size};
    struct keyed_record records[MAX_RECORDS];
    replay(records, split_records(input, records));

    struct err err;
    ASSERT(java_map_read(input, check_inside, &input, &err) || err.code == CORRUPT_MESSAGE);
    json_t *body = connector_file_parse("fuzz", input, &err);
    ASSERT(body ? json_is_object(body) : err.code == INVALID_CONFIG);
    json_decref(body);
    struct arena arena = {0};
    struct subscription subscription;
    ASSERT(!subscription_decode(input, &arena, &subscription, &err) ||
           subscription.units.count < size);
    struct verdict verdict;
    ASSERT(!verdict_decode(input, &arena, &verdict, &err) || verdict.units.count < size);
    const char *decoded = size > 0 ? url_decode((const char *)data, size, &arena) : NULL;
    ASSERT(!decoded || strlen(decoded) <= size);
    arena_free(&arena);
    return 0;
}
