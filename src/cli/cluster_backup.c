/* klamm cluster backup: saves the newest metadata that any node has. It asks no controller, so it
 * works while the quorum is down. */
#include "cli/cluster_backup.h"

#include "base/text.h"
#include "cli/invocation.h"
#include "cli/output.h"
#include "client/client.h"
#include "schema/store_calls.h"
#include "store/backup_file.h"

#include <inttypes.h>
#include <sys/stat.h>

enum { SURVEY_TIMEOUT_MS = 5000, MAX_SOURCES = 1000 };

/* A node to ask. The client knows it by its index. */
struct source {
    struct canvass *canvass;
    struct host_port address;
    struct backup_metadata_request request;
    struct backup_metadata_response response;
    struct exchange exchange;
    bool has_answered;
    struct err err;
};

struct canvass {
    struct invocation *call;
    struct client *client;
    ARRAY(struct source *) sources;
    size_t open_count;
};

static void add_source(struct canvass *canvass, struct host_port address) {
    for (size_t i = 0; i < canvass->sources.count; i++) {
        struct host_port known = canvass->sources.items[i]->address;
        if (known.port == address.port && text_equal(known.host, address.host))
            return;
    }
    if (canvass->sources.count == MAX_SOURCES)
        return;
    struct source *source = ARENA_NEW(&canvass->call->arena, struct source);
    *source = (struct source){canvass, address};
    client_learn_broker(canvass->client, (int32_t)canvass->sources.count, address.host,
                        address.port);
    ARRAY_PUSH(&canvass->sources, source);
}

static void answered(struct exchange *exchange) {
    struct source *source = CONTAINER_OF(exchange, struct source, exchange);
    const struct backup_metadata_response *response = &source->response;
    source->err = exchange->err;
    source->has_answered =
        !exchange->has_failed &&
        client_check_code(response->error_code, response->error_message, &source->err);
    if (exchange->has_failed && exchange->was_sent && exchange->err.code == NETWORK_EXCEPTION)
        err_set(&source->err, NETWORK_EXCEPTION, "%s; only Klamm can be backed up this way",
                exchange->err.message);
    source->canvass->open_count--;
    client_wake(source->canvass->client);
}

/* Asks those from `first` to before `end`, side by side. */
static void ask(struct canvass *canvass, size_t first, size_t end, bool wants_file) {
    for (size_t i = first; i < end; i++) {
        struct source *source = canvass->sources.items[i];
        source->request.wants_file = wants_file;
        source->exchange = (struct exchange){
            EXCHANGE(backup_metadata, 0, 0, &source->request, &source->response),
            .arena = &canvass->call->arena,
            .timeout_ms = wants_file ? canvass->call->config.request_timeout_ms : SURVEY_TIMEOUT_MS,
            .done = answered,
        };
        canvass->open_count++;
        client_send(canvass->client, (int32_t)i, &source->exchange);
    }
    while (canvass->open_count > 0)
        client_wait(canvass->client, INT64_MAX);
}

static void ask_everyone(struct canvass *canvass) {
    const struct client_config *config = &canvass->call->config;
    for (size_t i = 0; i < config->bootstrap_servers.count; i++)
        add_source(canvass, config->bootstrap_addresses[i]);
    size_t given_count = canvass->sources.count;
    client_wait(canvass->client, 0); /* Sets the loop's clock. */
    ask(canvass, 0, given_count, false);
    for (size_t i = 0; i < given_count; i++) {
        const struct source *source = canvass->sources.items[i];
        for (int32_t j = 0; source->has_answered && j < source->response.node_count; j++)
            add_source(canvass, (struct host_port){source->response.nodes[j].host,
                                                   source->response.nodes[j].port});
    }
    ask(canvass, given_count, canvass->sources.count, false);
}

static bool find_newest(const struct canvass *canvass, size_t *index, struct err *err) {
    const struct backup_metadata_response *newest = NULL;
    for (size_t i = 0; i < canvass->sources.count; i++) {
        const struct source *source = canvass->sources.items[i];
        const struct backup_metadata_response *next = &source->response;
        if (!source->has_answered)
            continue;
        if (newest && strcmp(newest->cluster_id, next->cluster_id) != 0)
            return fail(err, INCONSISTENT_CLUSTER_ID,
                        "node %d is of cluster %s, but node %d of cluster %s; name nodes of one",
                        newest->node_id, newest->cluster_id, next->node_id, next->cluster_id);
        if (!newest || next->sequence > newest->sequence) {
            newest = next;
            *index = i;
        }
    }
    ASSERT(canvass->sources.count > 0);
    if (!newest)
        *err = canvass->sources.items[0]->err;
    return newest || err_prefix(err, "no node answered");
}

static void report(const struct invocation *call, const char *path,
                   const struct backup_metadata_response *saved) {
    if (call->wants_json)
        output_json_print_take(json_pack("{so so si sI}", "file", json_of_text(path), "cluster_id",
                                         json_of_text(saved->cluster_id), "node_id", saved->node_id,
                                         "sequence", (json_int_t)saved->sequence));
    else
        command_note("saved cluster %s to %s, as node %d has it at entry %" PRId64,
                     saved->cluster_id, path, saved->node_id, saved->sequence);
}

static bool back_up(struct canvass *canvass, const char *path, struct err *err) {
    ask_everyone(canvass);
    size_t index = 0;
    if (!find_newest(canvass, &index, err))
        return false;
    for (size_t i = 0; i < canvass->sources.count; i++)
        if (!canvass->sources.items[i]->has_answered)
            command_note("going on without a node: %s", canvass->sources.items[i]->err.message);
    ask(canvass, index, index + 1, true);
    const struct source *source = canvass->sources.items[index];
    if (!source->has_answered) {
        *err = source->err;
        return false;
    }
    if (!backup_file_decode(source->response.file, &(struct backup){0}, err))
        return err_prefix(err, "cannot use what node %d sent", source->response.node_id);
    umask(S_IRWXG | S_IRWXO); /* Settings may hold secrets. */
    if (!backup_file_write(path, source->response.file, err))
        return false;
    report(canvass->call, path, &source->response);
    return true;
}

int cluster_backup(int argc, char **argv) {
    struct invocation call = {0};
    const struct command_syntax syntax = {
        "klamm cluster backup", "FILE", 1, 1,
        "Saves the cluster's metadata: its topics, their replicas and all settings, but no\n"
        "records. It takes the newest that any node has; -b may name brokers or controllers."};
    invocation_parse(&call, syntax, argc, argv);
    if (!invocation_configure(&call))
        return invocation_end(&call, false);
    struct canvass canvass = {&call, client_new_take(&call.config, loop_new())};
    bool ok = back_up(&canvass, argv[0], &call.err);
    client_free(canvass.client);
    ARRAY_FREE(&canvass.sources);
    return invocation_end(&call, ok);
}
