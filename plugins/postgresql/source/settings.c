#include "settings.h"

#include "../connection.h"

#include <ctype.h>

#define TIMESTAMP_MAPPING "timestamp.columns.mapping"
#define INCREMENTING_MAPPING "incrementing.column.mapping"

const klamm_key pg_source_keys[] = {
    PG_COMMON_KEYS,
    {"table.whitelist", KLAMM_KEY_LIST, "", "The tables to read, as TABLE or SCHEMA.TABLE."},
    {"table.blacklist", KLAMM_KEY_LIST, "", "The tables to leave out, as TABLE or SCHEMA.TABLE."},
    {"table.include.list", KLAMM_KEY_LIST, "", "Patterns for the SCHEMA.TABLE of those to read.",
     KLAMM_KEY_PATTERN},
    {"table.exclude.list", KLAMM_KEY_LIST, "", "Patterns for those to leave out.",
     KLAMM_KEY_PATTERN},
    {"schema.pattern", KLAMM_KEY_STRING, NULL, "The schemas to look in, as a pattern for LIKE."},
    {"catalog.pattern", KLAMM_KEY_STRING, NULL, "The database is the one in connection.url.",
     KLAMM_KEY_REFUSED},
    {"table.poll.interval.ms", KLAMM_KEY_LONG, "60000",
     "How often to look for tables that have come or gone.", .min = 1, .max = INT32_MAX},
    KLAMM_TASK_GROUPING_KEY("contiguous"),
    {"query", KLAMM_KEY_STRING, "", "A SELECT to read, in place of tables."},
    {"query.masked", KLAMM_KEY_PASSWORD, "", "The same, for one that is secret."},
    {"query.suffix", KLAMM_KEY_STRING, "",
     "A LIMIT could lose rows that share a timestamp, and is not needed to bound memory.",
     KLAMM_KEY_REFUSED},
    {"query.retry.attempts", KLAMM_KEY_INT, "-1",
     "How often in a row to retry after trouble that may pass; -1 is for ever.", .min = -1,
     .max = INT32_MAX},
    {"topic.prefix", KLAMM_KEY_STRING, "", "Goes before a table's name; or is a query's topic."},
    {"mode", KLAMM_KEY_STRING, NULL, "How new rows are told from those already read.",
     KLAMM_KEY_REQUIRED, "bulk,incrementing,timestamp,timestamp+incrementing"},
    {"incrementing.column.name", KLAMM_KEY_STRING, "",
     "An integer column that rises; by default the table's serial or identity column."},
    {INCREMENTING_MAPPING, KLAMM_KEY_LIST, "", "The same by table, as PATTERN:COLUMN."},
    {"timestamp.column.name", KLAMM_KEY_LIST, "",
     "Columns that say when a row was written; the first that is not null counts."},
    {TIMESTAMP_MAPPING, KLAMM_KEY_LIST, "", "The same by table, as PATTERN:[COLUMN|COLUMN]."},
    {"timestamp.initial", KLAMM_KEY_LONG, NULL,
     "Where a table with no offset starts, in milliseconds since 1970; -1 is now."},
    {"timestamp.delay.interval.ms", KLAMM_KEY_LONG, "0",
     "How old a timestamp must be for its row to be read. Set it above the longest transaction.",
     .max = INT64_C(100) * 366 * 86400000},
    {"validate.non.null", KLAMM_KEY_BOOLEAN, "true",
     "Whether to refuse a table whose ordering columns may be null; such rows are never read."},
    {"poll.interval.ms", KLAMM_KEY_INT, "5000", "The rest between passes over a table.",
     .max = INT32_MAX},
    {"batch.max.rows", KLAMM_KEY_INT, "1000", "The most rows that are emitted between offsets.",
     .min = 1, .max = INT32_MAX},
    {"transaction.isolation.mode", KLAMM_KEY_STRING, "DEFAULT", "The isolation level of a pass.", 0,
     "DEFAULT,READ_UNCOMMITTED,READ_COMMITTED,REPEATABLE_READ,SERIALIZABLE"},
    {"numeric.mapping", KLAMM_KEY_STRING, "none", "What a numeric column becomes.", 0,
     "none,precision_only,best_fit,best_fit_eager_double,string"},
    {"numeric.precision.mapping", KLAMM_KEY_BOOLEAN, "false",
     "Use numeric.mapping=precision_only instead.", KLAMM_KEY_REFUSED},
    {"timestamp.granularity", KLAMM_KEY_STRING, "connect_logical",
     "What a timestamp column becomes. Connect's own type holds only milliseconds.", 0,
     "connect_logical,micros_long,micros_string,micros_iso_datetime_string,nanos_long,nanos_string,"
     "nanos_iso_datetime_string"},
    {"tables", KLAMM_KEY_LIST, "", "A task's share of the tables, which the connector sets."},
};
_Static_assert(PG_COUNT_OF(pg_source_keys) == PG_SOURCE_KEY_COUNT, "count the keys again");

static bool is_set(const klamm_config *config, const char *key) {
    return !pg_is_blank(klamm_config_text(config, key));
}

struct pg_source_settings pg_source_settings_of(const klamm_config *config, klamm_arena *arena) {
    const char *mode = klamm_config_text(config, "mode");
    const char *query =
        klamm_config_text(config, is_set(config, "query") ? "query" : "query.masked");
    size_t size = strlen(query);
    while (size > 0 && (query[size - 1] == ';' || isspace((unsigned char)query[size - 1])))
        size--;
    const char *level = klamm_config_text(config, "transaction.isolation.mode");
    char *begin = pg_equal(level, "DEFAULT")
                      ? klamm_printf(arena, "BEGIN READ ONLY")
                      : klamm_printf(arena, "BEGIN READ ONLY, ISOLATION LEVEL %s", level);
    char *underscore = strchr(begin, '_');
    if (underscore)
        *underscore = ' ';
    return (struct pg_source_settings){
        .query = *query ? pg_copy(arena, query, size) : NULL,
        .topic_prefix = klamm_config_text(config, "topic.prefix"),
        .begin = begin,
        .uses_timestamp = strstr(mode, "timestamp") != NULL,
        .uses_incrementing = strstr(mode, "incrementing") != NULL,
        .validates_non_null = klamm_config_boolean(config, "validate.non.null"),
        .delay_ms = klamm_config_integer(config, "timestamp.delay.interval.ms"),
        .mapping = {klamm_config_text(config, "numeric.mapping"),
                    klamm_config_text(config, "timestamp.granularity")},
    };
}

/* Gives what follows the one PATTERN: that matches the table. A null table only checks them. */
static klamm_error *look_up(const klamm_config *config, const char *key, const char *table,
                            klamm_arena *arena, const char **columns) {
    struct pg_list entries = pg_list_of(config, key, arena);
    size_t match_count = 0;
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i], *colon = strrchr(entry, ':');
        if (!colon || !colon[1 + strspn(colon + 1, " [|]")])
            return klamm_fail("expected PATTERN:COLUMN, but found \"%s\"", entry);
        const char *expression = pg_copy(arena, entry, (size_t)(colon - entry));
        klamm_pattern *pattern;
        klamm_error *error = klamm_pattern_new(&expression, 1, &pattern);
        if (error)
            return error;
        if (table && klamm_pattern_matches(pattern, table)) {
            *columns = colon + 1 + strspn(colon + 1, " ");
            match_count++;
        }
        klamm_pattern_free(pattern);
    }
    if (table && entries.count > 0 && match_count != 1)
        return klamm_fail("%zu entries of %s match it, and exactly one must", match_count, key);
    return NULL;
}

/* Reads [A|B]. */
static struct pg_list split_columns(const char *text, klamm_arena *arena) {
    const char **names = klamm_allocate(arena, strlen(text), sizeof(*names));
    size_t count = 0;
    while (*(text += strspn(text, " [|]"))) {
        size_t size = strcspn(text, "|]");
        while (text[size - 1] == ' ')
            size--;
        names[count++] = pg_copy(arena, text, size);
        text += size;
    }
    return (struct pg_list){names, count};
}

klamm_error *pg_order_columns_of(const klamm_config *config, const char *table, klamm_arena *arena,
                                 struct pg_order_columns *columns) {
    const char *mode = klamm_config_text(config, "mode");
    const char *timestamps = NULL;
    const char *incrementing = klamm_config_text(config, "incrementing.column.name");
    klamm_error *error = NULL;
    if (strstr(mode, "timestamp"))
        error = look_up(config, TIMESTAMP_MAPPING, table, arena, &timestamps);
    if (strstr(mode, "incrementing") && !error)
        error = look_up(config, INCREMENTING_MAPPING, table, arena, &incrementing);
    *columns =
        (struct pg_order_columns){timestamps ? split_columns(timestamps, arena)
                                             : pg_list_of(config, "timestamp.column.name", arena),
                                  pg_is_blank(incrementing) ? NULL : incrementing};
    return error;
}

static void check_conflicts(klamm_config *config, bool has_query) {
    static const char *const conflicts[][2] = {
        {"query", "query.masked"},
        {"table.whitelist", "table.blacklist"},
        {"table.whitelist", "table.include.list"},
        {"timestamp.column.name", TIMESTAMP_MAPPING},
        {"incrementing.column.name", INCREMENTING_MAPPING},
    };
    static const char *const for_tables[] = {"table.whitelist",    "table.blacklist",
                                             "table.include.list", "table.exclude.list",
                                             TIMESTAMP_MAPPING,    INCREMENTING_MAPPING};
    for (size_t i = 0; i < PG_COUNT_OF(conflicts); i++) {
        if (is_set(config, conflicts[i][0]) && is_set(config, conflicts[i][1]))
            klamm_config_reject(config, conflicts[i][1], "set %s or %s, but not both",
                                conflicts[i][0], conflicts[i][1]);
    }
    for (size_t i = 0; i < PG_COUNT_OF(for_tables) && has_query; i++) {
        if (is_set(config, for_tables[i]))
            klamm_config_reject(config, for_tables[i], "set query or %s, but not both",
                                for_tables[i]);
    }
}

static void check_names(klamm_config *config, const char *key, klamm_arena *arena) {
    struct pg_list names = pg_list_of(config, key, arena);
    for (size_t i = 0; i < names.count; i++) {
        struct pg_name name;
        if (!pg_name_parse(names.items[i], arena, &name))
            klamm_config_reject(config, key, "expected TABLE or SCHEMA.TABLE in %s, but found %s",
                                key, names.items[i]);
    }
}

static void check_mapping(klamm_config *config, const char *key, klamm_arena *arena) {
    const char *columns;
    klamm_error *error = look_up(config, key, NULL, arena, &columns);
    if (error)
        klamm_config_reject(config, key, "%s: %s", key, klamm_error_message(error));
    klamm_error_free(error);
}

void pg_source_check(klamm_config *config) {
    klamm_arena *arena = klamm_arena_new();
    struct pg_source_settings settings = pg_source_settings_of(config, arena);
    pg_check_common_keys(config);
    check_conflicts(config, settings.query != NULL);
    check_names(config, "table.whitelist", arena);
    check_names(config, "table.blacklist", arena);
    check_mapping(config, TIMESTAMP_MAPPING, arena);
    check_mapping(config, INCREMENTING_MAPPING, arena);
    if (settings.uses_timestamp && pg_list_of(config, "timestamp.column.name", arena).count == 0 &&
        pg_list_of(config, TIMESTAMP_MAPPING, arena).count == 0)
        klamm_config_reject(config, "timestamp.column.name",
                            "this mode needs timestamp.column.name");
    if (settings.query && settings.uses_incrementing && !is_set(config, "incrementing.column.name"))
        klamm_config_reject(config, "incrementing.column.name",
                            "a query in this mode needs incrementing.column.name");
    if (is_set(config, "tables") && !is_set(config, "task.class"))
        klamm_config_reject(config, "tables",
                            "tables is a task's; choose them with table.whitelist");
    if (settings.query && !*settings.topic_prefix)
        klamm_config_reject(config, "topic.prefix", "a query needs topic.prefix, as its topic");
    if (!pg_equal(pg_topic_of("", settings.topic_prefix, arena), settings.topic_prefix))
        klamm_config_reject(config, "topic.prefix",
                            "topic.prefix may hold only ASCII letters, digits, '.', '_' and '-'");
    klamm_arena_free(arena);
}

static bool is_fixed_zone(const char *zone) {
    return strncmp(zone, "UTC", 3) == 0 || strncmp(zone, "GMT", 3) == 0 ||
           strncmp(zone, "Etc/", 4) == 0;
}

klamm_error *pg_source_check_exactly_once(const klamm_config *config) {
    const char *mode = klamm_config_text(config, "mode");
    if (strcmp(mode, "bulk") == 0)
        return klamm_fail("mode=bulk keeps no offsets, and reads every row again and again.");
    if (strstr(mode, "timestamp") && !is_fixed_zone(klamm_config_text(config, "db.timezone")))
        return klamm_fail("An offset cannot tell an hour that clocks skip from the next; set "
                          "db.timezone to UTC, or to a fixed offset such as GMT+2.");
    return NULL;
}
