/* postgresql/connection.h: a session with the server. Every wait ends at once, with a retriable
 * error, when the context is asked to stop. After a retriable error, disconnect: the session may be
 * in any state. Threads: the context's. */
#pragma once

#include "address.h"
#include "libpq.h"
#include "names.h"

/* The keys that the source and the sink share, for a class's `keys`. */
// clang-format off
#define PG_COMMON_KEYS                                                                             \
    {"connection.url", KLAMM_KEY_PASSWORD, NULL,                                                   \
     "The database, as a postgresql:// or jdbc:postgresql: URL.", KLAMM_KEY_REQUIRED},             \
    {"connection.user", KLAMM_KEY_STRING, NULL, "The role, in place of any in the URL."},          \
    {"connection.password", KLAMM_KEY_PASSWORD, NULL,                                              \
     "Its password, in place of any in the URL."},                                                 \
    {"connection.attempts", KLAMM_KEY_INT, "3", "How often to try for the first connection.",      \
     .min = 1, .max = INT32_MAX},                                                                  \
    {"connection.backoff.ms", KLAMM_KEY_LONG, "10000", "The time between attempts to connect.",    \
     .max = INT32_MAX},                                                                            \
    {"db.timezone", KLAMM_KEY_STRING, "UTC", "The zone of timestamps that have none."},            \
    {"table.types", KLAMM_KEY_LIST, "TABLE,PARTITIONED TABLE",                                     \
     "Any of " PG_TABLE_TYPES "."},                                                                \
    {"dialect.name", KLAMM_KEY_STRING, "PostgreSqlDatabaseDialect",                                \
     "PostgreSQL's is the only dialect.", KLAMM_KEY_REFUSED},                                      \
    {"quote.sql.identifiers", KLAMM_KEY_STRING, "always",                                          \
     "Names are always quoted; spell them in the case that the database has.", KLAMM_KEY_REFUSED}, \
    {"date.calendar.system", KLAMM_KEY_STRING, "PROLEPTIC_GREGORIAN",                              \
     "Dates are always in PostgreSQL's calendar.", KLAMM_KEY_REFUSED},                             \
    {"jdbc.credentials.provider.class", KLAMM_KEY_STRING, NULL,                                    \
     "Java classes cannot be loaded; use a config provider in connection.password.",               \
     KLAMM_KEY_REFUSED}
// clang-format on

void pg_check_common_keys(klamm_config *config);

struct pg_connection {
    klamm_context *context;
    const struct libpq *pq;
    PGconn *session; /* NULL while disconnected. */
    struct pg_address address;
    const char *zone;
    int64_t max_attempts, backoff_ms;
    int64_t failed_attempts; /* To connect, in a row. */
    bool has_ever_connected;
    bool needs_primary; /* A read-only server is trouble that may pass, as in a failover. */
    bool hides_values;  /* The server's messages are withheld, since they may quote a row. */
    char state[6];      /* The SQLSTATE of the last error, or empty if the server gave none. */
};

/* Reads the settings, without connecting. The arena must outlast the connection. */
klamm_error *pg_connection_init(struct pg_connection *connection, klamm_context *context,
                                const klamm_config *config, klamm_arena *arena);
/* Does nothing if it is connected. The first connection gets connection.attempts, or one if the
 * server refuses the role, password or database, and then the error is final. A later one gets a
 * single attempt, with a retriable error. */
klamm_error *pg_connect(struct pg_connection *connection);
/* The server rolls back, and gives up any query that is running. Takes a zeroed connection. */
void pg_disconnect(struct pg_connection *connection);

struct pg_query {
    const char *sql;
    const char *const *parameters; /* As text. */
    size_t parameter_count;
};

/* Runs it to its end. `result` may be NULL; if not, clear it after a success. */
klamm_error *pg_run(struct pg_connection *connection, struct pg_query query, PGresult **result);
klamm_error *pg_send(struct pg_connection *connection, struct pg_query query);

#define PG_FOR_EVER INT64_MAX

/* Waits until a result is ready, or pg_now_ms() reaches the deadline. */
klamm_error *pg_await(struct pg_connection *connection, int64_t deadline_ms, bool *is_ready);
/* Waits for a command's only or last result, and gives its error. `result` is as for pg_run(). */
klamm_error *pg_finish(struct pg_connection *connection, PGresult **result);
/* NULL unless the result is a failure. */
klamm_error *pg_error_of(struct pg_connection *connection, const PGresult *result);
/* For when a call of libpq's has failed. */
klamm_error *pg_lost(struct pg_connection *connection);
/* Whether the last error's SQLSTATE starts with any of those in a list such as "22 42P01". */
bool pg_state_is_in(const struct pg_connection *connection, const char *states);

/* Takes a retriable error, and gives one that is not. */
klamm_error *pg_give_up(klamm_error *error, const char *key, int64_t limit);
int64_t pg_now_ms(void);
/* Returns early if the context is asked to stop. */
void pg_sleep(klamm_context *context, int64_t duration_ms);
