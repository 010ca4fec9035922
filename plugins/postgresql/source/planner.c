#include "planner.h"

#include "../connection.h"
#include "settings.h"

#include <stdlib.h>

/* The names of a list such as table.whitelist. */
struct names {
    struct pg_list given;
    struct pg_name *parsed;
    bool *was_found;
};

struct table {
    const char *label, *topic, *oid;
};

struct tables {
    klamm_arena *arena;
    struct table *items; /* By schema and name. */
    size_t count;
};

struct planner {
    klamm_context *context;
    const klamm_config *config;
    klamm_arena *arena;
    struct pg_connection connection;
    bool has_query;
    struct names whitelist, blacklist;
    klamm_pattern *include, *exclude; /* `include` is NULL if there is no such list. */
    const char *kinds;
    struct tables tables; /* As last seen. Its arena is NULL before that. */
};

static struct names names_of(const klamm_config *config, const char *key, klamm_arena *arena) {
    struct names names = {pg_list_of(config, key, arena)};
    names.parsed = klamm_allocate(arena, names.given.count, sizeof(*names.parsed));
    names.was_found = klamm_allocate(arena, names.given.count, sizeof(*names.was_found));
    for (size_t i = 0; i < names.given.count; i++)
        pg_name_parse(names.given.items[i], arena, &names.parsed[i]);
    return names;
}

/* `parts` are the table's database, schema and name. */
static bool names_match(struct names *names, const char *const parts[3], const char *label) {
    bool has_match = false;
    for (size_t i = 0; i < names->given.count; i++) {
        const struct pg_name *name = &names->parsed[i];
        bool is_same = true;
        for (size_t j = 0; j < name->count; j++)
            is_same = is_same && pg_equal(name->parts[j], parts[3 - name->count + j]);
        if (is_same || pg_equal(names->given.items[i], label))
            has_match = names->was_found[i] = true;
    }
    return has_match;
}

static bool is_chosen(struct planner *planner, const char *const parts[3], const char *label,
                      bool is_partition, klamm_arena *arena) {
    if (planner->whitelist.given.count > 0) {
        if (!names_match(&planner->whitelist, parts, label))
            return false;
    } else if (is_partition && strchr(planner->kinds, 'p')) {
        return false; /* Its parent has its rows. */
    }
    const char *name = klamm_printf(arena, "%s.%s", parts[1], parts[2]);
    return (!planner->include || klamm_pattern_matches(planner->include, name)) &&
           !klamm_pattern_matches(planner->exclude, name) &&
           !names_match(&planner->blacklist, parts, label);
}

static klamm_error *find_tables(struct planner *planner, struct tables *tables) {
    static const char sql[] =
        "SELECT current_database(), nspname, relname, relispartition, c.oid"
        " FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace"
        " WHERE strpos($1, relkind::text) > 0 AND nspname LIKE $2"
        " AND nspname !~ '^pg_' AND nspname <> 'information_schema' ORDER BY nspname, relname";
    const char *pattern = klamm_config_text(planner->config, "schema.pattern");
    const char *prefix = klamm_config_text(planner->config, "topic.prefix");
    const char *parameters[] = {planner->kinds, pg_is_blank(pattern) ? "%" : pattern};
    const struct libpq *pq = planner->connection.pq;
    PGresult *result;
    klamm_error *error = pg_connect(&planner->connection);
    if (error ||
        (error = pg_run(&planner->connection, (struct pg_query){sql, parameters, 2}, &result)))
        return error;
    memset(planner->whitelist.was_found, 0, planner->whitelist.given.count * sizeof(bool));
    tables->items =
        klamm_allocate(tables->arena, (size_t)pq->ntuples(result), sizeof(struct table));
    for (int row = 0; row < pq->ntuples(result); row++) {
        const char *parts[] = {pq->getvalue(result, row, 0), pq->getvalue(result, row, 1),
                               pq->getvalue(result, row, 2)};
        const char *label = pg_label_of(parts[1], parts[2], tables->arena);
        if (is_chosen(planner, parts, label, *pq->getvalue(result, row, 3) == 't', tables->arena))
            tables->items[tables->count++] =
                (struct table){label, pg_topic_of(prefix, parts[2], tables->arena),
                               klamm_printf(tables->arena, "%s", pq->getvalue(result, row, 4))};
    }
    pq->clear(result);
    return NULL;
}

static bool are_the_same(const struct tables *a, const struct tables *b) {
    bool is_same = a->arena && b->arena && a->count == b->count;
    for (size_t i = 0; is_same && i < a->count; i++)
        is_same = pg_equal(a->items[i].label, b->items[i].label);
    return is_same;
}

static void report_missing(const struct planner *planner) {
    for (size_t i = 0; i < planner->whitelist.given.count; i++) {
        if (!planner->whitelist.was_found[i])
            klamm_log(planner->context, KLAMM_WARN,
                      "table.whitelist names %s, but no such table is there yet",
                      planner->whitelist.given.items[i]);
    }
    if (planner->tables.count == 0)
        klamm_log(planner->context, KLAMM_WARN, "no table is chosen, so no task runs yet");
}

static klamm_error *refresh(struct planner *planner, bool *has_changed) {
    struct tables found = {klamm_arena_new()};
    klamm_error *error = find_tables(planner, &found);
    if (error) {
        pg_disconnect(&planner->connection);
        klamm_arena_free(found.arena);
        return error;
    }
    *has_changed = !are_the_same(&planner->tables, &found);
    klamm_arena_free(planner->tables.arena);
    planner->tables = found;
    if (*has_changed)
        report_missing(planner);
    return NULL;
}

static int compare_topics(const void *a, const void *b) {
    const struct table *first = a, *second = b;
    int order = strcmp(first->topic, second->topic);
    return order ? order : strcmp(first->label, second->label);
}

static klamm_error *check_topics(const struct tables *tables) {
    struct table *sorted = klamm_allocate(tables->arena, tables->count, sizeof(*sorted));
    memcpy(sorted, tables->items, tables->count * sizeof(*sorted));
    qsort(sorted, tables->count, sizeof(*sorted), compare_topics);
    for (size_t i = 1; i < tables->count; i++) {
        if (pg_equal(sorted[i - 1].topic, sorted[i].topic))
            return klamm_fail("the tables %s and %s would share the topic %s; leave one out, and "
                              "give it a connector with another topic.prefix",
                              sorted[i - 1].label, sorted[i].label, sorted[i].topic);
    }
    return NULL;
}

/* Its three leading bits, so that a connector which restarts most likely makes the same plan. */
static uint64_t coarse(uint64_t size_bytes) {
    int shift = 0;
    while (size_bytes >> shift > 7)
        shift++;
    return size_bytes >> shift << shift;
}

static klamm_error *weigh(struct planner *planner, uint64_t *weights) {
    static const char sql[] =
        "SELECT coalesce((SELECT sum(pg_table_size(relid)) FROM pg_partition_tree(o)),"
        " pg_table_size(o), 0) FROM unnest($1::oid[]) WITH ORDINALITY AS t(o, n) ORDER BY n";
    struct pg_text oids = {planner->tables.arena};
    pg_text_add_char(&oids, '{');
    for (size_t i = 0; i < planner->tables.count; i++)
        pg_text_printf(&oids, "%s%s", i > 0 ? "," : "", planner->tables.items[i].oid);
    pg_text_add_char(&oids, '}');
    const char *parameter = oids.data;
    PGresult *result;
    klamm_error *error = pg_connect(&planner->connection);
    if (error ||
        (error = pg_run(&planner->connection, (struct pg_query){sql, &parameter, 1}, &result))) {
        pg_disconnect(&planner->connection);
        return error;
    }
    for (size_t i = 0; i < planner->tables.count; i++)
        weights[i] =
            coarse(strtoull(planner->connection.pq->getvalue(result, (int)i, 0), NULL, 10));
    planner->connection.pq->clear(result);
    return NULL;
}

static klamm_error *planner_init(struct planner *planner) {
    const klamm_config *config = planner->config;
    klamm_arena *arena = planner->arena = klamm_arena_new();
    planner->has_query = pg_source_settings_of(config, arena).query != NULL;
    planner->whitelist = names_of(config, "table.whitelist", arena);
    planner->blacklist = names_of(config, "table.blacklist", arena);
    planner->kinds = pg_table_kinds(pg_list_of(config, "table.types", arena), arena);
    struct pg_list include = pg_list_of(config, "table.include.list", arena);
    struct pg_list exclude = pg_list_of(config, "table.exclude.list", arena);
    klamm_error *error = klamm_pattern_new(exclude.items, exclude.count, &planner->exclude);
    if (!error && include.count > 0)
        error = klamm_pattern_new(include.items, include.count, &planner->include);
    return error ? error
                 : pg_connection_init(&planner->connection, planner->context, config, arena);
}

klamm_error *pg_planner_start(klamm_context *context, const klamm_config *config, void **state) {
    struct planner *planner = *state = calloc(1, sizeof(*planner));
    if (!planner)
        return klamm_fail("out of memory");
    *planner = (struct planner){context, config};
    klamm_error *error = planner_init(planner);
    if (error || planner->has_query)
        return error;
    bool has_changed;
    error = refresh(planner, &has_changed);
    klamm_context_rest(context, klamm_config_integer(config, "table.poll.interval.ms"));
    return error;
}

klamm_error *pg_planner_plan(void *state, int32_t max_tasks) {
    (void)max_tasks;
    struct planner *planner = state;
    if (planner->has_query) {
        klamm_plan_task(planner->context, NULL, 0);
        return NULL;
    }
    const struct tables *tables = &planner->tables;
    const char **labels = klamm_allocate(tables->arena, tables->count, sizeof(*labels));
    for (size_t i = 0; i < tables->count; i++)
        labels[i] = tables->items[i].label;
    uint64_t *weights = NULL;
    klamm_error *error = check_topics(tables);
    if (!error && pg_equal(klamm_config_text(planner->config, "task.grouping"), "weighted")) {
        weights = klamm_allocate(tables->arena, tables->count, sizeof(*weights));
        error = weigh(planner, weights);
    }
    return error ? error
                 : klamm_plan_grouped(planner->context, "tables", labels, weights, tables->count);
}

/* Growth is no reason for a new plan, which would restart every task. */
klamm_error *pg_planner_tend(void *state) {
    struct planner *planner = state;
    if (planner->has_query)
        return NULL;
    bool has_changed = false;
    klamm_error *error = refresh(planner, &has_changed);
    if (has_changed)
        klamm_context_replan(planner->context);
    klamm_context_rest(planner->context,
                       klamm_config_integer(planner->config, "table.poll.interval.ms"));
    return error;
}

void pg_planner_stop(void *state) {
    struct planner *planner = state;
    pg_disconnect(&planner->connection);
    klamm_pattern_free(planner->include);
    klamm_pattern_free(planner->exclude);
    klamm_arena_free(planner->tables.arena);
    klamm_arena_free(planner->arena);
    free(planner);
}
