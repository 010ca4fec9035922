#include "net/tls_front.h"

#include "base/list.h"
#include "base/logger.h"
#include "net/acceptor.h"
#include "net/channel.h"
#include "os/file.h"

#include <errno.h>

enum {
    CHUNK_BYTES = 16 * 1024,
    HANDSHAKE_TIMEOUT_MS = 10000,
    STALL_TIMEOUT_MS = 30000,
    REFRESH_INTERVAL_MS = 500,
    WARNING_INTERVAL_MS = 1000,
};

struct tls_front {
    struct loop *loop;
    int listening_fd;
    struct acceptor *acceptor;
    struct tls_source *source;
    struct timer refresh;
    struct list relays; /* Oldest first. */
    int room;           /* For so many more. */
    int64_t quiet_until_ms;
    tls_front_handover *hand_over;
    void *context;
};

/* It holds one chunk in each direction, and reads no more until that has gone on. */
struct relay {
    struct link link;
    struct tls_front *front;
    struct address peer;
    struct channel client;
    int server_fd; /* -1 during the handshake. */
    struct watch *client_watch, *server_watch;
    struct buffer inward;
    bool has_server_ended;
    struct timer deadline; /* For the handshake, and then for a client that does not read. */
    struct timer next_turn;
};

static void relay_close(struct relay *relay) {
    struct tls_front *front = relay->front;
    timer_stop(front->loop, &relay->deadline);
    timer_stop(front->loop, &relay->next_turn);
    watch_free(relay->client_watch);
    watch_free(relay->server_watch);
    channel_close(&relay->client);
    file_close(relay->server_fd);
    buffer_free(&relay->inward);
    list_remove(&front->relays, &relay->link);
    front->room++;
    free(relay);
}

static void time_out(struct timer *timer) {
    relay_close(CONTAINER_OF(timer, struct relay, deadline));
}

static bool take_from_client(struct relay *relay) {
    if (relay->inward.size > 0 || relay->has_server_ended)
        return true;
    struct tls_front *front = relay->front;
    struct err err;
    buffer_reserve(&relay->inward, CHUNK_BYTES);
    enum receive_result result = channel_receive(&relay->client, &relay->inward, CHUNK_BYTES, &err);
    if (result == RECEIVE_FAILED && err.code == SASL_AUTHENTICATION_FAILED &&
        loop_now_ms(front->loop) >= front->quiet_until_ms) {
        LOG_WARN("closing the HTTPS connection from %s: %s", address_format(&relay->peer).text,
                 err.message);
        front->quiet_until_ms = loop_now_ms(front->loop) + WARNING_INTERVAL_MS;
    }
    return result == RECEIVED_SOME || result == RECEIVED_ALL;
}

static void take_turn(void *context, int events);

static bool meet_server(struct relay *relay) {
    struct tls_front *front = relay->front;
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds) != 0)
        return false;
    timer_stop(front->loop, &relay->deadline);
    relay->server_fd = fds[0];
    relay->server_watch = watch_new(front->loop, fds[0], take_turn, relay);
    front->hand_over(front->context, fds[1], &relay->peer);
    return true;
}

/* A server that has stopped listening may still have an answer waiting. */
static void give_to_server(struct relay *relay) {
    struct buffer *inward = &relay->inward;
    if (inward->size == 0)
        return;
    ssize_t count = send(relay->server_fd, inward->data, inward->size, MSG_NOSIGNAL);
    if (count >= 0 || (errno != EAGAIN && errno != EINTR))
        buffer_drop_front(inward, count < 0 ? inward->size : (size_t)count);
}

static bool give_to_client(struct relay *relay) {
    if (channel_has_unsent(&relay->client))
        return true;
    timer_stop(relay->front->loop, &relay->deadline);
    if (relay->has_server_ended)
        return true;
    uint8_t chunk[CHUNK_BYTES];
    ssize_t count = recv(relay->server_fd, chunk, sizeof(chunk), 0);
    if (count > 0)
        return channel_send(&relay->client, chunk, (size_t)count, false) == count &&
               channel_flush(&relay->client);
    relay->has_server_ended = count == 0 || (errno != EAGAIN && errno != EINTR);
    return true;
}

/* False once it is over. */
static bool move_bytes(struct relay *relay) {
    if (!take_from_client(relay) || !channel_flush(&relay->client))
        return false;
    if (relay->server_fd < 0 && !channel_is_established(&relay->client))
        return true;
    if (relay->server_fd < 0 && !meet_server(relay))
        return false;
    give_to_server(relay);
    return give_to_client(relay) &&
           (!relay->has_server_ended || channel_has_unsent(&relay->client));
}

static void take_next_turn(struct timer *timer) {
    take_turn(CONTAINER_OF(timer, struct relay, next_turn), 0);
}

static void take_turn(void *context, int events) {
    (void)events;
    struct relay *relay = context;
    struct loop *loop = relay->front->loop;
    if (!move_bytes(relay)) {
        relay_close(relay);
        return;
    }
    bool has_inward = relay->inward.size > 0, has_outward = channel_has_unsent(&relay->client);
    bool hears_client = !has_inward && !relay->has_server_ended;
    watch_set(relay->client_watch,
              (hears_client ? WATCH_READ : 0) | (has_outward ? WATCH_WRITE : 0));
    if (relay->server_watch)
        watch_set(relay->server_watch,
                  (has_outward ? 0 : WATCH_READ) | (has_inward ? WATCH_WRITE : 0));
    if (has_outward && !timer_is_running(&relay->deadline))
        timer_start(loop, &relay->deadline, STALL_TIMEOUT_MS, time_out);
    if (hears_client && channel_has_unread(&relay->client))
        timer_start(loop, &relay->next_turn, 0, take_next_turn);
}

/* So that strangers who connect and say nothing cannot keep out those who have a certificate. */
static bool make_room(struct tls_front *front) {
    LIST_EACH(&front->relays, struct relay, relay, link) {
        if (front->room > 0)
            break;
        if (relay->server_fd < 0)
            relay_close(relay);
    }
    return front->room > 0;
}

static void accepted(void *context, int fd, const struct address *peer) {
    struct tls_front *front = context;
    if (!make_room(front)) {
        file_close(fd);
        return;
    }
    struct relay *relay = NEW(struct relay);
    *relay = (struct relay){.front = front, .peer = *peer, .client = {fd}, .server_fd = -1};
    list_append(&front->relays, &relay->link);
    front->room--;
    channel_secure(&relay->client, front->source, NULL);
    relay->client_watch = watch_new(front->loop, fd, take_turn, relay);
    watch_set(relay->client_watch, WATCH_READ);
    timer_start(front->loop, &relay->deadline, HANDSHAKE_TIMEOUT_MS, time_out);
}

static void refresh(struct timer *timer) {
    struct tls_front *front = CONTAINER_OF(timer, struct tls_front, refresh);
    struct err err;
    enum tls_refresh outcome = tls_source_refresh(front->source, NULL, &err);
    if (outcome == TLS_RELOADED)
        LOG_INFO("HTTPS connections have new certificates from now on");
    else if (outcome == TLS_REFUSED)
        LOG_ERROR("HTTPS connections keep their last certificates: %s", err.message);
    timer_start(front->loop, timer, REFRESH_INTERVAL_MS, refresh);
}

struct tls_front *tls_front_open(int listening_fd, struct tls_source *source, int max_connections,
                                 tls_front_handover *hand_over, void *context, struct err *err) {
    struct loop *loop = loop_open(err);
    if (!loop) {
        file_close(listening_fd);
        return NULL;
    }
    struct tls_front *front = NEW(struct tls_front);
    *front = (struct tls_front){
        .loop = loop,
        .listening_fd = listening_fd,
        .acceptor = acceptor_new(loop, listening_fd, accepted, front),
        .source = shared_ref(source),
        .room = max_connections,
        .hand_over = hand_over,
        .context = context,
    };
    timer_start(loop, &front->refresh, REFRESH_INTERVAL_MS, refresh);
    loop_start(loop, "klamm-https");
    return front;
}

void tls_front_close(struct tls_front *front) {
    if (!front)
        return;
    loop_stop(front->loop);
    loop_join(front->loop);
    LIST_EACH(&front->relays, struct relay, relay, link)
        relay_close(relay);
    timer_stop(front->loop, &front->refresh);
    acceptor_free(front->acceptor);
    file_close(front->listening_fd);
    loop_free(front->loop);
    shared_unref(front->source);
    free(front);
}
