/* Plug-ins for Connect: sources, sinks, converters, transforms and predicates, and the grouping of
 * a connector's work into tasks. docs/connect-plugins.md tells how to write one.
 *
 * A plug-in is a shared library that defines klamm_connect_entry(). It links to nothing of Klamm's:
 * the worker lends it every function here and in <klamm/data.h>, <klamm/clients.h> and
 * <klamm/admin.h>. One that was built against these headers loads in every later release.
 *
 * A callback returns NULL, or an error that the worker frees. What it is given lasts until it
 * returns, but for a context and a config, which last until `stop` or `close` does. Each state is
 * used by one thread, though many states of a class may be in use at once. After a failed `start`
 * or `open` that has set `*state`, and after any later failure, `stop` or `close` is still called.
 */
#ifndef KLAMM_CONNECTOR_H
#define KLAMM_CONNECTOR_H

#include <klamm/data.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KLAMM_CONNECT_ABI_VERSION 1

/* Grouping. These four are in libklamm too.
 *
 * Each copies `count` elements of `element_size` bytes into exactly `group_count` groups, some of
 * which may be empty. A group keeps its elements in their first order. Fewer than 1 group, or more
 * than KLAMM_MAX_GROUPS, is an error. */

#define KLAMM_MAX_GROUPS 1000000

/* This struct will never grow. */
typedef struct klamm_element_group {
    void *elements;
    size_t count;
} klamm_element_group;

/* Runs of neighbours, the longer ones first: a to e in 3 groups is {a,b} {c,d} {e}. */
KLAMM_API klamm_error *klamm_elements_group_contiguous(const void *elements, size_t count,
                                                       size_t element_size, int64_t group_count,
                                                       klamm_element_group **groups);
/* Dealt out in turn: a to e in 3 groups is {a,d} {b,e} {c}. */
KLAMM_API klamm_error *klamm_elements_group_round_robin(const void *elements, size_t count,
                                                        size_t element_size, int64_t group_count,
                                                        klamm_element_group **groups);
/* Heaviest first, each to the lightest group; of equally light ones, the one with the fewest
 * elements and then the first. There is a weight for each element. */
KLAMM_API klamm_error *klamm_elements_group_weighted(const void *elements, size_t count,
                                                     size_t element_size, const uint64_t *weights,
                                                     int64_t group_count,
                                                     klamm_element_group **groups);
/* Frees the whole array, with its elements. Takes NULL. */
KLAMM_API void klamm_element_groups_free(klamm_element_group *groups);

/* Errors */

KLAMM_HOST_API KLAMM_PRINTF(1) klamm_error *klamm_fail(const char *format, ...);
/* For trouble that may pass. Each callback says what comes of it. */
KLAMM_HOST_API KLAMM_PRINTF(1) klamm_error *klamm_fail_for_now(const char *format, ...);
/* True of those, and of a lent client's errors that may pass. */
KLAMM_HOST_API bool klamm_error_is_retriable(const klamm_error *error);
/* Puts "CONTEXT: " before the message, and returns the error. Takes NULL. */
KLAMM_HOST_API KLAMM_PRINTF(2) klamm_error *klamm_error_within(klamm_error *error,
                                                               const char *format, ...);

/* Settings */

typedef enum klamm_key_type {
    KLAMM_KEY_STRING = 0,
    KLAMM_KEY_BOOLEAN = 1,
    KLAMM_KEY_INT = 2,
    KLAMM_KEY_LONG = 3,
    KLAMM_KEY_LIST = 4, /* With commas. */
    KLAMM_KEY_PASSWORD = 5,
    KLAMM_KEY_CLASS = 6,
    KLAMM_KEY_SHORT = 7,
} klamm_key_type;

/* A setting that a class takes. The worker checks values against it before any callback sees them.
 * This struct will never grow. */
typedef struct klamm_key {
    const char *name;
    klamm_key_type type;
    const char *default_value; /* May be NULL. */
    const char *doc;
    uint32_t flags;      /* Any of KLAMM_KEY_... below. */
    const char *choices; /* Such as "insert,upsert", in any case; or NULL. */
    int64_t min, max;    /* Of a number, unless both are 0. */
} klamm_key;
#define KLAMM_KEY_REQUIRED 1u /* It must be given, and not blank. */
#define KLAMM_KEY_REFUSED 2u  /* Only the default works; `doc` says why. */
#define KLAMM_KEY_PATTERN 4u  /* It is a klamm_pattern, or a list of them. */

/* A connector's or task's settings, or those of a converter, transform or predicate without their
 * prefix. References to secrets have been filled in. */
typedef struct klamm_config klamm_config;

/* Trimmed, or the default, or NULL. A choice is spelled as in `choices`. Any key may be asked for.
 */
KLAMM_HOST_API const char *klamm_config_text(const klamm_config *config, const char *key);
/* These give 0, false or no items where that gives NULL. */
KLAMM_HOST_API int64_t klamm_config_integer(const klamm_config *config, const char *key);
KLAMM_HOST_API bool klamm_config_boolean(const klamm_config *config, const char *key);
KLAMM_HOST_API const char *const *klamm_config_list(const klamm_config *config, const char *key,
                                                    klamm_arena *arena, size_t *count);
/* Whether it was given, as opposed to having a default. */
KLAMM_HOST_API bool klamm_config_has(const klamm_config *config, const char *key);
/* All that were given, sorted by key. */
KLAMM_HOST_API const klamm_property *klamm_config_all(const klamm_config *config, size_t *count);
/* For a class's `check`: finds fault with a setting. */
KLAMM_HOST_API KLAMM_PRINTF(3) void klamm_config_reject(klamm_config *config, const char *key,
                                                        const char *format, ...);

/* Files that a connector's settings name. Both fail only if the path leads outside the worker's
 * connector.allowed.paths. */

/* For a class's `check`. The file need not exist, and a link may change afterwards. */
KLAMM_HOST_API klamm_error *klamm_config_check_path(const klamm_config *config, const char *path);
/* In place of open() with O_CLOEXEC and the mode 0666, which sets `*fd` and errno as that would.
 * After an error `*fd` is -1. */
KLAMM_HOST_API klamm_error *klamm_config_open_file(const klamm_config *config, const char *path,
                                                   int flags, int *fd);

/* Regular expressions in Java's dialect, which must match the whole text. One that takes too many
 * steps over a text does not match it. Any number of threads may match at once. */

typedef struct klamm_pattern klamm_pattern;

/* It matches what any of the expressions does, and so nothing if there are none. */
KLAMM_HOST_API klamm_error *klamm_pattern_new(const char *const *expressions, size_t count,
                                              klamm_pattern **pattern);
KLAMM_HOST_API bool klamm_pattern_matches(const klamm_pattern *pattern, const char *text);
/* Takes NULL. */
KLAMM_HOST_API void klamm_pattern_free(klamm_pattern *pattern);

/* Classes */

typedef enum klamm_kind {
    KLAMM_KIND_SOURCE = 1,
    KLAMM_KIND_SINK = 2,
    KLAMM_KIND_CONVERTER = 3,
    KLAMM_KIND_TRANSFORM = 4,
    KLAMM_KIND_PREDICATE = 5,
} klamm_kind;

/* The first member of each kind's struct, which may gain callbacks at its end. It will never grow.
 */
typedef struct klamm_class {
    uint32_t struct_size; /* Of the kind's whole struct. */
    klamm_kind kind;
    /* As "com.example.TickSourceConnector". Where no other class shares it, the last part selects
     * it too, with or without its "Connector" or "Converter". */
    const char *name;
    const char *version; /* NULL for the worker's. */
    const klamm_key *keys;
    size_t key_count;
    /* For rules that `keys` cannot state, once they hold. It may not block for long. May be NULL.
     */
    void (*check)(klamm_config *config);
} klamm_class;

/* A running connector or task. Its functions are for the thread that runs its callbacks. */
typedef struct klamm_context klamm_context;

typedef enum klamm_level {
    KLAMM_DEBUG = 0,
    KLAMM_INFO = 1,
    KLAMM_WARN = 2,
    KLAMM_ERROR = 3,
} klamm_level;

/* The connector's name. */
KLAMM_HOST_API const char *klamm_context_name(const klamm_context *context);
/* The task's number, or -1 for a connector. */
KLAMM_HOST_API int32_t klamm_context_task(const klamm_context *context);
KLAMM_HOST_API KLAMM_PRINTF(3) void klamm_log(const klamm_context *context, klamm_level level,
                                              const char *format, ...);
/* Puts off the next `tend` or `poll`; by default a source is polled again at once. */
KLAMM_HOST_API void klamm_context_rest(klamm_context *context, int64_t duration_ms);
/* Whether it has been asked to stop. A callback that takes long should then return. */
KLAMM_HOST_API bool klamm_context_is_stopping(const klamm_context *context);
/* A descriptor that becomes readable then, to poll() beside the plug-in's own. */
KLAMM_HOST_API int klamm_context_stop_fd(klamm_context *context);

/* Connectors. One instance in the cluster divides the work, and tasks do it. */

/* This struct will never grow. Any callback may be NULL; with no `plan`, every task gets the
 * connector's own settings. */
typedef struct klamm_planner {
    /* The next three are tried again after a retriable error. */
    klamm_error *(*start)(klamm_context *context, const klamm_config *config, void **state);
    /* Calls klamm_plan_task() up to `max_tasks` times. Tasks restart only if the plan differs from
     * the last. It runs after `start`, and after klamm_context_replan(). */
    klamm_error *(*plan)(void *state, int32_t max_tasks);
    /* Looks for changes. It runs when a klamm_context_rest() ends. */
    klamm_error *(*tend)(void *state);
    void (*stop)(void *state);
} klamm_planner;

/* Adds a task that has the connector's settings, and these over them. A null value removes one. */
KLAMM_HOST_API void klamm_plan_task(klamm_context *context, const klamm_property *settings,
                                    size_t count);
KLAMM_HOST_API void klamm_context_replan(klamm_context *context);

/* The key that klamm_plan_grouped() reads, for a class's `keys`. */
#define KLAMM_TASK_GROUPING_KEY(default_value)                                                     \
    {"task.grouping",                                                                              \
     KLAMM_KEY_STRING,                                                                             \
     default_value,                                                                                \
     "How the work is divided among tasks.",                                                       \
     0,                                                                                            \
     "contiguous,round-robin,weighted",                                                            \
     0,                                                                                            \
     0}
/* Groups the names by task.grouping into as many tasks as are allowed and have work, and gives each
 * its own as a list under `key`. No name may hold a comma. Null weights are equal. */
KLAMM_HOST_API klamm_error *klamm_plan_grouped(klamm_context *context, const char *key,
                                               const char *const *names, const uint64_t *weights,
                                               size_t count);

/* Sources */

/* This struct may grow. */
typedef struct klamm_delivery {
    void *receipt;         /* The record's. */
    int64_t record_offset; /* Its `offset`. */
    int32_t partition;
    int64_t offset; /* Where it now is, or -1 if the broker did not say. */
} klamm_delivery;

typedef struct klamm_source_class {
    klamm_class base;
    klamm_planner planner;
    /* Both are tried again after a retriable error. */
    klamm_error *(*start)(klamm_context *context, const klamm_config *config, void **state);
    /* Emits and marks what is ready, or else rests. It should return within a second or so. */
    klamm_error *(*poll)(void *state);
    /* Between polls and before `stop`, for records with a receipt that a broker has taken; those of
     * one partition come in order. In a transaction, once that is committed. May be NULL. */
    void (*delivered)(void *state, const klamm_delivery *delivery);
    /* Every mark so far has been stored. May be NULL. */
    void (*committed)(void *state);
    void (*stop)(void *state);
    /* Vets an operator's edit. The offset is a map, or null to remove it. May be NULL. */
    klamm_error *(*check_offset)(const klamm_config *config, const klamm_value *partition,
                                 const klamm_value *offset);
    /* NULL if the source delivers exactly once with these settings, or else the reason that it does
     * not. It then promises that a task which starts from its offsets emits just what came after
     * them, and that if a poll marks after its last record, its marks cover every record so far.
     * The worker commits only after such a poll. May be NULL, which promises nothing. */
    klamm_error *(*check_exactly_once)(const klamm_config *config);
    /* Whether it can end its own transactions with these settings. May be NULL, for no. */
    bool (*sets_boundaries)(const klamm_config *config);
} klamm_source_class;

/* Transforms, converts and copies the record, waiting if brokers are behind. Return its error. */
KLAMM_HOST_API klamm_error *klamm_source_emit(klamm_context *context, const klamm_record *record);
/* Says how far one of the source's partitions has been emitted. That is stored once everything
 * emitted so far is delivered. Both are maps from strings to booleans, numbers, strings or null. */
KLAMM_HOST_API klamm_error *klamm_source_mark(klamm_context *context, const klamm_value *partition,
                                              const klamm_value *offset);
/* The partition's offset as it was stored when the task or connector started, or null. Its whole
 * numbers are KLAMM_INT64. */
KLAMM_HOST_API klamm_error *klamm_source_offset(klamm_context *context,
                                                const klamm_value *partition, klamm_arena *arena,
                                                klamm_value *offset);

typedef enum klamm_transactions {
    KLAMM_TRANSACTIONS_NONE = 0,      /* Records are delivered at least once. */
    KLAMM_TRANSACTIONS_BY_WORKER = 1, /* It commits records and marks together, between polls. */
    KLAMM_TRANSACTIONS_BY_SOURCE = 2, /* The task does, by the next two functions. */
} klamm_transactions;

/* When a transaction is lost, or a poll fails with one half written, the task is stopped and
 * started again. So is one that is paused in the middle of its own. */
KLAMM_HOST_API klamm_transactions klamm_source_transactions(const klamm_context *context);
/* For `poll`: commits the records and marks since the last transaction ended. Return its error. */
KLAMM_HOST_API klamm_error *klamm_source_commit(klamm_context *context);
/* The same, but the records are aborted. The marks are still stored, so they are not read again. */
KLAMM_HOST_API klamm_error *klamm_source_abort(klamm_context *context);

/* Sinks */

typedef struct klamm_sink_class {
    klamm_class base;
    klamm_planner planner;
    /* The next three are called again, with the same records, after a retriable error. */
    klamm_error *(*start)(klamm_context *context, const klamm_config *config, void **state);
    /* Records of one partition, in order. */
    klamm_error *(*put)(void *state, const klamm_record *const *records, size_t count);
    /* Makes all that was put durable, before its offsets are committed. May be NULL. */
    klamm_error *(*flush)(void *state);
    void (*stop)(void *state);
} klamm_sink_class;

/* For `put`: gives up on one of its records, and takes the cause. With errors.tolerance=all the
 * record goes to any dead-letter topic and this returns NULL. Otherwise return its error. */
KLAMM_HOST_API klamm_error *klamm_sink_reject(klamm_context *context, const klamm_record *record,
                                              klamm_error *cause);

/* Converters, transforms and predicates
 *
 * `open` and `close` may be NULL. What they make goes in the arena that they are given, or borrows
 * from their input or their state. After a retriable error they are called again, for as long as
 * errors.retry.timeout allows. */

typedef enum klamm_part {
    KLAMM_PART_KEY = 1,
    KLAMM_PART_VALUE = 2,
    KLAMM_PART_HEADER = 3,
} klamm_part;

typedef struct klamm_converter_class {
    klamm_class base;
    klamm_error *(*open)(const klamm_config *config, klamm_part part, void **state);
    klamm_error *(*encode)(void *state, const char *topic, const klamm_data *data,
                           klamm_arena *arena, klamm_bytes *bytes);
    klamm_error *(*decode)(void *state, const char *topic, klamm_bytes bytes, klamm_arena *arena,
                           klamm_data *data);
    void (*close)(void *state);
} klamm_converter_class;

typedef struct klamm_transform_class {
    klamm_class base;
    klamm_error *(*open)(const klamm_config *config, void **state);
    /* Changes the record's own members, never what they point to. It drops the record by making
     * `topic` NULL. */
    klamm_error *(*apply)(void *state, klamm_record *record, klamm_kind connector_kind,
                          klamm_arena *arena);
    void (*close)(void *state);
} klamm_transform_class;

typedef struct klamm_predicate_class {
    klamm_class base;
    klamm_error *(*open)(const klamm_config *config, void **state);
    bool (*test)(void *state, const klamm_record *record);
    void (*close)(void *state);
} klamm_predicate_class;

/* The library */

typedef struct klamm_connect_host {
    uint32_t struct_size;
    uint32_t abi_version; /* The newest that the worker has. */
} klamm_connect_host;

/* It, and all that it points to, lasts as long as the process. */
typedef struct klamm_connect_plugin {
    uint32_t struct_size;
    uint32_t abi_version; /* KLAMM_CONNECT_ABI_VERSION */
    const klamm_class *const *classes;
    size_t class_count;
} klamm_connect_plugin;

/* The one function that a plug-in defines. It is called once, when the worker starts. */
__attribute__((visibility("default"))) const klamm_connect_plugin *
klamm_connect_entry(const klamm_connect_host *host);

#ifdef __cplusplus
}
#endif

#endif
