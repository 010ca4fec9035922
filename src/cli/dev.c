/* klamm dev: runs a cluster on this machine, each node a `klamm serve` of its own. */
#include "base/text.h"
#include "cli/dev_plan.h"
#include "cli/output.h"
#include "client/client.h"
#include "client/deadline.h"
#include "os/child.h"
#include "os/file.h"
#include "os/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { LOOK_MS = 20, ASK_MS = 1000, STOP_PATIENCE_MS = 60000, READ_BYTES = 16 * 1024 };

struct process {
    const struct dev_node *node;
    struct child *child; /* NULL once it has ended. */
    const char *ready_file, *log_file;
    int log_fd;
    struct buffer line; /* Of its output, so far. */
    char *last_words;   /* Why it gave up, if it said. */
    bool sees_all;
    const char *console, *http; /* From its ready file. Either may be null. */
};

struct dev {
    struct dev_plan plan;
    struct process *processes;
    int stop_fd, running_count;
    enum { STARTING, SERVING, STOPPING } phase;
    bool is_asked_to_stop, has_failed;
    const char *cluster_id;
    struct err err;
};

/* Each setting is an option too, lest the environment give every node the same. */
static bool launch(struct dev *dev, struct process *process, const char *program) {
    struct arena *arena = &dev->plan.arena;
    const struct dev_node *node = process->node;
    process->ready_file = arena_printf(arena, "%s/ready.json", node->folder);
    process->log_file = arena_printf(arena, "%s/node.log", node->folder);
    unlink(process->ready_file);
    if ((process->log_fd = file_open(process->log_file, O_WRONLY | O_CREAT | O_APPEND, &dev->err)) <
        0)
        return false;
    word_array words = {0};
    const char *first[] = {program, "serve", node->properties_file, "--ready-file",
                           process->ready_file};
    for (size_t i = 0; i < COUNT_OF(first); i++)
        ARRAY_PUSH(&words, first[i]);
    for (size_t i = 0; i < node->settings.count; i++)
        ARRAY_PUSH(&words, arena_printf(arena, "--override=%s", node->settings.items[i]));
    ARRAY_PUSH(&words, NULL);
    process->child = child_start(
        &(struct child_options){program, words.items, .captures_output = true}, &dev->err);
    dev->running_count += process->child != NULL;
    ARRAY_FREE(&words);
    return process->child != NULL;
}

static bool launch_all(struct dev *dev) {
    dev->processes = ARENA_ARRAY(&dev->plan.arena, struct process, dev->plan.count);
    for (int i = 0; i < dev->plan.count; i++)
        dev->processes[i] = (struct process){&dev->plan.nodes[i], .log_fd = -1};
    char *program = realpath("/proc/self/exe", NULL);
    bool ok = program ||
              fail_errno(&dev->err, UNKNOWN_SERVER_ERROR, "cannot find this program's own file");
    for (int i = 0; ok && i < dev->plan.count; i++)
        ok = launch(dev, &dev->processes[i], program);
    free(program);
    return ok;
}

/* The log file gets every line, and the terminal those that need attention. Nodes that stop
 * together warn of each other. */
static void take_line(const struct dev *dev, struct process *process, const char *line) {
    static const char last_words[] = "klamm: ";
    const char *level = line + strcspn(line, " ");
    if (text_starts_with(line, last_words))
        text_replace(&process->last_words, line + strlen(last_words));
    else if (!text_starts_with(level, " INFO ") &&
             !(dev->phase == STOPPING && text_starts_with(level, " WARN ")))
        fprintf(stderr, "node %d: %s\n", process->node->id, line);
}

static void note_ending(struct dev *dev, struct process *process) {
    (void)child_wait(process->child, INT64_MAX);
    struct child_ending ending = child_ending(process->child);
    child_free(process->child);
    process->child = NULL;
    dev->running_count--;
    const struct dev_node *node = process->node;
    const char *reason = process->last_words ? process->last_words : "";
    if (dev->phase == STARTING && !dev->has_failed) {
        err_set(&dev->err, UNKNOWN_SERVER_ERROR, "node %d %s%s%s", node->id, ending.text,
                *reason ? ": " : "", reason);
        dev->has_failed = true;
    } else if (dev->phase == SERVING) {
        command_note("node %d %s%s%s; to start it again, run: klamm serve %s", node->id,
                     ending.text, *reason ? ": " : "", reason, node->properties_file);
    } else if (!dev->has_failed && *reason) {
        command_note("node %d: %s", node->id, reason);
    }
}

static void read_output(struct dev *dev, struct process *process) {
    struct buffer *line = &process->line;
    uint8_t *fresh = buffer_reserve(line, READ_BYTES);
    ssize_t count = read(child_output_fd(process->child), fresh, READ_BYTES);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        note_ending(dev, process);
    if (count <= 0)
        return;
    (void)!write(process->log_fd, fresh, (size_t)count);
    line->size += (size_t)count;
    for (uint8_t *end; line->size > 0 && (end = memchr(line->data, '\n', line->size));) {
        *end = '\0';
        take_line(dev, process, (const char *)line->data);
        buffer_drop_front(line, (size_t)(end + 1 - line->data));
    }
}

/* Waits that long at most, or for ever if it is -1, for output, an ending or a signal. */
static void attend(struct dev *dev, int timeout_ms) {
    struct pollfd fds[MAX_DEV_BROKERS + 1];
    int count = dev->plan.count;
    for (int i = 0; i < count; i++) {
        const struct child *child = dev->processes[i].child;
        fds[i] = (struct pollfd){child ? child_output_fd(child) : -1, POLLIN};
    }
    fds[count] = (struct pollfd){dev->is_asked_to_stop ? -1 : dev->stop_fd, POLLIN};
    if (poll(fds, (nfds_t)count + 1, timeout_ms) <= 0)
        return;
    dev->is_asked_to_stop |= fds[count].revents != 0;
    for (int i = 0; i < count; i++)
        if (fds[i].revents != 0)
            read_output(dev, &dev->processes[i]);
}

static bool lists_every_broker(struct dev *dev, const struct dev_node *node) {
    struct arena arena = {0};
    struct properties properties = {0};
    struct client_config config;
    struct metadata_response metadata;
    struct err err;
    properties_set(&properties, "bootstrap.servers", node->address);
    bool ok = client_config_parse(&properties, &arena, &config, &err);
    struct client *client = ok ? client_new_take(&config, loop_new()) : NULL;
    ok = ok &&
         client_metadata(client, &(struct text_list){0}, false, &arena, deadline_in(ASK_MS),
                         &metadata, &err) &&
         metadata.broker_count >= dev->plan.count;
    if (ok && !dev->cluster_id)
        dev->cluster_id = arena_text(&dev->plan.arena, metadata.cluster_id);
    client_free(client);
    properties_free(&properties);
    arena_free(&arena);
    return ok;
}

static bool is_ready(struct dev *dev) {
    for (int i = 0; i < dev->plan.count; i++)
        if (!file_exists(dev->processes[i].ready_file))
            return false;
    for (struct process *process = dev->processes; process < dev->processes + dev->plan.count;
         process++)
        if (!(process->sees_all = process->sees_all || lists_every_broker(dev, process->node)))
            return false;
    return true;
}

static void read_addresses(struct dev *dev, struct process *process) {
    json_t *ready = json_load_file(process->ready_file, 0, NULL);
    struct arena *arena = &dev->plan.arena;
    process->console = arena_text(arena, json_string_value(json_object_get(ready, "console")));
    process->http = arena_text(arena, json_string_value(json_object_get(ready, "http")));
    json_decref(ready);
}

static bool write_ready_file(struct dev *dev, const char *path) {
    json_t *nodes = json_array();
    for (const struct process *process = dev->processes; process < dev->processes + dev->plan.count;
         process++) {
        const struct dev_node *node = process->node;
        json_array_append_new(
            nodes, json_pack("{si ss so sb si so so so}", "node_id", node->id, "address",
                             node->address, "rack", json_of_text(node->rack), "voter",
                             node->is_voter, "pid", (int)child_id(process->child),
                             "properties_file", json_of_text(node->properties_file), "log_file",
                             json_of_text(process->log_file), "http", json_of_text(process->http)));
    }
    struct buffer text = {0};
    output_json_append_take(&text, json_pack("{so ss so so so}", "cluster_id",
                                             json_of_text(dev->cluster_id), "bootstrap_servers",
                                             dev->plan.bootstrap_servers, "data",
                                             json_of_text(dev->plan.folder), "nodes", nodes,
                                             "console", json_of_text(dev->processes->console)));
    bool ok = file_replace(path, buffer_bytes(&text), UNSYNCED, &dev->err);
    buffer_free(&text);
    return ok || err_prefix(&dev->err, "--ready-file");
}

static void print_welcome(const struct dev *dev) {
    const struct dev_plan *plan = &dev->plan;
    struct text_table table = text_table_with(
        (const char *[]){"BROKER", "ADDRESS", "RACK", "VOTER", "PID", "HTTP", NULL});
    for (const struct process *process = dev->processes; process < dev->processes + plan->count;
         process++) {
        const struct dev_node *node = process->node;
        text_table_add(&table, "%d", node->id);
        text_table_add(&table, "%s", node->address);
        text_table_add(&table, "%s", node->rack ? node->rack : "-");
        text_table_add(&table, "%s", node->is_voter ? "yes" : "no");
        text_table_add(&table, "%d", (int)child_id(process->child));
        text_table_add(&table, "%s", process->http ? process->http : "-");
    }
    text_table_print_and_free(&table);
    if (dev->processes->console)
        printf("\nThe console is at %s\n", dev->processes->console);
    printf("\nConnect with bootstrap.servers=%s\n\n"
           "  klamm topics create orders --partitions 6 --replication-factor %d -b %s\n"
           "  klamm cluster describe -b %s\n",
           plan->bootstrap_servers, MIN(plan->count, 3), plan->nodes[0].address,
           plan->nodes[0].address);
    if (plan->is_tiered)
        printf("  klamm configs set -t orders remote.storage.enable=true segment.bytes=1048576 "
               "local.retention.ms=5000 -b %s\n"
               "  klamm tier status -b %s\n",
               plan->nodes[0].address, plan->nodes[0].address);
    printf("\nData and logs are in %s%s. Ctrl-C stops the cluster.\n", plan->folder,
           plan->is_temporary ? ", until it stops" : "");
    fflush(stdout);
}

/* Those that do not vote go first, while there is a controller to hear them leave. */
static void stop_all(struct dev *dev) {
    int64_t deadline_ms = deadline_in(STOP_PATIENCE_MS);
    dev->phase = STOPPING;
    for (int voters = 0; voters < 2; voters++) {
        int spared_count = 0;
        for (struct process *process = dev->processes; process < dev->processes + dev->plan.count;
             process++) {
            if (process->child && process->node->is_voter == voters) {
                child_signal(process->child, SIGTERM);
                child_signal(process->child, SIGCONT);
            } else {
                spared_count += process->child && !voters;
            }
        }
        while (dev->running_count > spared_count && clock_now_ms() < deadline_ms)
            attend(dev, ASK_MS);
    }
    for (struct process *process = dev->processes; process < dev->processes + dev->plan.count;
         process++) {
        if (process->child)
            command_note("node %d did not stop in time, and is killed", process->node->id);
        child_free(process->child);
        file_close(process->log_fd);
        buffer_free(&process->line);
        free(process->last_words);
    }
}

static bool run(struct dev *dev, const char *ready_file) {
    if (ready_file) /* One from an earlier run must not be taken for this one's. */
        unlink(ready_file);
    dev->has_failed = !launch_all(dev);
    while (!dev->has_failed && !dev->is_asked_to_stop && !is_ready(dev))
        attend(dev, LOOK_MS);
    if (!dev->has_failed && !dev->is_asked_to_stop) {
        dev->phase = SERVING;
        for (int i = 0; i < dev->plan.count; i++)
            read_addresses(dev, &dev->processes[i]);
        print_welcome(dev);
        dev->has_failed = ready_file && !write_ready_file(dev, ready_file);
    }
    while (!dev->has_failed && !dev->is_asked_to_stop && dev->running_count > 0)
        attend(dev, -1);
    bool ok = !dev->has_failed && (dev->is_asked_to_stop ||
                                   fail(&dev->err, UNKNOWN_SERVER_ERROR, "every node has ended"));
    stop_all(dev);
    return ok;
}

int command_dev(int argc, char **argv) {
    struct dev_options given = {.port = DEV_DEFAULT_PORT};
    const char *ready_file = NULL;
    const struct command_option options[] = {
        {"brokers", 0, "N", "How many (3). From three on, etcd is needed.",
         .number = &given.broker_count, .min = 1, .max = MAX_DEV_BROKERS},
        {"racks", 0, "A,B,...", "Racks, dealt out to the brokers in turn.", .text = &given.racks},
        {"port", 0, "PORT", "The first broker's (9092); 0 picks free ports.", .number = &given.port,
         .max = UINT16_MAX},
        {"data", 0, "DIR", "Keep the cluster here, to start it again later.", .text = &given.data},
        {"tiered", 0, NULL, "Allow tiered topics, with a folder as their store.",
         .flag = &given.is_tiered},
        {"override", 0, "KEY=VALUE", "Set a key on every node; may be repeated.",
         .texts = &given.overrides},
        {"ready-file", 0, "FILE", "Write the addresses here as JSON, once serving.",
         .text = &ready_file},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm dev",
        "",
        0,
        0,
        "Runs a cluster on this machine until Ctrl-C, in a temporary folder unless given --data.",
        options};
    command_parse(&syntax, argc, argv);
    dev_options_check(&given, syntax.path);

    struct dev dev = {.stop_fd = signals_catch_stop()};
    bool ok = dev_plan_make(&dev.plan, &given, &dev.err) && run(&dev, ready_file);
    dev_plan_close(&dev.plan);
    ARRAY_FREE(&given.overrides);
    return ok ? EXIT_SUCCESS : command_fail(&dev.err);
}
