#include "server/listeners.h"

#include "base/logger.h"
#include "base/table.h"
#include "log/descriptor.h"
#include "net/acceptor.h"
#include "net/socket.h"
#include "os/file.h"
#include "server/peer.h"
#include "server/publisher.h"

#include <errno.h>
#include <strings.h>

#define REFUSAL_LOG_INTERVAL_MS (10 * SECOND_MS)

struct listeners {
    struct listener *items;
    size_t count;
    struct broker *broker;
    int64_t connection_count;
    int64_t controller_connection_count; /* Of those. */
    int64_t *shard_connection_counts;
    struct table hosts;
    int64_t next_refusal_log_ms;
    struct arena arena;
};

struct client_host {
    struct table_entry entry;
    int64_t connection_count;
    char text[];
};

struct counted_admission {
    struct admission admission;
    struct task task;
    struct listeners *listeners;
    struct shard *shard;
    struct client_host *host;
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
    listeners->connection_count--;
    if (counted->shard->index == CONTROL_SHARD)
        listeners->controller_connection_count--;
    else
        listeners->shard_connection_counts[counted->shard->index]--;
    if (counted->host && --counted->host->connection_count == 0) {
        table_remove(&listeners->hosts, &counted->host->entry);
        free(counted->host);
    }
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

/* Connections must not take the last descriptors: a log that cannot be opened goes offline. */
static int64_t descriptors_for_connections(const struct broker *broker) {
    enum { PER_LOOP = 4, FOR_THE_NODE = 32 };
    int64_t reserve =
        broker->file_limit / 8 + (int64_t)PER_LOOP * broker->shard_count + FOR_THE_NODE;
    return MAX(broker->file_limit - reserve - atomic_load(&broker->log_descriptors->used), 1);
}

/* The name of the limit that one more connection would break, or NULL. The controller's listener is
 * outside max.connections, so that nodes and operators can always get in; as in Kafka, so is one
 * that brokers have to themselves. */
static const char *broken_limit(const struct listener *listener, const struct client_host *host) {
    const struct listeners *listeners = listener->owner;
    const struct broker_config *config = publisher_view(listeners->broker->publisher)->config;
    if (listener->config->is_controller)
        return NULL;
    size_t broker_listener_count = 0;
    for (size_t i = 0; i < listeners->count; i++)
        broker_listener_count += !listeners->items[i].config->is_controller;
    if (!(listener->config->is_inter_broker && broker_listener_count > 1) &&
        listeners->connection_count - listeners->controller_connection_count >=
            config->max_connections)
        return "max.connections";
    if ((host ? host->connection_count : 0) >= config->max_connections_per_ip)
        return "max.connections.per.ip";
    if (listeners->connection_count >= descriptors_for_connections(listeners->broker))
        return "their share of the limit on open files (ulimit -Hn)";
    return NULL;
}

static void refuse(struct listeners *listeners, int fd, const char *host, const char *limit) {
    int64_t now_ms = loop_now_ms(listeners->broker->control_loop);
    if (now_ms >= listeners->next_refusal_log_ms) {
        LOG_WARN("refusing connections from %s: %s has been reached", host, limit);
        listeners->next_refusal_log_ms = now_ms + REFUSAL_LOG_INTERVAL_MS;
    }
    file_close(fd);
}

static struct client_host *add_host(struct listeners *listeners, const char *text) {
    size_t length = strlen(text);
    struct client_host *host = memory_zeroed(1, sizeof(*host) + length + 1);
    memcpy(host->text, text, length + 1);
    table_add(&listeners->hosts, &host->entry, host->text, length);
    return host;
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
    struct address_text host_text = address_host(address);
    struct client_host *host =
        TABLE_FIND_TEXT(&listeners->hosts, host_text.text, struct client_host, entry);
    const char *limit = broken_limit(listener, host);
    if (limit) {
        refuse(listeners, fd, host_text.text, limit);
        return;
    }
    struct counted_admission *counted = NEW(struct counted_admission);
    counted->admission = (struct admission){fd, *address, listener->config, connection_closed};
    counted->listeners = listeners;
    listeners->connection_count++;
    if (listener->config->is_controller) {
        counted->shard = listeners->broker->control_shard;
        listeners->controller_connection_count++;
    } else {
        counted->shard = quietest_shard(listeners);
        counted->host = host ? host : add_host(listeners, host_text.text);
        counted->host->connection_count++;
        listeners->shard_connection_counts[counted->shard->index]++;
    }
    loop_post(counted->shard->loop, &counted->task, open_on_shard);
}

void listeners_start(struct listeners *listeners, struct broker *broker, enum api_listeners kind) {
    listeners->broker = broker;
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
    ASSERT(listeners->connection_count == 0);
    listeners_stop(listeners);
    arena_free(&listeners->arena);
    free(listeners);
}

const struct listener *listeners_at(const struct listeners *listeners, size_t index) {
    return index < listeners->count ? &listeners->items[index] : NULL;
}

int64_t listeners_connection_count(const struct listeners *listeners) {
    return listeners->connection_count;
}
