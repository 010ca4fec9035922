#include "server/limits/admissions.h"

#include "config/connections.h"
#include "log/descriptor.h"
#include "os/loop.h"
#include "server/broker.h"
#include "server/publisher.h"

struct client_host {
    struct table_entry entry;
    int64_t connection_count;
    char text[];
};

/* Connections must not take the last descriptors: a log that cannot be opened goes offline. */
static int64_t descriptors_for_connections(const struct broker *broker) {
    enum { PER_LOOP = 4, FOR_THE_NODE = 32 };
    int64_t reserve =
        broker->file_limit / 8 + (int64_t)PER_LOOP * broker->shard_count + FOR_THE_NODE;
    int64_t used = atomic_load(&broker->log_descriptors->used);
    return MAX(broker->file_limit - reserve - used, 1);
}

/* So that nodes and operators can always get in, the broker's limits spare the controller's
 * listeners; and as in Kafka, one that brokers have to themselves. */
static bool is_protected(const struct broker_config *config, const struct listener_config *own) {
    size_t broker_listener_count = 0;
    for (size_t i = 0; i < config->listeners.count; i++)
        broker_listener_count += !config->listeners.items[i].is_controller;
    return own->is_controller || (own->is_inter_broker && broker_listener_count > 1);
}

/* A connection that is refused costs its address nothing. */
static bool charge_address(const struct broker *broker, const struct view *view, const char *host) {
    struct allowance allowance = image_find_allowance(
        &view->image, QUOTA_CONNECTION, (struct quota_entity){.names[QUOTA_IP] = host});
    int64_t now_ms = loop_now_ms(broker->control_loop);
    if (meters_charge(broker->meters, view->config, QUOTA_CONNECTION, &allowance, 0, now_ms) > 0)
        return false;
    meters_charge(broker->meters, view->config, QUOTA_CONNECTION, &allowance, 1, now_ms);
    return true;
}

static const char *broken_limit(const struct admissions *admissions, const struct view *view,
                                const struct listener_config *listener,
                                const struct entrance *entrance, const char *host,
                                int64_t host_count) {
    const struct broker_config *config = view->config;
    if (entrance->connection_count >=
        connections_limit_of(config, listener->name, MAX_CONNECTIONS_KEY))
        return "the listener's " MAX_CONNECTIONS_KEY;
    if (listener->is_controller)
        return NULL;
    if (!is_protected(config, listener) &&
        admissions->brokers.connection_count >= config->max_connections)
        return MAX_CONNECTIONS_KEY;
    if (host_count >= connections_allowed_from(config, host))
        return PER_ADDRESS_KEY;
    if (admissions->connection_count >= descriptors_for_connections(admissions->broker))
        return "their share of the limit on open files (ulimit -Hn)";
    return charge_address(admissions->broker, view, host) ? NULL : quota_keys[QUOTA_CONNECTION];
}

/* A rate of 0 lets one in for each window, as in Kafka, where no pause is longer than that. */
static int32_t pace(struct entrance *entrance, int32_t rate, const struct broker_config *config,
                    int64_t now_ms) {
    if (rate == INT32_MAX)
        return 0;
    double least = 1.0 / config->quota_window_seconds;
    return gauge_charge(&entrance->rate, MAX(rate, least),
                        rate > 0 ? quota_burst_seconds(config, QUOTA_CONNECTION) : 0, 1, now_ms);
}

static struct client_host *add_host(struct admissions *admissions, const char *text) {
    size_t length = strlen(text);
    struct client_host *host = memory_zeroed(1, sizeof(*host) + length + 1);
    memcpy(host->text, text, length + 1);
    table_add(&admissions->hosts, &host->entry, host->text, length);
    return host;
}

const char *admissions_enter(struct admissions *admissions, const struct listener_config *listener,
                             struct entrance *entrance, const char *host, struct ticket *ticket,
                             int32_t *pause_ms) {
    const struct view *view = publisher_view(admissions->broker->publisher);
    const struct broker_config *config = view->config;
    struct client_host *known =
        TABLE_FIND_TEXT(&admissions->hosts, host, struct client_host, entry);
    const char *limit = broken_limit(admissions, view, listener, entrance, host,
                                     known ? known->connection_count : 0);
    if (limit)
        return limit;

    int64_t now_ms = loop_now_ms(admissions->broker->control_loop);
    int32_t own_rate = connections_limit_of(config, listener->name, CONNECTION_RATE_KEY);
    int32_t broker_rate =
        is_protected(config, listener) ? INT32_MAX : config->max_connection_creation_rate;
    int32_t own_ms = pace(entrance, own_rate, config, now_ms);
    int32_t broker_ms = pace(&admissions->brokers, broker_rate, config, now_ms);
    *pause_ms = MAX(own_ms, broker_ms);

    *ticket = (struct ticket){entrance};
    admissions->connection_count++;
    entrance->connection_count++;
    if (!listener->is_controller) {
        admissions->brokers.connection_count++;
        ticket->host = known ? known : add_host(admissions, host);
        ticket->host->connection_count++;
    }
    return NULL;
}

void admissions_leave(struct admissions *admissions, struct ticket ticket) {
    admissions->connection_count--;
    ticket.entrance->connection_count--;
    if (!ticket.host)
        return;
    admissions->brokers.connection_count--;
    if (--ticket.host->connection_count == 0) {
        table_remove(&admissions->hosts, &ticket.host->entry);
        free(ticket.host);
    }
}
