/* klamm serve: runs a node. */
#include "api/table.h"
#include "base/logger.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/settings_files.h"
#include "console/console.h"
#include "os/signals.h"
#include "os/supervisor.h"
#include "server/node.h"

#include <unistd.h>

/* Where a client on this machine can connect. */
static struct address_text local_address(const struct address *bound) {
    struct address_text host = address_host(bound);
    bool is_wildcard = strcmp(host.text, "::") == 0 || strcmp(host.text, "0.0.0.0") == 0;
    return host_and_port(is_wildcard ? "localhost" : host.text, address_port(bound));
}

static bool write_ready_file(const char *path, const struct node_addresses *node,
                             const char *console_url, struct err *err) {
    json_t *listeners = json_object();
    struct address_text bootstrap = {""};
    const struct listener *listener;
    for (size_t i = 0; (listener = listeners_at(node->listeners, i)); i++) {
        json_object_set_new(listeners, listener->config->name,
                            json_string(address_format(&listener->bound).text));
        if (!bootstrap.text[0] && !listener->config->is_controller)
            bootstrap = local_address(&listener->bound);
    }
    json_t *http = node->http ? json_string(address_format(node->http).text) : json_null();
    json_t *ready =
        json_pack("{s:i, s:s, s:s, s:o, s:o, s:o}", "node_id", node->node_id, "cluster_id",
                  node->cluster_id, "bootstrap_servers", bootstrap.text, "listeners", listeners,
                  "http", http, "console", json_of_text(console_url));
    return output_ready_file_take(path, ready, err);
}

struct serving {
    const struct broker_config *config;
    const char *ready_file;
    struct console *console;
};

/* Returns its address, on the heap; or NULL if it will show nothing. */
static char *start_console(const struct serving *serving, const struct node_addresses *node) {
    struct console_endpoint endpoints[MAX_LISTENERS];
    size_t count = 0;
    const struct listener *listener;
    for (size_t i = 0; (listener = listeners_at(node->listeners, i)); i++)
        if (!listener->config->is_controller)
            endpoints[count++] = (struct console_endpoint){
                listener->config, listener->advertised_host, listener->advertised_port};
    const char *refusal = console_start(serving->console, node->http, endpoints, count);
    if (refusal) {
        LOG_INFO("there is no console. %s", refusal);
        return NULL;
    }
    char *url = text_printf("%s://%s/", serving->config->is_http_listener_https ? "https" : "http",
                            local_address(node->http).text);
    LOG_INFO("the console is at %s", url);
    return url;
}

static bool announce(void *context, const struct node_addresses *node, struct err *err) {
    const struct serving *serving = context;
    char *console_url = node->http ? start_console(serving, node) : NULL;
    bool ok = !serving->ready_file || write_ready_file(serving->ready_file, node, console_url, err);
    free(console_url);
    if (ok)
        supervisor_notify_ready();
    return ok;
}

static bool serve(const struct broker_config *config, const char *ready_file, struct err *err) {
    int stop_fd = signals_catch_stop();
    supervisor_find();
    struct serving serving = {config, ready_file, console_new(config)};
    struct node *node =
        node_open(config, &api_table, (struct node_site){console_handle, serving.console}, err);
    if (node && ready_file) /* One from an earlier run must not be taken for this one's. */
        unlink(ready_file);
    bool ok = node && node_run(node, stop_fd, announce, &serving, err);
    console_stop(serving.console);
    node_close(node);
    console_free(serving.console);
    return ok;
}

int command_serve(int argc, char **argv) {
    word_array overrides = {0};
    const char *ready_file = NULL;
    const struct command_option options[] = {
        {"override", 0, "KEY=VALUE", "Set a key, over the file and the environment.",
         .texts = &overrides},
        {"ready-file", 0, "FILE", "Write the bound addresses here as JSON, once serving.",
         .text = &ready_file},
        {0},
    };
    const struct command_syntax syntax = {
        .path = "klamm serve",
        .operands = "[FILE]",
        .max_operands = 1,
        .summary =
            "Runs a node from a server.properties FILE. With none, it runs on localhost:9092\n"
            "and keeps its data in ./klamm-data.",
        .options = options,
    };
    const char *path = command_parse(&syntax, argc, argv) > 0 ? argv[0] : NULL;

    struct err err;
    settings_govern_logging();
    struct broker_config *config = settings_load_broker(path, &overrides, &err);
    ARRAY_FREE(&overrides);
    if (!config)
        return command_fail(&err);
    bool ok = serve(config, ready_file, &err);
    shared_unref(config);
    return ok ? EXIT_SUCCESS : command_fail(&err);
}
