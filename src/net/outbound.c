#include "net/outbound.h"

#include "base/logger.h"
#include "base/text.h"
#include "net/inbox.h"
#include "net/outbox.h"
#include "net/sasl/signon.h"
#include "os/clock.h"
#include "protocol/frame.h"
#include "schema/api_versions.h"

#include <errno.h>
#include <inttypes.h>

enum { GREETING_VERSION = 3, MAX_READS_PER_TURN = 16, RENEWAL_PERCENT = 85 };

enum state { CLOSED, RESOLVING, CONNECTING, SECURING, GREETING, LOGGING_IN, READY };

/* What may block before connecting, or before logging in again. On the heap, since it cannot be
 * called off and may outlive the connection. */
struct lookup {
    struct job job;
    struct outbound *outbound; /* Null once nobody is waiting. */
    char *host;                /* Null if it is only for a token. */
    int port;
    const struct credentials *credentials;
    char *token;
    bool is_found;
    struct address_list addresses;
    struct err err;
};

struct outbound {
    struct loop *loop;
    struct pool *pool;
    struct outbound_options options;
    enum state state;
    struct timer setup_timer;
    struct lookup *lookup;
    struct address_list addresses;
    int next_address;
    int refusal_count, silence_count; /* Among the addresses that have been tried. */
    struct channel channel;
    struct watch *watch;
    struct inbox inbox;
    struct spare_buffers spares;
    struct outbox outbox;
    int greeting_version;
    bool has_been_answered; /* Beyond the greeting, on any connection. */
    struct version_range served[FIRST_PRIVATE_API_KEY];
    char *token;
    struct signon *signon;
    int64_t renew_ms;            /* When to log in again. */
    struct timer throttle_timer; /* Runs while the broker wants nothing sent. */
    int32_t correlation_id;
    struct list waiting;  /* For the connection, or the end of a throttle. */
    struct list flushing; /* Written, and owed no reply. */
    struct list awaiting; /* Written, in the order that their replies will come. */
    struct list refused;  /* To be failed when their timers fire. */
};

struct outbound *outbound_new(struct loop *loop, struct pool *pool,
                              const struct outbound_options *options) {
    struct outbound *outbound = NEW(struct outbound);
    *outbound =
        (struct outbound){.loop = loop, .pool = pool, .options = *options, .channel.fd = -1};
    shared_ref(options->credentials);
    outbound->options.host = text_copy(options->host);
    outbound->options.client_id = text_copy(options->client_id);
    return outbound;
}

void outbound_free(struct outbound *outbound) {
    if (!outbound)
        return;
    outbound_reset(outbound, &(struct err){NETWORK_EXCEPTION, "the connection was closed"});
    ASSERT(outbound->state == CLOSED && !timer_is_running(&outbound->setup_timer));
    shared_unref(outbound->options.credentials);
    signon_free(outbound->signon);
    free(outbound->token);
    free((void *)outbound->options.host);
    free((void *)outbound->options.client_id);
    free(outbound);
}

static void finish(struct exchange *exchange, struct list *list, const struct err *failure) {
    list_remove(list, &exchange->link);
    timer_stop(exchange->outbound->loop, &exchange->timer);
    exchange->has_failed = failure != NULL;
    if (failure) {
        const struct outbound_options *options = &exchange->outbound->options;
        exchange->err = *failure;
        err_add_context(&exchange->err, "%s", host_and_port(options->host, options->port).text);
    }
    exchange->done(exchange);
}

static void finish_all(struct list list, const struct err *failure) {
    LIST_EACH(&list, struct exchange, exchange, link)
        finish(exchange, &list, failure);
}

static struct list take_all(struct list *list) {
    struct list taken = *list;
    *list = (struct list){0};
    return taken;
}

static void close_socket(struct outbound *outbound) {
    watch_free(outbound->watch);
    outbound->watch = NULL;
    channel_close(&outbound->channel);
}

void outbound_reset(struct outbound *outbound, const struct err *why) {
    close_socket(outbound);
    timer_stop(outbound->loop, &outbound->setup_timer);
    timer_stop(outbound->loop, &outbound->throttle_timer);
    if (outbound->lookup)
        outbound->lookup->outbound = NULL;
    outbound->lookup = NULL;
    inbox_free(&outbound->inbox);
    spare_buffers_free(&outbound->spares);
    outbox_free(&outbound->outbox);
    outbound->state = CLOSED;
    /* All are taken first, since a `done` may send more. */
    struct list lists[] = {take_all(&outbound->awaiting), take_all(&outbound->flushing),
                           take_all(&outbound->refused), take_all(&outbound->waiting)};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        finish_all(lists[i], why);
}

/* Sending */

/* A failure leaves bytes unsent, so that the watch finds it again. */
static bool flush(struct outbound *outbound, struct err *err) {
    int64_t sent_bytes = 0;
    bool ok = outbox_send(&outbound->outbox, &outbound->channel, &sent_bytes) != SEND_FAILED ||
              fail_errno(err, NETWORK_EXCEPTION, "cannot send");
    bool is_done =
        outbox_is_sent(&outbound->outbox, &outbound->channel) && list_is_empty(&outbound->flushing);
    watch_set(outbound->watch, WATCH_READ | (is_done ? 0 : WATCH_WRITE));
    return ok;
}

static void flush_now(struct outbound *outbound) {
    struct err found_again_by_the_watch;
    flush(outbound, &found_again_by_the_watch);
}

static void write_request(struct outbound *outbound, const struct message_type *type,
                          const void *request, int version) {
    outbound->correlation_id = outbound->correlation_id % INT32_MAX + 1;
    frame_encode_request(type, request, version, outbound->correlation_id,
                         outbound->options.client_id, &outbound->outbox.buffer);
}

static void fail_refused(struct timer *timer) {
    struct exchange *exchange = CONTAINER_OF(timer, struct exchange, timer);
    struct err why = exchange->err;
    finish(exchange, &exchange->outbound->refused, &why);
}

static void write_exchange(struct outbound *outbound, struct exchange *exchange) {
    struct version_range wanted = exchange->versions;
    int key = exchange->request_type->key;
    struct version_range served = key < FIRST_PRIVATE_API_KEY ? outbound->served[key] : wanted;
    exchange->version = MIN(wanted.max, served.max);
    if (exchange->version < MAX(wanted.min, served.min)) {
        err_set(&exchange->err, UNSUPPORTED_VERSION, "the broker serves no %s from v%d to v%d",
                exchange->request_type->layout->name, wanted.min, wanted.max);
        list_append(&outbound->refused, &exchange->link);
        timer_start(outbound->loop, &exchange->timer, 0, fail_refused);
        return;
    }
    write_request(outbound, exchange->request_type, exchange->request, exchange->version);
    exchange->correlation_id = outbound->correlation_id;
    exchange->was_sent = true;
    list_append(exchange->response_type ? &outbound->awaiting : &outbound->flushing,
                &exchange->link);
}

static void greet(struct outbound *outbound, int version) {
    struct api_versions_request request = api_versions_request_defaults;
    request.client_software_name = "klamm";
    request.client_software_version = KLAMM_VERSION;
    outbound->state = GREETING;
    outbound->greeting_version = version;
    write_request(outbound, &api_versions_request_type, &request, version);
}

static void write_waiting(struct outbound *outbound) {
    if (timer_is_running(&outbound->throttle_timer))
        return;
    LIST_EACH(&outbound->waiting, struct exchange, exchange, link) {
        list_remove(&outbound->waiting, &exchange->link);
        write_exchange(outbound, exchange);
    }
}

static void start_lookup(struct outbound *outbound, const char *host);

static void send_waiting(struct outbound *outbound) {
    if (outbound->state != READY || list_is_empty(&outbound->waiting) ||
        timer_is_running(&outbound->throttle_timer))
        return;
    if (outbound->renew_ms < INT64_MAX && clock_now_ms() >= outbound->renew_ms) {
        outbound->state = LOGGING_IN;
        start_lookup(outbound, NULL);
    } else {
        write_waiting(outbound);
        flush_now(outbound);
    }
}

/* Timeouts and throttles */

static int64_t throttle_left_ms(const struct outbound *outbound) {
    const struct timer *timer = &outbound->throttle_timer;
    int64_t left_ms = timer_is_running(timer) ? timer_remaining_ms(timer) : 0;
    return MAX(left_ms, 0);
}

/* Replies come in order, so one that is overdue holds up all the rest. A request that was held back
 * fails alone: a new connection would be a way round the throttle. */
static void exchange_timed_out(struct timer *timer) {
    struct exchange *exchange = CONTAINER_OF(timer, struct exchange, timer);
    struct outbound *outbound = exchange->outbound;
    struct err err;
    if (!exchange->was_sent && timer_is_running(&outbound->throttle_timer)) {
        err_set(&err, THROTTLING_QUOTA_EXCEEDED,
                "this client is over a quota, and may send nothing for another %" PRId64 " ms",
                throttle_left_ms(outbound));
        finish(exchange, &outbound->waiting, &err);
        return;
    }
    err_set(&err, REQUEST_TIMED_OUT, "no answer within %" PRId64 " ms", exchange->timeout_ms);
    outbound_reset(outbound, &err);
}

static void set_due(struct exchange *exchange, int64_t due_ms, int64_t now_ms) {
    exchange->due_ms = exchange->deadline_ms != 0 ? MIN(due_ms, exchange->deadline_ms) : due_ms;
    timer_start(exchange->outbound->loop, &exchange->timer, MAX(exchange->due_ms - now_ms, 1),
                exchange_timed_out);
}

static void throttle_ended(struct timer *timer) {
    send_waiting(CONTAINER_OF(timer, struct outbound, throttle_timer));
}

/* The broker reads nothing meanwhile, so what has been sent already gets the time too. */
static void obey_throttle(struct outbound *outbound, const struct message_type *type,
                          const void *response) {
    const int32_t *told_ms =
        outbound->options.obeys_throttles ? message_throttle_time(type, response) : NULL;
    int64_t time_ms = told_ms ? *told_ms : 0;
    int64_t added_ms = time_ms - throttle_left_ms(outbound);
    if (added_ms <= 0)
        return;
    timer_start(outbound->loop, &outbound->throttle_timer, time_ms, throttle_ended);
    int64_t now_ms = clock_now_ms();
    struct list *lists[] = {&outbound->awaiting, &outbound->flushing, &outbound->waiting};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_EACH(lists[i], struct exchange, exchange, link) {
            if (timer_is_running(&exchange->timer))
                set_due(exchange, add_saturating(exchange->due_ms, added_ms), now_ms);
        }
}

/* Logging in */

static void become_ready(struct outbound *outbound, int64_t lifetime_ms) {
    outbound->state = READY;
    outbound->renew_ms = lifetime_ms > 0 && lifetime_ms < INT64_MAX / 100
                             ? clock_now_ms() + lifetime_ms * RENEWAL_PERCENT / 100
                             : INT64_MAX;
    timer_stop(outbound->loop, &outbound->setup_timer);
    write_waiting(outbound);
}

/* It has no timeout of its own, as it may be behind a request that is rightly parked. */
static void write_signon(struct outbound *outbound) {
    outbound->signon->exchange.outbound = outbound;
    write_exchange(outbound, &outbound->signon->exchange);
}

static void signon_answered(struct exchange *exchange) {
    struct outbound *outbound = exchange->outbound;
    if (outbound->state != LOGGING_IN)
        return; /* The connection is being reset. */
    bool is_over;
    struct err err = {SASL_AUTHENTICATION_FAILED, "its listener has no SASL"};
    if (exchange->has_failed || !signon_go_on(outbound->signon, &is_over, &err))
        outbound_reset(outbound, &err);
    else if (is_over)
        become_ready(outbound, outbound->signon->response.session_lifetime_ms);
    else
        write_signon(outbound);
}

static void log_in(struct outbound *outbound) {
    outbound->state = LOGGING_IN;
    signon_free(outbound->signon);
    outbound->signon = signon_new(outbound->options.credentials, outbound->token, signon_answered);
    write_signon(outbound);
}

/* Receiving */

static bool read_header(const struct message_type *type, struct reader *reader, int version,
                        int32_t expected_id, struct err *err) {
    int32_t id;
    return frame_decode_response_header(type, reader, version, &id, err) &&
           (id == expected_id ||
            fail(err, NETWORK_EXCEPTION, "reply %d came in place of %d", id, expected_id));
}

static bool read_greeting(struct outbound *outbound, struct bytes frame, struct arena *arena,
                          struct err *err) {
    struct reader reader = reader_of(frame);
    int version = outbound->greeting_version;
    if (!read_header(&api_versions_response_type, &reader, version, outbound->correlation_id, err))
        return false;
    struct reader ahead = reader; /* Only the code has the same place in every version. */
    int code = read_i16(&ahead);
    if (code == UNSUPPORTED_VERSION && version > 0) {
        greet(outbound, 0);
        return true;
    }
    if (code != NO_ERROR)
        return fail(err, NETWORK_EXCEPTION, "ApiVersions failed with %s", kafka_code_name(code));
    struct api_versions_response response;
    if (!api_versions_response_decode(&reader, version, arena, &response, err))
        return false;
    obey_throttle(outbound, &api_versions_response_type, &response);
    for (int key = 0; key < FIRST_PRIVATE_API_KEY; key++)
        outbound->served[key] = (struct version_range){0, -1};
    for (int32_t i = 0; i < response.api_key_count; i++) {
        const struct api_versions_response_api_key *api = &response.api_keys[i];
        if (api->api_key >= 0 && api->api_key < FIRST_PRIVATE_API_KEY)
            outbound->served[api->api_key] =
                (struct version_range){api->min_version, api->max_version};
    }
    if (outbound->options.credentials && outbound->options.credentials->has_sasl)
        log_in(outbound);
    else
        become_ready(outbound, 0);
    return true;
}

static bool read_frame(struct outbound *outbound, struct bytes frame, struct err *err) {
    if (outbound->state == GREETING) {
        struct arena arena = {0};
        bool ok = read_greeting(outbound, frame, &arena, err);
        arena_free(&arena);
        return ok;
    }
    struct exchange *exchange = LIST_FIRST_ITEM(&outbound->awaiting, struct exchange, link);
    if (!exchange)
        return fail(err, NETWORK_EXCEPTION, "a reply came that nothing had asked for");
    const struct message_type *type = exchange->response_type;
    struct reader reader =
        reader_of(exchange->borrows_reply ? frame : arena_bytes(exchange->arena, frame));
    if (!read_header(type, &reader, exchange->version, exchange->correlation_id, err) ||
        !message_decode(type, &reader, exchange->version, exchange->arena, exchange->response, err))
        return false;
    outbound->has_been_answered = true;
    obey_throttle(outbound, type, exchange->response);
    finish(exchange, &outbound->awaiting, NULL);
    return true;
}

static bool receive(struct outbound *outbound, struct err *err) {
    enum receive_result result = RECEIVED_SOME;
    for (int i = 0;
         outbound->channel.fd >= 0 && ((i < MAX_READS_PER_TURN && result == RECEIVED_SOME) ||
                                       channel_has_unread(&outbound->channel));
         i++) {
        result = inbox_receive(&outbound->inbox, &outbound->channel, &outbound->spares, err);
        if (result == RECEIVE_FAILED)
            return false;
        if (result == RECEIVED_END)
            return fail(err, NETWORK_EXCEPTION, "the connection was closed at the other end");
        for (struct bytes frame;;) {
            if (!inbox_peek(&outbound->inbox, outbound->options.max_response_bytes, &frame, err))
                return false;
            if (!frame.data)
                break;
            inbox_consume(&outbound->inbox, frame);
            if (!read_frame(outbound, frame, err))
                return false;
        }
    }
    inbox_rest(&outbound->inbox, &outbound->spares);
    return true;
}

/* Connecting */

static void socket_ready(void *context, int events);
static void setup_timed_out(struct timer *timer);

/* `err` says why the last address failed, if one has. */
static void try_next_address(struct outbound *outbound, struct err *err) {
    close_socket(outbound);
    while (outbound->channel.fd < 0 && outbound->next_address < outbound->addresses.count) {
        outbound->channel.fd = socket_connect(&outbound->addresses.items[outbound->next_address++],
                                              outbound->options.socket, err);
        outbound->refusal_count += outbound->channel.fd < 0 && errno == ECONNREFUSED;
    }
    if (outbound->channel.fd < 0) {
        LIST_EACH(&outbound->waiting, struct exchange, exchange, link) {
            exchange->was_refused = outbound->refusal_count > 0 && outbound->silence_count == 0;
        }
        outbound_reset(outbound, err);
        return;
    }
    outbound->state = CONNECTING;
    outbound->watch = watch_new(outbound->loop, outbound->channel.fd, socket_ready, outbound);
    watch_set(outbound->watch, WATCH_WRITE);
    timer_start(outbound->loop, &outbound->setup_timer, outbound->options.connect_timeout_ms,
                setup_timed_out);
}

static void setup_timed_out(struct timer *timer) {
    struct outbound *outbound = CONTAINER_OF(timer, struct outbound, setup_timer);
    struct err err;
    err_set(&err, NETWORK_EXCEPTION, "no %s within %" PRId64 " ms",
            outbound->state == RESOLVING    ? "address for the name"
            : outbound->state == CONNECTING ? "connection"
            : outbound->state == SECURING   ? "TLS handshake"
            : outbound->state == GREETING   ? "answer to ApiVersions"
                                            : "end to logging in",
            outbound->options.connect_timeout_ms);
    outbound->silence_count++;
    if (outbound->state == CONNECTING)
        try_next_address(outbound, &err);
    else
        outbound_reset(outbound, &err);
}

static void begin_talking(struct outbound *outbound) {
    const struct credentials *credentials = outbound->options.credentials;
    outbound->state = SECURING;
    if (credentials && credentials->tls)
        channel_secure(&outbound->channel, credentials->tls, outbound->options.host);
}

static bool take_turn(struct outbound *outbound, int events, struct err *err) {
    /* With TLS, the first read starts the handshake. */
    if (((events & WATCH_READ) || !channel_is_established(&outbound->channel)) &&
        !receive(outbound, err))
        return false;
    if (outbound->channel.fd < 0) /* A `done` has reset the connection. */
        return true;
    if (outbound->state == SECURING && channel_is_established(&outbound->channel) &&
        !outbound->options.is_mute)
        greet(outbound, GREETING_VERSION);
    return flush(outbound, err);
}

static void give_up(struct outbound *outbound, struct err *err) {
    const struct credentials *credentials = outbound->options.credentials;
    bool is_opening = outbound->state == SECURING || outbound->state == GREETING;
    if (!is_opening || err->code != SASL_AUTHENTICATION_FAILED)
        err->code = NETWORK_EXCEPTION;
    if (is_opening && err->code == NETWORK_EXCEPTION)
        err_add_context(err, "it does not answer as a Kafka listener %s TLS",
                        credentials && credentials->tls ? "with" : "without");
    else if (!outbound->has_been_answered && !list_is_empty(&outbound->awaiting) &&
             !(credentials && credentials->has_sasl))
        err_set(err, err->code, "%s, at the first request; its listener may expect SASL",
                err->message);
    outbound_reset(outbound, err);
}

static void socket_ready(void *context, int events) {
    struct outbound *outbound = context;
    struct err err;
    if (outbound->state == CONNECTING) {
        if (!socket_finish_connect(outbound->channel.fd, &err)) {
            outbound->refusal_count += errno == ECONNREFUSED;
            outbound->silence_count += errno != ECONNREFUSED; /* It may have been accepted. */
            try_next_address(outbound, &err);
            return;
        }
        begin_talking(outbound);
    }
    if (!take_turn(outbound, events, &err))
        give_up(outbound, &err);
    else if (outbox_is_sent(&outbound->outbox, &outbound->channel))
        finish_all(take_all(&outbound->flushing), NULL);
}

static void look_up(struct job *job) {
    struct lookup *lookup = CONTAINER_OF(job, struct lookup, job);
    const struct credentials *credentials = lookup->credentials;
    if (lookup->host && credentials && credentials->tls &&
        tls_source_refresh(credentials->tls, NULL, &lookup->err) == TLS_REFUSED)
        LOG_WARN("connections keep their last certificates: %s", lookup->err.message);
    lookup->is_found = (!credentials || !credentials->tokens ||
                        (lookup->token = token_supply_get(credentials->tokens, &lookup->err))) &&
                       (!lookup->host || address_resolve(lookup->host, lookup->port,
                                                         &lookup->addresses, &lookup->err));
}

static void go_on_from(struct outbound *outbound, struct lookup *lookup) {
    outbound->lookup = NULL;
    text_replace(&outbound->token, lookup->token);
    if (lookup->host) {
        outbound->addresses = lookup->is_found ? lookup->addresses : (struct address_list){0};
        outbound->next_address = outbound->refusal_count = outbound->silence_count = 0;
        try_next_address(outbound, &lookup->err);
    } else if (lookup->is_found) {
        log_in(outbound);
        flush_now(outbound);
    } else {
        outbound_reset(outbound, &lookup->err);
    }
}

static void looked_up(struct job *job) {
    struct lookup *lookup = CONTAINER_OF(job, struct lookup, job);
    if (lookup->outbound)
        go_on_from(lookup->outbound, lookup);
    shared_unref(lookup->credentials);
    free(lookup->token);
    free(lookup->host);
    free(lookup);
}

static void start_lookup(struct outbound *outbound, const char *host) {
    struct lookup *lookup = outbound->lookup = NEW(struct lookup);
    lookup->outbound = outbound;
    lookup->host = text_copy(host);
    lookup->port = outbound->options.port;
    lookup->credentials = shared_ref(outbound->options.credentials);
    pool_submit(outbound->pool, &lookup->job, look_up, outbound->loop, looked_up);
}

static void start_connecting(struct outbound *outbound) {
    outbound->state = RESOLVING;
    timer_start(outbound->loop, &outbound->setup_timer, outbound->options.connect_timeout_ms,
                setup_timed_out);
    start_lookup(outbound, outbound->options.host);
}

void outbound_send(struct outbound *outbound, struct exchange *exchange) {
    ASSERT(exchange->request_type->key >= 0 && exchange->request_type->key < API_KEY_LIMIT);
    exchange->outbound = outbound;
    exchange->has_failed = exchange->was_sent = exchange->was_refused = false;
    int64_t now_ms = clock_now_ms();
    set_due(exchange, add_saturating(now_ms + throttle_left_ms(outbound), exchange->timeout_ms),
            now_ms);
    list_append(&outbound->waiting, &exchange->link);
    if (outbound->state == CLOSED)
        start_connecting(outbound);
    else
        send_waiting(outbound);
}
