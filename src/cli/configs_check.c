/* klamm configs check: takes a file through the steps of start-up that need no data and no port.
 * Those alone decide the exit status. The table only explains it, and shows no value. */
#include "base/logger.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/settings_files.h"
#include "connect/worker.h"
#include "server/node_check.h"

#include <stdio.h>

static const char *const fate_names[KEY_FATES] = {"honoured", "ignored", "unknown", "refused"};

struct row {
    const struct property *entry;
    struct key_verdict verdict;
};

struct check {
    bool is_worker, would_start;
    struct err refusal;
    struct properties settings;
    ARRAY(struct row) rows;
    struct arena arena;
};

/* A broker's file has none of these, and a worker's needs the first two. */
static bool is_for_a_worker(const struct properties *file) {
    static const char *const own[] = {"key.converter", "value.converter", "bootstrap.servers"};
    static const char *const brokers[] = {"process.roles", "node.id", "broker.id", "log.dirs"};
    bool has_own = false;
    for (size_t i = 0; i < COUNT_OF(own); i++)
        has_own |= properties_find(file, own[i]) != NULL;
    for (size_t i = 0; i < COUNT_OF(brokers); i++)
        has_own &= !properties_find(file, brokers[i]);
    return has_own;
}

static void check_node(struct check *check, const struct config_sources *sources) {
    struct properties idle_keys = {0};
    struct broker_config *config = broker_config_load(sources, &check->refusal);
    check->would_start = config && node_check(config, &idle_keys, &check->refusal);
    for (size_t i = 0; i < check->settings.entries.count; i++) {
        const struct property *entry = &check->settings.entries.items[i];
        const char *reason = arena_text(&check->arena, properties_get(&idle_keys, entry->key));
        struct key_verdict verdict =
            reason ? (struct key_verdict){KEY_IGNORED, reason}
                   : broker_judge_key(config, &check->settings, entry, &check->arena);
        ARRAY_PUSH(&check->rows, (struct row){entry, verdict});
    }
    properties_free(&idle_keys);
    shared_unref(config);
}

static void check_worker(struct check *check, const struct config_sources *sources) {
    struct worker_config *config = worker_config_load(sources, &check->refusal);
    check->would_start = config && worker_check(config, &check->refusal);
    worker_config_free(config);
    for (size_t i = 0; i < check->settings.entries.count; i++) {
        const struct property *entry = &check->settings.entries.items[i];
        ARRAY_PUSH(&check->rows, (struct row){entry, worker_judge_key(entry, &check->arena)});
    }
}

/* What a message says after the entry's "ORIGIN: ", or NULL. All overrides have one origin. */
static const char *part_about(const char *message, const struct property *entry,
                              struct arena *arena) {
    const char *start = arena_printf(arena, "%s: ", entry->origin), *found = strstr(message, start);
    if (!found)
        return NULL;
    const char *part = found + strlen(start);
    bool names_key =
        strcspn(part, " :") == strlen(entry->key) && text_starts_with(part, entry->key);
    return names_key || !text_equal(entry->origin, "--override") ? part : NULL;
}

/* A value that is good by itself may not fit the others. */
static void settle_refusals(struct check *check) {
    for (struct row *row = check->rows.items; row < check->rows.items + check->rows.count; row++) {
        bool is_refused = row->verdict.fate == KEY_REFUSED;
        const char *part = part_about(is_refused ? row->verdict.reason : check->refusal.message,
                                      row->entry, &check->arena);
        if (part)
            row->verdict = (struct key_verdict){KEY_REFUSED, part};
    }
}

static bool run_check(struct check *check, const char *path, const char *kind,
                      const word_array *overrides, struct err *err) {
    struct buffer contents = {0};
    struct properties file = {0};
    struct config_sources sources;
    struct err ignored; /* Start-up's own steps meet the same. */
    bool ok = settings_read_sources(path, overrides, &contents, &sources, err);
    bool is_parsed = ok && properties_parse(&file, path, buffer_bytes(&contents), &ignored);
    if (is_parsed && !kind && properties_find(&file, "connector.class"))
        ok = fail(err, INVALID_CONFIG,
                  "%s is a connector's file; expected a node's or a Connect worker's. A worker "
                  "checks a connector at PUT /connector-plugins/CLASS/config/validate",
                  path);
    if (ok) {
        check->is_worker = kind ? text_equal(kind, "worker") : is_for_a_worker(&file);
        if (check->is_worker)
            settings_fit_to_worker(&sources);
        sources.is_quiet = true;
        if (!config_sources_gather(&sources, &check->settings, &ignored))
            properties_free(&check->settings);
        (check->is_worker ? check_worker : check_node)(check, &sources);
    }
    if (ok && !check->would_start && check->rows.count > 0)
        settle_refusals(check);
    properties_free(&file);
    buffer_free(&contents);
    return ok;
}

/* What needs attention comes last, where a terminal leaves it in sight. */
static int compare_rows(const void *first, const void *second) {
    const struct row *a = first, *b = second;
    return a->verdict.fate != b->verdict.fate ? COMPARE(a->verdict.fate, b->verdict.fate)
                                              : strcmp(a->entry->key, b->entry->key);
}

static void print_json(const struct check *check) {
    json_t *keys = json_array();
    for (size_t i = 0; i < check->rows.count; i++) {
        const struct row *row = &check->rows.items[i];
        json_array_append_new(
            keys,
            json_pack("{so ss so so}", "key",
                      json_of_text(row->verdict.hides_key ? NULL : row->entry->key), "status",
                      fate_names[row->verdict.fate], "source", json_of_text(row->entry->origin),
                      "reason", json_of_text(row->verdict.reason)));
    }
    output_json_print_take(
        json_pack("{ss sb so so}", "kind", check->is_worker ? "worker" : "node", "would_start",
                  check->would_start, "error",
                  json_of_text(check->would_start ? NULL : check->refusal.message), "keys", keys));
}

static void print_table(const struct check *check) {
    size_t counts[KEY_FATES] = {0};
    struct text_table table =
        text_table_with((const char *[]){"KEY", "STATUS", "SOURCE", "REASON", NULL});
    for (size_t i = 0; i < check->rows.count; i++) {
        const struct row *row = &check->rows.items[i];
        counts[row->verdict.fate]++;
        text_table_add(&table, "%s", row->verdict.hides_key ? "(not a key)" : row->entry->key);
        text_table_add(&table, "%s", fate_names[row->verdict.fate]);
        text_table_add(&table, "%s", row->entry->origin);
        text_table_add(&table, "%s", row->verdict.reason ? row->verdict.reason : "-");
    }
    text_table_print_and_free(&table);
    printf("\n%s would %s: %zu honoured, %zu ignored, %zu unknown, %zu refused.\n",
           check->is_worker ? "A Connect worker" : "A node",
           check->would_start ? "start" : "not start", counts[KEY_HONOURED], counts[KEY_IGNORED],
           counts[KEY_UNKNOWN], counts[KEY_REFUSED]);
}

int command_configs_check(int argc, char **argv) {
    word_array overrides = {0};
    const char *kind = NULL;
    bool wants_json = false;
    const struct command_option options[] = {
        {"as", 0, "node|worker", "Whose file it is, if its keys do not tell.", .text = &kind},
        {"override", 0, "KEY=VALUE", "Set a key, as at start-up.", .texts = &overrides},
        {"json", 0, NULL, "Print JSON.", .flag = &wants_json},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm configs check",
        "FILE",
        1,
        1,
        "Says which keys of a node's or a Connect worker's FILE are honoured, ignored or\n"
        "refused, and fails if start-up would. It touches no data folder and no port.",
        options};
    command_parse(&syntax, argc, argv);
    if (kind && !text_equal(kind, "node") && !text_equal(kind, "worker"))
        command_usage_error(syntax.path, "--as is '%s'; expected node or worker", kind);

    struct check check = {0};
    struct err err;
    logger_set_level(LOGGER_WARN);
    bool ok = run_check(&check, argv[0], kind, &overrides, &err);
    ARRAY_SORT(&check.rows, compare_rows);
    if (ok && wants_json)
        print_json(&check);
    else if (ok && (check.would_start || check.rows.count > 0))
        print_table(&check);
    fflush(stdout);
    ARRAY_FREE(&overrides);
    ARRAY_FREE(&check.rows);
    properties_free(&check.settings);
    arena_free(&check.arena);
    if (!ok)
        return command_fail(&err);
    return check.would_start ? EXIT_SUCCESS : command_fail(&check.refusal);
}
