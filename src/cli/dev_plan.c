#include "cli/dev_plan.h"

#include "base/logger.h"
#include "base/text.h"
#include "cli/settings_files.h"
#include "os/child.h"
#include "os/file.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define HOST "127.0.0.1"
#define LAYOUT_FILE "dev.properties"

/* These make a node what it is, so no --override may change them. */
static const char *const own_keys[] = {
    "node.id",
    "broker.id",
    "process.roles",
    "listeners",
    "advertised.listeners",
    "controller.listener.names",
    "controller.quorum.voters",
    "controller.quorum.bootstrap.servers",
    "log.dir",
    "log.dirs",
    "metadata.log.dir",
    "broker.rack",
    "metadata.etcd.peer.port",
};

static word_array split_racks(const char *racks, struct arena *arena) {
    word_array names = {0};
    for (const char *next = racks; next && *racks;
         next = strchr(next, ',') ? strchr(next, ',') + 1 : NULL)
        ARRAY_PUSH(&names, text_trimmed(next, strcspn(next, ","), arena));
    return names;
}

void dev_options_check(const struct dev_options *options, const char *path) {
    for (size_t i = 0; i < options->overrides.count; i++) {
        const char *word = options->overrides.items[i];
        struct arena arena = {0};
        const char *key = text_trimmed(word, strcspn(word, "="), &arena);
        if (!strchr(word, '=') || !*key)
            command_usage_error(path, "found '%s'; expected KEY=VALUE", word);
        for (size_t j = 0; j < COUNT_OF(own_keys); j++)
            if (text_equal(key, own_keys[j]))
                command_usage_error(path, "'%s' sets %s itself; use 'klamm serve' to choose it",
                                    path, key);
        arena_free(&arena);
    }
    struct arena arena = {0};
    word_array racks = split_racks(options->racks, &arena);
    for (size_t i = 0; i < racks.count; i++)
        if (!*racks.items[i])
            command_usage_error(path, "--racks is '%s'; expected names with commas between",
                                options->racks);
    ARRAY_FREE(&racks);
    arena_free(&arena);
    if (options->data && !*options->data)
        command_usage_error(path, "--data is empty; expected a folder");
}

static const char *layout_path(struct dev_plan *plan) {
    return arena_printf(&plan->arena, "%s/" LAYOUT_FILE, plan->folder);
}

static bool open_folder(struct dev_plan *plan, const char *data, struct err *err) {
    const char *temporary = getenv("TMPDIR");
    char *path = data ? arena_text(&plan->arena, data)
                      : arena_printf(&plan->arena, "%s/klamm-dev-XXXXXX",
                                     temporary && *temporary ? temporary : "/tmp");
    if (data ? !folder_create(path, err)
             : !mkdtemp(path) &&
                   !fail_errno(err, KAFKA_STORAGE_ERROR, "cannot create the folder %s", path))
        return false;
    char *absolute = realpath(path, NULL);
    plan->folder = arena_text(&plan->arena, absolute ? absolute : path);
    plan->is_temporary = !data;
    free(absolute);
    if (strchr(plan->folder, ','))
        return fail(
            err, INVALID_CONFIG,
            "the path %s has a comma, which log.dirs cannot hold; choose another with --data",
            plan->folder);
    int fd = file_open(plan->folder, O_RDONLY | O_DIRECTORY, err);
    if (fd < 0)
        return false;
    ARRAY_PUSH(&plan->held_fds, fd);
    return flock(fd, LOCK_EX | LOCK_NB) == 0 ||
           fail(err, INVALID_CONFIG, "another 'klamm dev' is using %s", plan->folder);
}

static int saved_number(const struct properties *layout, int32_t id, const char *name) {
    char key[64];
    if (id > 0)
        snprintf(key, sizeof(key), "%d.%s", id, name);
    else
        snprintf(key, sizeof(key), "%s", name);
    const char *text = properties_get(layout, key);
    int32_t number;
    return text && text_to_i32(text, &number) && number > 0 && number <= UINT16_MAX ? number : 0;
}

static bool read_layout(struct dev_plan *plan, struct properties *layout, struct err *err) {
    const char *path = layout_path(plan);
    if (!file_exists(path))
        return true;
    struct buffer contents = {0};
    bool ok = file_read_all(path, PROPERTIES_MAX_FILE_BYTES, &contents, err) &&
              properties_parse(layout, path, buffer_bytes(&contents), err);
    buffer_free(&contents);
    int count = saved_number(layout, 0, "brokers");
    return ok &&
           ((text_equal(properties_get(layout, "version"), "0") && count > 0 &&
             count <= MAX_DEV_BROKERS) ||
            fail(err, INVALID_CONFIG,
                 "%s is damaged or from a newer Klamm: expected version=0 and brokers", path));
}

static int voters_for(int broker_count) { return broker_count >= 3 ? 3 : 1; }

static bool rack_has_voter(const struct dev_plan *plan, const char *rack) {
    for (int i = 0; i < plan->count; i++)
        if (plan->nodes[i].is_voter && text_equal(plan->nodes[i].rack, rack))
            return true;
    return false;
}

/* Those of the last run; else the first of each rack, and then any. */
static void choose_voters(struct dev_plan *plan, const struct properties *layout) {
    for (int pass = 0; pass < 3; pass++)
        for (int i = 0; i < plan->count && plan->voter_count < voters_for(plan->count); i++) {
            struct dev_node *node = &plan->nodes[i];
            bool suits = pass == 0 ? saved_number(layout, node->id, "controller.port") > 0
                                   : pass == 2 || !rack_has_voter(plan, node->rack);
            plan->voter_count += suits && !node->is_voter;
            node->is_voter |= suits;
        }
}

static bool choose_nodes(struct dev_plan *plan, const struct dev_options *options,
                         const struct properties *layout, struct err *err) {
    int before = saved_number(layout, 0, "brokers");
    plan->count =
        options->broker_count > 0 ? (int)options->broker_count : (before > 0 ? before : 3);
    if (before > 0 && (plan->count < before || voters_for(plan->count) != voters_for(before)))
        return fail(err, INVALID_CONFIG,
                    "%s holds a cluster of %d, which cannot become one of %d; leave out --brokers, "
                    "or use another --data",
                    plan->folder, before, plan->count);
    if (options->port + plan->count - 1 > UINT16_MAX)
        return fail(err, INVALID_CONFIG, "%d brokers do not fit between --port and %d", plan->count,
                    UINT16_MAX);
    plan->racks =
        arena_text(&plan->arena, options->racks ? options->racks : properties_get(layout, "racks"));
    plan->is_tiered = options->is_tiered || text_equal(properties_get(layout, "tiered"), "true");
    word_array racks = split_racks(plan->racks, &plan->arena);
    plan->nodes = ARENA_ARRAY(&plan->arena, struct dev_node, plan->count);
    for (int i = 0; i < plan->count; i++) {
        struct dev_node *node = &plan->nodes[i];
        node->id = i + 1;
        node->rack = racks.count > 0 ? racks.items[(size_t)i % racks.count] : NULL;
        node->folder = arena_printf(&plan->arena, "%s/node-%d", plan->folder, node->id);
        node->properties_file = arena_printf(&plan->arena, "%s/server.properties", node->folder);
    }
    ARRAY_FREE(&racks);
    choose_voters(plan, layout);
    return true;
}

/* A socket that is bound but does not listen keeps the kernel from handing the port to others, and
 * still lets a node listen there. A port of 0 is replaced. */
static bool hold_port(struct dev_plan *plan, int *port, struct err *err) {
    struct sockaddr_in address = {AF_INET, htons((uint16_t)*port), {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, (struct sockaddr *)&address, size) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0) {
        file_close(fd);
        return fail_errno(err, NETWORK_EXCEPTION, "cannot use " HOST ":%d", *port);
    }
    ARRAY_PUSH(&plan->held_fds, fd);
    *port = ntohs(address.sin_port);
    return true;
}

/* Those that are fixed come first, so that none of them is handed out as a free one. */
static bool choose_ports(struct dev_plan *plan, const struct dev_options *options,
                         const struct properties *layout, struct err *err) {
    for (struct dev_node *node = plan->nodes; node < plan->nodes + plan->count; node++) {
        node->port = options->port > 0 ? (int)options->port + node->id - 1
                                       : saved_number(layout, node->id, "port");
        node->controller_port = saved_number(layout, node->id, "controller.port");
        node->etcd_port = saved_number(layout, node->id, "etcd.port");
        if (node->port > 0 && !hold_port(plan, &node->port, err)) {
            if (options->port > 0)
                return fail(err, err->code,
                            "%s; choose other ports with --port, or free ones with --port 0",
                            err->message);
            node->port = 0;
        }
        if ((node->controller_port > 0 && !hold_port(plan, &node->controller_port, err)) ||
            (node->etcd_port > 0 && !hold_port(plan, &node->etcd_port, err)))
            return fail(err, err->code, "%s; the cluster in %s needs that port again", err->message,
                        plan->folder);
    }
    for (struct dev_node *node = plan->nodes; node < plan->nodes + plan->count; node++) {
        if ((node->port == 0 && !hold_port(plan, &node->port, err)) ||
            (node->is_voter && node->controller_port == 0 &&
             !hold_port(plan, &node->controller_port, err)) ||
            (node->is_voter && plan->voter_count > 1 && node->etcd_port == 0 &&
             !hold_port(plan, &node->etcd_port, err)))
            return false;
        node->address = arena_printf(&plan->arena, HOST ":%d", node->port);
        plan->bootstrap_servers =
            node == plan->nodes
                ? node->address
                : arena_printf(&plan->arena, "%s,%s", plan->bootstrap_servers, node->address);
    }
    return true;
}

#define ADD_SETTING(settings, ...) ARRAY_PUSH(settings, arena_printf(&plan->arena, __VA_ARGS__))

static void gather_settings(struct dev_plan *plan, struct dev_node *node,
                            const word_array *overrides) {
    const char *voters = "";
    for (const struct dev_node *voter = plan->nodes; voter < plan->nodes + plan->count; voter++)
        if (voter->is_voter)
            voters = arena_printf(&plan->arena, "%s%s%d@" HOST ":%d", voters, *voters ? "," : "",
                                  voter->id, voter->controller_port);
    const char *controller =
        node->is_voter
            ? arena_printf(&plan->arena, ",CONTROLLER://" HOST ":%d", node->controller_port)
            : "";
    word_array *settings = &node->settings;
    ADD_SETTING(settings, "node.id=%d", node->id);
    ADD_SETTING(settings, "process.roles=broker%s", node->is_voter ? ",controller" : "");
    ADD_SETTING(settings, "listeners=PLAINTEXT://%s%s", node->address, controller);
    ADD_SETTING(settings, "advertised.listeners=PLAINTEXT://%s%s", node->address, controller);
    ADD_SETTING(settings, "controller.listener.names=CONTROLLER");
    ADD_SETTING(settings, "controller.quorum.voters=%s", voters);
    ADD_SETTING(settings, "log.dirs=%s/data", node->folder);
    ADD_SETTING(settings, "metadata.log.dir=%s/data", node->folder);
    if (node->etcd_port > 0)
        ADD_SETTING(settings, "metadata.etcd.peer.port=%d", node->etcd_port);
    if (node->rack)
        ADD_SETTING(settings, "broker.rack=%s", node->rack);
    if (plan->is_tiered) {
        ADD_SETTING(settings, "remote.log.storage.system.enable=true");
        ADD_SETTING(settings,
                    "remote.log.storage.manager.class.name=FileSystemRemoteStorageManager");
        ADD_SETTING(settings, "rsm.config.storage.root=%s/tier", plan->folder);
    }
    for (size_t i = 0; i < overrides->count; i++)
        ARRAY_PUSH(settings, overrides->items[i]);
}

static bool write_properties(const char *path, const char *preamble, const word_array *settings,
                             struct err *err) {
    struct buffer text = {0};
    buffer_printf(&text, "%s", preamble);
    for (size_t i = 0; i < settings->count; i++) {
        for (const char *next = settings->items[i]; *next; next++) {
            if ((unsigned char)*next < ' ')
                buffer_printf(&text, "\\u%04x", (unsigned)*next);
            else
                buffer_printf(&text, *next == '\\' ? "\\%c" : "%c", *next);
        }
        buffer_append(&text, "\n", 1);
    }
    bool ok = file_replace(path, buffer_bytes(&text), SYNCED, err);
    buffer_free(&text);
    return ok;
}

/* The defaults are only in the file, so that the environment can replace them. */
static bool write_node(struct dev_plan *plan, const struct dev_node *node, struct err *err) {
    int replicas = MIN(plan->count, 3), min_in_sync = plan->count >= 3 ? 2 : 1;
    const char *defaults = arena_printf(&plan->arena,
                                        "# 'klamm dev' writes this file anew at each start.\n"
                                        "offsets.topic.replication.factor=%d\n"
                                        "share.coordinator.state.topic.replication.factor=%d\n"
                                        "share.coordinator.state.topic.min.isr=%d\n"
                                        "transaction.state.log.replication.factor=%d\n"
                                        "transaction.state.log.min.isr=%d\n"
                                        "group.initial.rebalance.delay.ms=0\n"
                                        "group.streams.initial.rebalance.delay.ms=0\n"
                                        "replica.placer.class.name=BalancedReplicaPlacer\n",
                                        replicas, replicas, min_in_sync, replicas, min_in_sync);
    /* The ports that `auto` tries could be among those that --port gives to other nodes. */
    defaults = arena_printf(&plan->arena, "%shttp.listener=%s\n", defaults,
                            plan->nodes[0].port == DEV_DEFAULT_PORT ? "auto" : HOST ":0");
    if (plan->is_tiered) /* With short pauses, so that it can be watched at work. */
        defaults = arena_printf(&plan->arena,
                                "%srlmm.config.remote.log.metadata.topic.replication.factor=%d\n"
                                "rlmm.config.remote.log.metadata.topic.min.isr=%d\n"
                                "remote.log.manager.task.interval.ms=1000\n"
                                "log.retention.check.interval.ms=1000\n"
                                "log.initial.task.delay.ms=1000\n",
                                defaults, replicas, min_in_sync);
    return folder_create(node->folder, err) &&
           write_properties(node->properties_file, defaults, &node->settings, err);
}

/* So that a mistake is reported once, and before the layout is fixed. */
static bool check_settings(const struct dev_plan *plan, struct err *err) {
    logger_set_level(LOGGER_ERROR); /* The nodes will warn for themselves. */
    struct broker_config *config =
        settings_load_broker(plan->nodes[0].properties_file, &plan->nodes[0].settings, err);
    if (!config)
        return false;
    char *etcd = child_find_program(config->metadata_etcd_program);
    bool ok =
        etcd || plan->voter_count == 1 || config->metadata_etcd_endpoints.count > 0 ||
        fail(
            err, INVALID_CONFIG,
            "a cluster of three or more keeps its metadata in etcd, but there is no program '%s'. "
            "On Debian or Ubuntu, run `apt-get install etcd-server`; elsewhere, take 3.4 or later "
            "from https://github.com/etcd-io/etcd/releases. With --brokers 1 or 2 it is not needed",
            config->metadata_etcd_program);
    free(etcd);
    shared_unref(config);
    return ok;
}

static bool write_layout(struct dev_plan *plan, struct err *err) {
    word_array lines = {0};
    ADD_SETTING(&lines, "brokers=%d", plan->count);
    if (plan->racks)
        ADD_SETTING(&lines, "racks=%s", plan->racks);
    if (plan->is_tiered)
        ADD_SETTING(&lines, "tiered=true");
    for (const struct dev_node *node = plan->nodes; node < plan->nodes + plan->count; node++) {
        ADD_SETTING(&lines, "%d.port=%d", node->id, node->port);
        if (node->is_voter)
            ADD_SETTING(&lines, "%d.controller.port=%d", node->id, node->controller_port);
        if (node->etcd_port > 0)
            ADD_SETTING(&lines, "%d.etcd.port=%d", node->id, node->etcd_port);
    }
    bool ok = write_properties(layout_path(plan), "version=0\n", &lines, err);
    ARRAY_FREE(&lines);
    return ok;
}

bool dev_plan_make(struct dev_plan *plan, const struct dev_options *options, struct err *err) {
    struct properties layout = {0};
    bool ok = open_folder(plan, options->data, err) && read_layout(plan, &layout, err) &&
              choose_nodes(plan, options, &layout, err) &&
              choose_ports(plan, options, &layout, err);
    properties_free(&layout);
    if (ok && plan->is_tiered)
        ok = folder_create(arena_printf(&plan->arena, "%s/tier", plan->folder), err);
    for (int i = 0; ok && i < plan->count; i++) {
        gather_settings(plan, &plan->nodes[i], &options->overrides);
        ok = write_node(plan, &plan->nodes[i], err);
    }
    return ok && check_settings(plan, err) && write_layout(plan, err);
}

void dev_plan_close(struct dev_plan *plan) {
    enum { MAX_ATTEMPTS = 10, PAUSE_MS = 50 }; /* The etcd of a node that was killed may linger. */
    struct err err;
    for (int attempt = 1; plan->is_temporary && !folder_remove(plan->folder, &err); attempt++) {
        if (attempt == MAX_ATTEMPTS) {
            command_note("%s", err.message);
            break;
        }
        poll(NULL, 0, PAUSE_MS);
    }
    for (size_t i = 0; i < plan->held_fds.count; i++)
        file_close(plan->held_fds.items[i]);
    for (int i = 0; plan->nodes && i < plan->count; i++)
        ARRAY_FREE(&plan->nodes[i].settings);
    ARRAY_FREE(&plan->held_fds);
    arena_free(&plan->arena);
}
