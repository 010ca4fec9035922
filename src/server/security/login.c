#include "server/security/login.h"

#include "base/text.h"
#include "metadata/credentials.h"
#include "os/clock.h"
#include "schema/api_versions.h"
#include "schema/sasl_authenticate.h"
#include "schema/sasl_handshake.h"
#include "server/peer.h"

struct login {
    const struct gate *gate;
    const struct channel *channel;
    char *principal; /* NULL until it is known. It never changes after that. */

    const struct gate_mechanism *mechanism;
    bool is_under_way, is_bare;
    struct sasl_server sasl;
    int64_t expires_ms; /* 0 for never. */

    struct err failure; /* For the log. */
    struct timer delay;
    struct request *refused;
    const void *refusal;
};

struct login *login_new(const struct gate *gate, const struct channel *channel) {
    struct login *login = NEW(struct login);
    *login = (struct login){gate, channel};
    return login;
}

void login_free(struct login *login) {
    if (!login)
        return;
    arena_free(&login->sasl.arena);
    free(login->principal);
    free(login);
}

static bool has_sasl(const struct login *login) {
    return login && login->gate->mechanism_count > 0;
}

int32_t login_limit_frame(const struct login *login, int32_t limit_bytes) {
    return has_sasl(login) && (!login->principal || login->is_under_way)
               ? MIN(login->gate->max_login_bytes, limit_bytes)
               : limit_bytes;
}

bool login_is_bare(const struct login *login) { return login->is_under_way && login->is_bare; }

static bool read_certificate(struct login *login, struct err *err) {
    struct buffer subject = {0}, name = {0};
    if (!channel_describe_peer(login->channel, &subject))
        login->principal = text_copy(ANONYMOUS_PRINCIPAL);
    else if (principal_rules_apply(login->gate->rules, buffer_text(&subject), &name) &&
             name.size > 0 && name.size <= SASL_MAX_USER_BYTES)
        login->principal = text_printf("User:%s", buffer_text(&name));
    else
        fail(err, SASL_AUTHENTICATION_FAILED,
             "ssl.principal.mapping.rules give its subject no name of 1 to %d bytes: %s",
             SASL_MAX_USER_BYTES, buffer_text(&subject));
    buffer_free(&subject);
    buffer_free(&name);
    return login->principal != NULL;
}

static bool check_sasl_stage(const struct login *login, const struct request *req,
                             struct err *err) {
    int key = req->api->request_type->key;
    if (key == API_KEY_SASL_HANDSHAKE || (key == API_KEY_SASL_AUTHENTICATE && login->mechanism))
        return true;
    if (login->is_under_way || (!login->principal && key != API_KEY_API_VERSIONS))
        return fail(err, ILLEGAL_SASL_STATE,
                    "it sent %s before logging in; the listener %s expects SASL", req->api->name,
                    req->listener->name);
    return login->expires_ms == 0 || loop_now_ms(req->shard->loop) < login->expires_ms ||
           fail(err, SASL_AUTHENTICATION_FAILED,
                "the session of %s has ended, and it has not logged in again", login->principal);
}

bool login_admit(struct login *login, struct request *req, struct err *err) {
    if (has_sasl(login) ? !check_sasl_stage(login, req, err)
                        : !login->principal && !read_certificate(login, err))
        return false;
    if (login->principal)
        req->principal.name = login->principal;
    return true;
}

/* The log gets the same words, unless the login has its own. */
static bool close_after(struct login *login, struct login_answer *answer) {
    answer->must_close = true;
    if (login->failure.code == NO_ERROR)
        login->failure = answer->err;
    return false;
}

static const struct gate_mechanism *offer(const struct gate *gate, const char *wanted,
                                          struct text_list *names, struct arena *arena) {
    const struct gate_mechanism *chosen = NULL;
    *names = (struct text_list){ARENA_ARRAY(arena, const char *, gate->mechanism_count)};
    for (int i = 0; i < gate->mechanism_count; i++) {
        const char *name = names->items[names->count++] =
            sasl_mechanism_name(gate->mechanisms[i].authority.mechanism);
        if (text_equal(name, wanted))
            chosen = &gate->mechanisms[i];
    }
    return chosen;
}

bool login_begin(struct login *login, struct request *req, const char *name,
                 struct login_answer *answer) {
    struct err *err = &answer->err;
    /* One who has logged in does so again only if the session has an end (KIP-368). */
    if (!has_sasl(login) || (login->principal && (login->expires_ms == 0 || req->version == 0)))
        return fail(err, ILLEGAL_SASL_STATE, "no login is expected now");
    if (login->is_under_way)
        return fail(err, ILLEGAL_SASL_STATE, "it began to log in twice") ||
               close_after(login, answer);
    const struct gate_mechanism *mechanism =
        offer(login->gate, name, &answer->mechanisms, req->arena);
    if (!mechanism)
        return fail(err, UNSUPPORTED_SASL_MECHANISM,
                    "it asked for the mechanism %.40s, which the listener %s lacks", name,
                    req->listener->name) ||
               close_after(login, answer);
    if (login->principal && mechanism != login->mechanism)
        fail(&login->failure, SASL_AUTHENTICATION_FAILED,
             "%s changed its mechanism when logging in again", login->principal);
    login->mechanism = mechanism;
    login->sasl = (struct sasl_server){&mechanism->authority};
    login->is_under_way = true;
    login->is_bare = req->version == 0;
    return true;
}

/* A voter has no metadata until it has met the others, which may have to log in for that. */
static bool find_credential(const void *context, const char *user, enum sasl_mechanism mechanism,
                            struct scram_credential *credential) {
    const struct request *req = context;
    const struct image *image = &request_view(req)->image;
    if (!image->cluster_id[0])
        image = &req->shard->broker->gates->initial_users;
    const struct credential_record *record = image_find_credential(image, user, (int8_t)mechanism);
    if (record)
        *credential = (struct scram_credential){record->salt, record->stored_key,
                                                record->server_key, record->iterations};
    return record != NULL;
}

static bool refuse(struct login *login, struct login_answer *answer) {
    enum sasl_mechanism mechanism = login->mechanism->authority.mechanism;
    err_add_context(&login->failure, "a login with %s%s%.100s failed",
                    sasl_mechanism_name(mechanism), login->sasl.user ? " as " : "",
                    login->sasl.user ? login->sasl.user : "");
    /* These are Kafka's words, which operators search for. */
    if (mechanism == SASL_PLAIN)
        fail(&answer->err, SASL_AUTHENTICATION_FAILED,
             "Authentication failed: Invalid username or password");
    else
        fail(&answer->err, SASL_AUTHENTICATION_FAILED,
             "Authentication failed: %s with SASL mechanism %s",
             mechanism == SASL_OAUTHBEARER ? "{\"status\":\"invalid_token\"}"
                                           : "invalid credentials",
             sasl_mechanism_name(mechanism));
    return close_after(login, answer);
}

static bool begin_session(struct login *login, const struct request *req, int64_t wall_ms,
                          struct login_answer *answer) {
    char *principal = arena_printf(req->arena, "User:%s", login->sasl.user);
    if (login->principal && !text_equal(principal, login->principal))
        return fail(&login->failure, SASL_AUTHENTICATION_FAILED, "the connection is that of %s",
                    login->principal);
    if (!login->principal)
        login->principal = text_copy(principal);

    int64_t lifetime_ms = login->mechanism->max_session_ms;
    int64_t left_ms = MAX(login->sasl.expires_wall_ms - wall_ms, 1);
    if (login->sasl.expires_wall_ms != 0 && (lifetime_ms == 0 || left_ms < lifetime_ms))
        lifetime_ms = left_ms;
    answer->lifetime_ms = lifetime_ms;
    login->expires_ms =
        lifetime_ms > 0 ? add_saturating(loop_now_ms(req->shard->loop), lifetime_ms) : 0;
    login->is_under_way = false;
    arena_free(&login->sasl.arena);
    return true;
}

bool login_go_on(struct login *login, struct request *req, struct bytes message,
                 struct login_answer *answer) {
    if (!has_sasl(login) || !login->is_under_way)
        return fail(&answer->err, ILLEGAL_SASL_STATE,
                    "SaslAuthenticate came with no SaslHandshake before it");
    struct sasl_world world = {clock_wall_ms(), find_credential, req};
    struct buffer reply = {0};
    struct err err = login->failure;
    enum sasl_outcome outcome = err.code != NO_ERROR
                                    ? SASL_FAILED
                                    : sasl_server_step(&login->sasl, message, &world, &reply, &err);
    answer->message = arena_bytes(req->arena, buffer_bytes(&reply));
    buffer_free(&reply);
    if (outcome == SASL_FAILED)
        login->failure = err;
    return outcome == SASL_GOES_ON ||
           (outcome == SASL_SUCCEEDED && begin_session(login, req, world.wall_ms, answer)) ||
           refuse(login, answer);
}

static void delay_ended(struct timer *timer) {
    struct login *login = CONTAINER_OF(timer, struct login, delay);
    request_reply(login->refused, login->refusal);
}

static void hurry(void *context, bool may_hear) {
    struct login *login = context;
    if (!may_hear)
        timer_start(login->refused->shard->loop, &login->delay, 0, delay_ended);
}

void login_turn_away(struct login *login, struct request *req, const void *response) {
    peer_refuse(req->peer, login->failure.message);
    login->refused = req;
    login->refusal = req->version == BARE_VERSION ? NULL : response;
    req->hurry = hurry;
    req->hurry_context = login;
    timer_start(req->shard->loop, &login->delay, login->gate->failure_delay_ms, delay_ended);
}
