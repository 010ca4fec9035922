#include "connection.h"

#include "calendar.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>

enum { DEFAULT_CONNECT_TIMEOUT_S = 10, LONGEST_SILENCE_MS = 1024 };

/* The connection, a conflict between transactions, a lack of resources, a lock that timed out, a
 * shutdown or cancellation, and the server's disk. */
#define PASSING_STATES "08 40 53 55P03 57 58"
#define READ_ONLY_STATE "25006"

/* libpq opens these itself. */
static void check_files(klamm_config *config, const struct pg_address *address) {
    static const char *const keywords[] = {"passfile", "sslcert",   "sslkey",       "sslrootcert",
                                           "sslcrl",   "sslcrldir", "sslkeylogfile"};
    for (size_t i = 0; i < PG_COUNT_OF(keywords); i++) {
        const char *path = pg_address_get(address, keywords[i]);
        bool is_system = pg_equal(keywords[i], "sslrootcert") && path && pg_equal(path, "system");
        klamm_error *error = path && !is_system ? klamm_config_check_path(config, path) : NULL;
        if (error)
            klamm_config_reject(config, "connection.url", "%s: %s", keywords[i],
                                klamm_error_message(error));
        klamm_error_free(error);
    }
}

void pg_check_common_keys(klamm_config *config) {
    klamm_arena *arena = klamm_arena_new();
    struct pg_address address = {arena};
    const char *key;
    klamm_error *error = pg_address_add_config(&address, config, &key);
    if (error)
        klamm_config_reject(config, key, "%s", klamm_error_message(error));
    check_files(config, &address);
    if (!pg_table_kinds(pg_list_of(config, "table.types", arena), arena))
        klamm_config_reject(config, "table.types", "expected one or more of " PG_TABLE_TYPES);
    klamm_error_free(error);
    klamm_arena_free(arena);
}

klamm_error *pg_connection_init(struct pg_connection *connection, klamm_context *context,
                                const klamm_config *config, klamm_arena *arena) {
    *connection = (struct pg_connection){
        .context = context,
        .address = {arena},
        .zone = pg_zone_of(klamm_config_text(config, "db.timezone"), arena),
        .max_attempts = klamm_config_integer(config, "connection.attempts"),
        .backoff_ms = klamm_config_integer(config, "connection.backoff.ms"),
    };
    const char *key;
    klamm_error *error = libpq_load(&connection->pq);
    return error ? error : pg_address_add_config(&connection->address, config, &key);
}

/* Waiting */

int64_t pg_now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* `fd` may be -1. */
static klamm_error *wait_for(klamm_context *context, int fd, short events, int64_t deadline_ms,
                             bool *is_ready) {
    struct pollfd fds[] = {{klamm_context_stop_fd(context), POLLIN}, {fd, events}};
    for (*is_ready = false; !*is_ready;) {
        int64_t left_ms = deadline_ms - pg_now_ms();
        if (left_ms <= 0)
            return NULL;
        int count = poll(fds, PG_COUNT_OF(fds), left_ms > INT32_MAX ? INT32_MAX : (int)left_ms);
        if (count < 0 && errno != EINTR)
            return klamm_fail_for_now("cannot wait for PostgreSQL: errno %d", errno);
        if (count > 0 && fds[0].revents)
            return klamm_fail_for_now("asked to stop while waiting for PostgreSQL");
        *is_ready = count > 0;
    }
    return NULL;
}

void pg_sleep(klamm_context *context, int64_t duration_ms) {
    bool is_ready;
    klamm_error_free(wait_for(context, -1, 0, pg_now_ms() + duration_ms, &is_ready));
}

/* Errors */

/* libpq's message on one line, without its indented advice or the place in the server's source. */
static void describe_failure(const struct pg_connection *connection, char *out, size_t capacity) {
    size_t used = 0;
    *out = '\0';
    for (const char *line = connection->pq->errorMessage(connection->session); *line;) {
        size_t size = strcspn(line, "\n");
        if (used < capacity && *line != '\t' && !pg_starts_with(line, "LOCATION:"))
            used += (size_t)snprintf(out + used, capacity - used, "%s%.*s", used > 0 ? "; " : "",
                                     (int)size, line);
        line += size + (line[size] == '\n');
    }
}

klamm_error *pg_lost(struct pg_connection *connection) {
    char message[400];
    describe_failure(connection, message, sizeof(message));
    *connection->state = '\0';
    return klamm_fail_for_now("lost the connection to PostgreSQL: %s", message);
}

bool pg_state_is_in(const struct pg_connection *connection, const char *states) {
    while (*states) {
        size_t size = strcspn(states, " ");
        if (strncmp(connection->state, states, size) == 0)
            return true;
        states += size + (states[size] == ' ');
    }
    return false;
}

klamm_error *pg_error_of(struct pg_connection *connection, const PGresult *result) {
    const struct libpq *pq = connection->pq;
    ExecStatusType status = pq->resultStatus(result);
    if (status != PGRES_FATAL_ERROR && status != PGRES_BAD_RESPONSE)
        return NULL;
    const char *state = pq->resultErrorField(result, PG_DIAG_SQLSTATE);
    const char *severity = pq->resultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
    const char *message = pq->resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *detail = pq->resultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    if (!state || !message)
        return pg_lost(connection);
    snprintf(connection->state, sizeof(connection->state), "%s", state);
    if (connection->hides_values && !pg_state_is_in(connection, PASSING_STATES)) {
        message = "the message is withheld by trim.sensitive.log";
        detail = pq->resultErrorField(result, PG_DIAG_CONSTRAINT_NAME);
    }
    bool has_ended_session = severity && !pg_equal(severity, "ERROR");
    bool may_pass = has_ended_session || pg_state_is_in(connection, PASSING_STATES) ||
                    (connection->needs_primary && pg_state_is_in(connection, READ_ONLY_STATE));
    return (may_pass ? klamm_fail_for_now : klamm_fail)("%s (SQLSTATE %s)%s%s", message, state,
                                                        detail ? ": " : "", detail ? detail : "");
}

klamm_error *pg_give_up(klamm_error *error, const char *key, int64_t limit) {
    klamm_error *final =
        klamm_fail("gave up at %s=%" PRId64 ": %s", key, limit, klamm_error_message(error));
    klamm_error_free(error);
    return final;
}

/* Queries */

klamm_error *pg_send(struct pg_connection *connection, struct pg_query query) {
    *connection->state = '\0';
    return connection->pq->sendQueryParams(connection->session, query.sql,
                                           (int)query.parameter_count, NULL, query.parameters, NULL,
                                           NULL, 0)
               ? NULL
               : pg_lost(connection);
}

klamm_error *pg_await(struct pg_connection *connection, int64_t deadline_ms, bool *is_ready) {
    const struct libpq *pq = connection->pq;
    PGconn *session = connection->session;
    /* libpq may leave part of a large TLS record decrypted but unread, which poll() does not see.
     * So it is asked again when the socket is silent: soon at first, and then ever less often. */
    int64_t silence_ms = 1;
    /* Nothing is read while a result is waiting, so the socket holds back a fast server. */
    while (!(*is_ready = !pq->isBusy(session))) {
        int unsent = pq->flush(session);
        if (unsent < 0 || pq->status(session) == CONNECTION_BAD)
            return pg_lost(connection);
        if (!pq->isBusy(session)) /* A flush that has to wait reads too. */
            continue;
        int64_t now_ms = pg_now_ms();
        if (now_ms >= deadline_ms)
            return NULL;
        bool has_stirred;
        klamm_error *error = wait_for(
            connection->context, pq->socket(session), unsent ? POLLIN | POLLOUT : POLLIN,
            deadline_ms - now_ms > silence_ms ? now_ms + silence_ms : deadline_ms, &has_stirred);
        if (error)
            return error;
        if (!pq->consumeInput(session))
            return pg_lost(connection);
        silence_ms = has_stirred                       ? 1
                     : silence_ms < LONGEST_SILENCE_MS ? 2 * silence_ms
                                                       : silence_ms;
    }
    return NULL;
}

klamm_error *pg_finish(struct pg_connection *connection, PGresult **result) {
    const struct libpq *pq = connection->pq;
    PGresult *last = NULL;
    klamm_error *error = NULL;
    while (!klamm_error_is_retriable(error)) {
        bool is_ready;
        klamm_error *trouble = pg_await(connection, PG_FOR_EVER, &is_ready);
        if (trouble) {
            klamm_error_free(error);
            error = trouble;
            break;
        }
        PGresult *next = pq->getResult(connection->session);
        if (!next)
            break;
        pq->clear(last);
        last = next;
        error = error ? error : pg_error_of(connection, last);
        if (pq->resultStatus(last) == PGRES_PIPELINE_SYNC) /* No NULL follows this one. */
            break;
    }
    if (!error && !last)
        error = pg_lost(connection);
    if (error || !result)
        pq->clear(last);
    else
        *result = last;
    return error;
}

klamm_error *pg_run(struct pg_connection *connection, struct pg_query query, PGresult **result) {
    klamm_error *error = pg_send(connection, query);
    return error ? error : pg_finish(connection, result);
}

/* Connecting */

static void log_notice(void *context, const char *message) {
    klamm_log(context, KLAMM_DEBUG, "PostgreSQL: %.*s", (int)strcspn(message, "\n"), message);
}

static klamm_error *refusal(struct pg_connection *connection, bool has_timed_out) {
    char message[400];
    describe_failure(connection, message, sizeof(message));
    bool is_our_fault = connection->pq->connectionNeedsPassword(connection->session) ||
                        strstr(message, " 28P01: ") || strstr(message, " 28000: ") ||
                        strstr(message, " 3D000: ");
    bool is_final = is_our_fault && !connection->has_ever_connected;
    return (is_final ? klamm_fail
                     : klamm_fail_for_now)("cannot connect to PostgreSQL%s: %s",
                                           has_timed_out ? " within connect_timeout" : "", message);
}

/* libpq leaves connect_timeout to a caller that does not block. */
static int64_t connect_deadline_ms(const struct pg_connection *connection) {
    const char *text = pg_address_get(&connection->address, "connect_timeout");
    int64_t timeout_s;
    if (!text || !pg_parse_integer(text, &timeout_s))
        timeout_s = DEFAULT_CONNECT_TIMEOUT_S;
    return timeout_s > 0 && timeout_s <= INT32_MAX ? pg_now_ms() + timeout_s * 1000 : PG_FOR_EVER;
}

static klamm_error *shake_hands(struct pg_connection *connection) {
    const struct libpq *pq = connection->pq;
    PGconn *session = connection->session =
        pq->connectStartParams(connection->address.keywords, connection->address.values, 0);
    if (!session)
        return klamm_fail_for_now("libpq has run out of memory");
    pq->setNoticeProcessor(session, log_notice, connection->context);
    pq->setErrorVerbosity(session, PQERRORS_VERBOSE); /* A refusal's SQLSTATE shows no other way. */
    bool has_timed_out = false;
    PostgresPollingStatusType step =
        pq->status(session) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    for (; step != PGRES_POLLING_OK; step = pq->connectPoll(session)) {
        if (step == PGRES_POLLING_FAILED)
            return refusal(connection, has_timed_out);
        bool is_ready;
        klamm_error *error = wait_for(connection->context, pq->socket(session),
                                      step == PGRES_POLLING_READING ? POLLIN : POLLOUT,
                                      connect_deadline_ms(connection), &is_ready);
        if (error)
            return error;
        if (!is_ready) { /* Seeing the socket fail, libpq goes on to any other host. */
            has_timed_out = true;
            shutdown(pq->socket(session), SHUT_RDWR);
        }
    }
    pq->setErrorVerbosity(session, PQERRORS_TERSE);
    return pq->setnonblocking(session, 1) == 0 ? NULL : pg_lost(connection);
}

static klamm_error *set_up_session(struct pg_connection *connection) {
    /* Values come and go as text, whose form must not depend on the server's or role's settings.
     * A commit must be on disk before its offsets are. */
    static const char formats[] =
        "SELECT set_config('DateStyle', 'ISO', false),"
        " set_config('IntervalStyle', 'iso_8601', false), set_config('bytea_output', 'hex', false),"
        " set_config('extra_float_digits', '3', false), set_config('array_nulls', 'on', false),"
        " set_config('TimeZone', $1, false),"
        " set_config('search_path', coalesce($2, current_setting('search_path')), false),"
        " CASE current_setting('synchronous_commit') WHEN 'off'"
        " THEN set_config('synchronous_commit', 'local', false) END";
    const char *parameters[] = {connection->zone, connection->address.search_path};
    klamm_error *error = pg_run(connection, (struct pg_query){formats, parameters, 2}, NULL);
    if (error)
        return klamm_error_within(error, "setting db.timezone and the session's formats");
    /* With this, hanging up cancels a query, where PQcancel() could block a stop for minutes. A
     * server before 14, or on Windows, refuses it. */
    error =
        pg_run(connection, (struct pg_query){"SET client_connection_check_interval = 500"}, NULL);
    if (klamm_error_is_retriable(error))
        return error;
    klamm_error_free(error);
    return NULL;
}

static klamm_error *attempt(struct pg_connection *connection) {
    *connection->state = '\0';
    klamm_error *error = shake_hands(connection);
    error = error ? error : set_up_session(connection);
    if (error)
        pg_disconnect(connection);
    connection->failed_attempts = error ? connection->failed_attempts + 1 : 0;
    connection->has_ever_connected = connection->has_ever_connected || !error;
    return error;
}

klamm_error *pg_connect(struct pg_connection *connection) {
    while (!connection->session) {
        klamm_error *error = attempt(connection);
        if (connection->has_ever_connected || !klamm_error_is_retriable(error) ||
            klamm_context_is_stopping(connection->context))
            return error;
        if (connection->failed_attempts >= connection->max_attempts)
            return pg_give_up(error, "connection.attempts", connection->max_attempts);
        klamm_log(connection->context, KLAMM_WARN, "%s; trying again", klamm_error_message(error));
        klamm_error_free(error);
        pg_sleep(connection->context, connection->backoff_ms);
    }
    return NULL;
}

void pg_disconnect(struct pg_connection *connection) {
    if (connection->session)
        connection->pq->finish(connection->session);
    connection->session = NULL;
}
