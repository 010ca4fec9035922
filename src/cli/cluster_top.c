/* klamm cluster top: has every broker count for a while, and adds up what they saw. */
#include "cli/cluster_top.h"

#include "base/size_text.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/invocation.h"
#include "cli/output.h"
#include "client/client.h"
#include "client/deadline.h"
#include "schema/api_versions.h"
#include "schema/load_calls.h"

#include <stdio.h>

enum { FIRST_LEVEL_WITH_TOP = 5 };
enum kind { CLIENTS, USERS, TOPICS, KIND_COUNT };
enum rate { BYTES_IN, BYTES_OUT, REQUESTS, BUSY, THROTTLED, RATE_COUNT };

/* The rates are for a second. */
struct row {
    struct table_entry entry;
    const char *name, *user;
    double rates[RATE_COUNT];
};

struct top {
    struct invocation *call;
    struct client *client;
    struct table rows[KIND_COUNT];
    int32_t open_count;
};

struct question {
    struct top *top;
    struct exchange exchange;
    struct measure_load_response response;
};

static void add(struct top *top, enum kind kind, const char *name, const char *user,
                const double counts[RATE_COUNT], int64_t duration_us) {
    struct arena *arena = &top->call->arena;
    const char *key = arena_printf(arena, "%zu %s%s", strlen(name), name, user);
    struct row *row = TABLE_FIND_TEXT(&top->rows[kind], key, struct row, entry);
    if (!row) {
        row = ARENA_NEW(arena, struct row);
        *row = (struct row){.name = name, .user = user};
        table_add(&top->rows[kind], &row->entry, key, strlen(key));
    }
    for (int i = 0; i < RATE_COUNT; i++)
        row->rates[i] += counts[i] * 1e6 / (double)MAX(duration_us, 1);
}

static void add_response(struct top *top, const struct measure_load_response *response) {
    for (int32_t i = 0; i < response->client_count; i++) {
        const struct measure_load_response_client *client = &response->clients[i];
        double counts[RATE_COUNT] = {(double)client->received_bytes, (double)client->sent_bytes,
                                     (double)client->request_count, (double)client->busy_us / 1e6,
                                     (double)client->throttled_ms / 1e3};
        add(top, CLIENTS, client->client_id, client->user, counts, response->duration_us);
        add(top, USERS, client->user, "", counts, response->duration_us);
    }
    for (int32_t i = 0; i < response->topic_count; i++) {
        const struct measure_load_response_topic *topic = &response->topics[i];
        double counts[RATE_COUNT] = {(double)topic->produced_bytes, (double)topic->fetched_bytes};
        add(top, TOPICS, topic->name, "", counts, response->duration_us);
    }
}

/* A broker that does not know the request would just hang up. */
static bool check_level(struct top *top, int64_t deadline_ms, struct err *err) {
    struct api_versions_request request = {"klamm", KLAMM_VERSION};
    struct api_versions_response response;
    struct exchange exchange = {EXCHANGE(api_versions, 0, 3, &request, &response),
                                .arena = &top->call->arena};
    if (!client_call(top->client, ANY_BROKER, &exchange, deadline_ms, err) ||
        !client_check_code(response.error_code, NULL, err))
        return false;
    for (int32_t i = 0; i < response.finalized_feature_count; i++) {
        int level = response.finalized_features[i].max_version_level;
        if (text_equal(response.finalized_features[i].name, "klamm.version"))
            return level >= FIRST_LEVEL_WITH_TOP ||
                   fail(err, UNSUPPORTED_VERSION,
                        "this needs klamm.version %d, and the cluster is at %d; run "
                        "kafka-features.sh upgrade --feature klamm.version=%d",
                        FIRST_LEVEL_WITH_TOP, level, FIRST_LEVEL_WITH_TOP);
    }
    return fail(err, UNSUPPORTED_VERSION,
                "the broker is Apache Kafka, or something else that is not Klamm; only Klamm can "
                "tell its load by client");
}

static void answered(struct exchange *exchange) {
    struct top *top = CONTAINER_OF(exchange, struct question, exchange)->top;
    top->open_count--;
    client_wake(top->client);
}

/* `missing` gets the ids of the brokers that did not answer. It fails if none did. */
static bool measure(struct top *top, int32_t duration_ms, json_t *missing, struct err *err) {
    struct invocation *call = top->call;
    struct metadata_response metadata;
    struct retry retry = {deadline_in(call->config.default_api_timeout_ms)};
    while (!client_metadata(top->client, &(struct text_list){0}, false, &call->arena,
                            retry.deadline_ms, &metadata, err) ||
           !check_level(top, retry.deadline_ms, err))
        if (!client_retry(top->client, &retry, err))
            return false;
    struct measure_load_request request = {duration_ms};
    struct question *questions = ARENA_ARRAY(&call->arena, struct question, metadata.broker_count);
    for (int32_t i = 0; i < metadata.broker_count; i++) {
        questions[i].top = top;
        questions[i].exchange = (struct exchange){
            EXCHANGE(measure_load, 0, 0, &request, &questions[i].response), .arena = &call->arena,
            .timeout_ms = (int64_t)duration_ms + call->config.request_timeout_ms, .done = answered};
        top->open_count++;
        client_send(top->client, metadata.brokers[i].node_id, &questions[i].exchange);
    }
    while (top->open_count > 0)
        client_wait(top->client, INT64_MAX);

    for (int32_t i = 0; i < metadata.broker_count; i++) {
        const struct measure_load_response *response = &questions[i].response;
        *err = questions[i].exchange.err;
        if (!questions[i].exchange.has_failed &&
            client_check_code(response->error_code, response->error_message, err)) {
            add_response(top, response);
            continue;
        }
        json_array_append_new(missing, json_integer(metadata.brokers[i].node_id));
        if (json_array_size(missing) == (size_t)metadata.broker_count)
            return false;
        if (err->code != CLUSTER_AUTHORIZATION_FAILED)
            command_note("going on without broker %d: %s", metadata.brokers[i].node_id,
                         err->message);
    }
    return true;
}

static int compare_rows(const void *left, const void *right) {
    const struct row *a = left, *b = right;
    int order =
        COMPARE(b->rates[BYTES_IN] + b->rates[BYTES_OUT], a->rates[BYTES_IN] + a->rates[BYTES_OUT]);
    return order != 0 ? order : strcmp(a->name, b->name);
}

static json_t *row_json(enum kind kind, const struct row *row) {
    static const char *const names[] = {"client_id", "user", "topic"};
    static const char *const rates[] = {"bytes_in_per_second", "bytes_out_per_second",
                                        "requests_per_second", "busy_share", "throttled_share"};
    json_t *object = json_pack("{so}", names[kind], json_of_text(row->name));
    if (kind == CLIENTS)
        json_object_set_new(object, "user", json_of_text(row->user));
    for (int i = 0; i < (kind == TOPICS ? REQUESTS : RATE_COUNT); i++)
        json_object_set_new(object, rates[i], json_real(row->rates[i]));
    return object;
}

static void print_rows(enum kind kind, const struct row *rows, size_t count) {
    static const char *const headings[][8] = {
        {"CLIENT", "USER", "IN/S", "OUT/S", "REQUESTS/S", "BUSY", "THROTTLED"},
        {"USER", "IN/S", "OUT/S", "REQUESTS/S", "BUSY", "THROTTLED"},
        {"TOPIC", "IN/S", "OUT/S"},
    };
    struct text_table table = text_table_with(headings[kind]);
    for (size_t i = 0; i < count; i++) {
        const double *rates = rows[i].rates;
        text_table_add(&table, "%s", *rows[i].name ? rows[i].name : "-");
        if (kind == CLIENTS)
            text_table_add(&table, "%s", rows[i].user);
        text_table_add(&table, "%s", size_format((int64_t)rates[BYTES_IN]).text);
        text_table_add(&table, "%s", size_format((int64_t)rates[BYTES_OUT]).text);
        if (kind == TOPICS)
            continue;
        text_table_add(&table, "%.1f", rates[REQUESTS]);
        text_table_add(&table, "%.1f%%", 100 * rates[BUSY]);
        text_table_add(&table, "%.0f%%", 100 * rates[THROTTLED]);
    }
    if (kind != CLIENTS)
        putchar('\n');
    text_table_print_and_free(&table);
}

static void report(struct top *top, size_t limit, json_t *missing) {
    static const char *const keys[] = {"clients", "users", "topics"};
    json_t *all = json_pack("{sO}", "missing_brokers", missing);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        ARRAY(struct row) rows = {0};
        TABLE_EACH(&top->rows[kind], struct row, row, entry)
            ARRAY_PUSH(&rows, *row);
        ARRAY_SORT(&rows, compare_rows);
        json_t *array = json_array();
        for (size_t i = 0; i < MIN(rows.count, limit); i++)
            json_array_append_new(array, row_json(kind, &rows.items[i]));
        json_object_set_new(all, keys[kind], array);
        if (!top->call->wants_json)
            print_rows(kind, rows.items, MIN(rows.count, limit));
        ARRAY_FREE(&rows);
    }
    if (top->call->wants_json)
        output_json_print_take(json_incref(all));
    json_decref(all);
}

int cluster_top(int argc, char **argv) {
    struct invocation call = {0};
    int64_t seconds = 3, limit = 10;
    const struct command_option options[] = {
        {"seconds", 's', "N", "How long to count for; 3 by default.", .number = &seconds, .min = 1,
         .max = 60},
        {"limit", 'n', "N", "The most rows of each kind; 10 by default.", .number = &limit,
         .min = 1, .max = INT32_MAX},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm cluster top",
        "",
        0,
        0,
        "Counts for a while on every broker, then shows the clients, users and topics that\n"
        "moved the most bytes.",
        options};
    invocation_parse(&call, syntax, argc, argv);
    if (!invocation_configure(&call))
        return invocation_end(&call, false);
    struct top top = {&call, client_new_take(&call.config, loop_new())};
    json_t *missing = json_array();
    bool ok = measure(&top, (int32_t)(seconds * SECOND_MS), missing, &call.err);
    if (ok)
        report(&top, (size_t)limit, missing);
    json_decref(missing);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        table_clear(&top.rows[kind]);
    client_free(top.client);
    return invocation_end(&call, ok);
}
