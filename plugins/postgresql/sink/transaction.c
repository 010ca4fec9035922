#include "transaction.h"

/* A table or column that has gone since it was looked up. */
#define STALE_STATES "42P01 42703"
/* A field whose type its column cannot take or be compared with, or that it has twice. */
#define REFUSED_ON_PREPARING "22 42804 42883 42701 42601"
/* Triggers may raise any state, so it is those that would meet every row which are listed. */
#define NOT_ABOUT_A_ROW "0A 25 26 28 3D 3F 42 55 F0 HV XX"
/* Except that some types report bad input as a syntax error. */
#define SYNTAX_ERROR "42601"

static bool needs_preparing(const struct pg_write *writes, size_t i) {
    return i == 0 || writes[i].statement != writes[i - 1].statement;
}

static klamm_error *send_all(struct pg_connection *connection, const struct pg_write *writes,
                             size_t count) {
    const struct libpq *pq = connection->pq;
    PGconn *session = connection->session;
    if (!pq->enterPipelineMode(session))
        return pg_lost(connection);
    klamm_error *error = pg_send(connection, (struct pg_query){"BEGIN"});
    for (size_t i = 0; i < count && !error; i++) {
        const struct pg_statement *statement = writes[i].statement;
        int width = (int)statement->parameter_count;
        if ((needs_preparing(writes, i) &&
             !pq->sendPrepare(session, "", statement->sql, width, statement->types)) ||
            !pq->sendQueryPrepared(session, "", width, writes[i].parameters, NULL, NULL, 0))
            error = pg_lost(connection);
    }
    if (error || (error = pg_send(connection, (struct pg_query){"COMMIT"})))
        return error;
    return pq->pipelineSync(session) ? NULL : pg_lost(connection);
}

static bool is_about_a_row(const struct pg_connection *connection) {
    return !pg_state_is_in(connection, NOT_ABOUT_A_ROW) || pg_state_is_in(connection, SYNTAX_ERROR);
}

/* Reads results up to the first failure, or else the commit's. */
static klamm_error *read_results(struct pg_connection *connection, const struct pg_write *writes,
                                 size_t count, struct pg_blame *blame) {
    klamm_error *error = pg_finish(connection, NULL);
    if (error)
        return error;
    for (blame->index = 0; blame->index <= count; blame->index++) {
        if (blame->index < count && needs_preparing(writes, blame->index) &&
            (error = pg_finish(connection, NULL))) {
            blame->is_refusal = pg_state_is_in(connection, REFUSED_ON_PREPARING);
            return error;
        }
        if ((error = pg_finish(connection, NULL))) {
            blame->is_refusal = is_about_a_row(connection);
            return error;
        }
    }
    return NULL;
}

/* Passes over the results of whatever a failure kept from running. */
static klamm_error *leave_pipeline(struct pg_connection *connection) {
    const struct libpq *pq = connection->pq;
    for (bool is_at_end = false; !is_at_end;) {
        PGresult *result;
        klamm_error *error = pg_finish(connection, &result);
        if (error)
            return error;
        is_at_end = pq->resultStatus(result) == PGRES_PIPELINE_SYNC;
        pq->clear(result);
    }
    return pq->exitPipelineMode(connection->session) ? NULL : pg_lost(connection);
}

klamm_error *pg_transact(struct pg_connection *connection, const struct pg_write *writes,
                         size_t count, struct pg_blame *blame) {
    *blame = (struct pg_blame){.index = count};
    klamm_error *error = send_all(connection, writes, count);
    error = error ? error : read_results(connection, writes, count, blame);
    if (error && pg_state_is_in(connection, STALE_STATES)) {
        klamm_error *stale = error;
        error = klamm_fail_for_now("%s", klamm_error_message(stale));
        klamm_error_free(stale);
    }
    blame->is_refusal = blame->is_refusal && !klamm_error_is_retriable(error);
    if (error && !blame->is_refusal)
        return error;
    /* The outcome is known. Trouble from here on only costs the session. */
    klamm_error *trouble = leave_pipeline(connection);
    if (error && !trouble)
        trouble = pg_run(connection, (struct pg_query){"ROLLBACK"}, NULL);
    if (trouble)
        pg_disconnect(connection);
    klamm_error_free(trouble);
    return error;
}
