#include "server/listeners.h"

#include "base/logger.h"
#include "net/acceptor.h"
#include "net/socket.h"
#include "os/file.h"
#include "server/peer.h"

#include <errno.h>
#include <strings.h>

#define REFUSAL_LOG_INTERVAL_MS (10 * SECOND_MS)

struct listeners {
    struct listener *items;
    size_t count;
    struct broker *broker;
    struct admissions admissions;
    int64_t *shard_connection_counts;
    int64_t next_refusal_log_ms;
    struct arena arena;
};

struct counted_admission {
    struct admission admission;
    struct task task;
    struct listeners *listeners;
    struct shard *shard;
    struct ticket ticket;
};

/* Where "localhost" has both addresses, librdkafka tries them in turn and reports each refusal. */
static bool add_ipv6_loopback(struct listener *listener, int backlog, struct socket_options options,
                              struct err *err) {
    struct host_port bind = listener->config->bind;
    if (strcasecmp(bind.host, "localhost") != 0 || listener->bound.any.sa_family != AF_INET)
        return true;
    struct address bound;
    listener->fds[1] =
        socket_listen("::1", address_port(&listener->bound), backlog, options, &bound, err);
    /* A machine may lack IPv6. But some of our clients would reach another server on that port. */
    return listener->fds[1] >= 0 || errno != EADDRINUSE || bind.port == 0;
}

static bool listener_open(struct listeners *listeners, struct listener *listener,
                          const struct broker_config *config, struct err *err) {
    const struct listener_config *own = listener->config;
    struct socket_options options = {config->socket_send_buffer_bytes,
                                     config->socket_receive_buffer_bytes};
    listener->owner = listeners;
    int backlog = config->socket_listen_backlog_size;
    listener->fds[0] =
        socket_listen(own->bind.host, own->bind.port, backlog, options, &listener->bound, err);
    listener->fds[1] = -1;
    if (listener->fds[0] < 0 || !add_ipv6_loopback(listener, backlog, options, err))
        return fail(err, err->code, "%s; free that address, or change %s in listeners",
                    err->message, own->name);
    listener->advertised_host = own->advertised.host[0]
                                    ? own->advertised.host
                                    : arena_text(&listeners->arena, address_own_name().text);
    listener->advertised_port =
        own->advertised.port ? own->advertised.port : address_port(&listener->bound);
    return true;
}

struct listeners *listeners_open(const struct broker_config *config, struct err *err) {
    struct listeners *listeners = NEW(struct listeners);
    listeners->items = ARENA_ARRAY(&listeners->arena, struct listener, config->listeners.count);
    for (size_t i = 0; i < config->listeners.count; i++) {
        struct listener *listener = &listeners->items[listeners->count++];
        listener->config = &config->listeners.items[i];
        if (!listener_open(listeners, listener, config, err)) {
            listeners_close(listeners);
            return NULL;
        }
    }
    return listeners;
}

static void uncount(struct task *task) {
    struct counted_admission *counted = CONTAINER_OF(task, struct counted_admission, task);
    struct listeners *listeners = counted->listeners;
    admissions_leave(&listeners->admissions, counted->ticket);
    if (counted->shard->index != CONTROL_SHARD)
        listeners->shard_connection_counts[counted->shard->index]--;
    free(counted);
}

static void connection_closed(struct admission *admission) {
    struct counted_admission *counted =
        CONTAINER_OF(admission, struct counted_admission, admission);
    loop_post(counted->shard->broker->control_loop, &counted->task, uncount);
}

static void open_on_shard(struct task *task) {
    struct counted_admission *counted = CONTAINER_OF(task, struct counted_admission, task);
    peer_open(counted->shard, &counted->admission);
}

static void refuse(struct listeners *listeners, int fd, const char *host, const char *limit) {
    int64_t now_ms = loop_now_ms(listeners->broker->control_loop);
    if (now_ms >= listeners->next_refusal_log_ms) {
        LOG_WARN("refusing connections from %s: %s has been reached", host, limit);
        listeners->next_refusal_log_ms = now_ms + REFUSAL_LOG_INTERVAL_MS;
    }
    file_close(fd);
}

static struct shard *quietest_shard(const struct listeners *listeners) {
    int best = 0;
    for (int i = 1; i < listeners->broker->shard_count; i++)
        if (listeners->shard_connection_counts[i] < listeners->shard_connection_counts[best])
            best = i;
    return listeners->broker->shards[best];
}

static void admit(void *context, int fd, const struct address *address) {
    struct listener *listener = context;
    struct listeners *listeners = listener->owner;
    struct address_text host = address_host(address);
    struct ticket ticket;
    int32_t pause_ms;
    const char *limit = admissions_enter(&listeners->admissions, listener->config,
                                         &listener->entrance, host.text, &ticket, &pause_ms);
    if (limit) {
        refuse(listeners, fd, host.text, limit);
        return;
    }
    for (size_t i = 0; pause_ms > 0 && i < COUNT_OF(listener->fds) && listener->acceptors[i]; i++)
        acceptor_pause(listener->acceptors[i], pause_ms);
    struct counted_admission *counted = NEW(struct counted_admission);
    *counted = (struct counted_admission){{fd, *address, listener->config, connection_closed},
                                          .listeners = listeners,
                                          .shard = listeners->broker->control_shard,
                                          .ticket = ticket};
    if (!listener->config->is_controller) {
        counted->shard = quietest_shard(listeners);
        listeners->shard_connection_counts[counted->shard->index]++;
    }
    loop_post(counted->shard->loop, &counted->task, open_on_shard);
}

void listeners_start(struct listeners *listeners, struct broker *broker, enum api_listeners kind) {
    listeners->broker = listeners->admissions.broker = broker;
    if (kind == ON_BROKER)
        listeners->shard_connection_counts =
            ARENA_ARRAY(&listeners->arena, int64_t, broker->shard_count);
    for (size_t i = 0; i < listeners->count; i++) {
        struct listener *listener = &listeners->items[i];
        if (listener->config->is_controller != (kind == ON_CONTROLLER))
            continue;
        for (size_t j = 0; j < COUNT_OF(listener->fds) && listener->fds[j] >= 0; j++)
            listener->acceptors[j] =
                acceptor_new(broker->control_loop, listener->fds[j], admit, listener);
        LOG_INFO("listening on %s://%s, advertised as %s", listener->config->name,
                 address_format(&listener->bound).text,
                 host_and_port(listener->advertised_host, listener->advertised_port).text);
    }
}

void listeners_stop(struct listeners *listeners) {
    for (size_t i = 0; i < listeners->count; i++) {
        struct listener *listener = &listeners->items[i];
        for (size_t j = 0; j < COUNT_OF(listener->fds); j++) {
            acceptor_free(listener->acceptors[j]);
            file_close(listener->fds[j]);
            listener->acceptors[j] = NULL;
            listener->fds[j] = -1;
        }
    }
}

void listeners_close(struct listeners *listeners) {
    if (!listeners)
        return;
    ASSERT(listeners->admissions.connection_count == 0);
    listeners_stop(listeners);
    arena_free(&listeners->arena);
    free(listeners);
}

const struct listener *listeners_at(const struct listeners *listeners, size_t index) {
    return index < listeners->count ? &listeners->items[index] : NULL;
}

int64_t listeners_connection_count(const struct listeners *listeners) {
    return listeners->admissions.connection_count;
}
