#include "server/broker_links.h"

#include "base/table.h"
#include "base/text.h"
#include "server/security/gates.h"
#include "server/view.h"

struct route {
    struct table_entry entry;
    struct route_key {
        int32_t broker_id;
        struct lane lane;
    } key;
    int64_t broker_epoch;
    struct outbound *outbound;
};

struct broker_links {
    struct shard *shard;
    struct table routes;
    bool is_stopped;
};

struct broker_links *broker_links_new(struct shard *shard) {
    struct broker_links *links = NEW(struct broker_links);
    links->shard = shard;
    return links;
}

static void close_route(struct broker_links *links, struct route *route) {
    table_remove(&links->routes, &route->entry);
    outbound_free(route->outbound);
    free(route);
}

void broker_links_view_changed(struct broker_links *links) {
    TABLE_EACH(&links->routes, struct route, route, entry) {
        const struct broker_state *broker =
            image_find_broker(&links->shard->view->image, route->key.broker_id);
        if (!broker || broker->epoch != route->broker_epoch || broker->is_fenced)
            close_route(links, route);
    }
}

void broker_links_stop(struct broker_links *links) {
    links->is_stopped = true;
    TABLE_EACH(&links->routes, struct route, route, entry)
        close_route(links, route);
}

void broker_links_free(struct broker_links *links) {
    ASSERT(!links->routes.first);
    free(links);
}

struct outbound *broker_links_reach(struct broker_links *links, int32_t broker_id,
                                    struct lane lane) {
    const struct shard *shard = links->shard;
    const struct broker_state *broker = image_find_broker(&shard->view->image, broker_id);
    if (links->is_stopped || !broker || broker->is_fenced || broker->endpoint_count == 0)
        return NULL;
    struct route_key key = {broker_id, lane};
    struct route *route = TABLE_FIND(&links->routes, &key, sizeof(key), struct route, entry);
    if (route)
        return route->outbound;
    route = NEW(struct route);
    route->key = key;
    route->broker_epoch = broker->epoch;
    char *client_id = text_printf("broker-%d", shard->broker->node_id);
    struct outbound_options options = {
        .host = broker->endpoints[0].host,
        .port = broker->endpoints[0].port,
        .client_id = client_id,
        .connect_timeout_ms = shard->view->config->socket_connection_setup_timeout_ms,
        .max_response_bytes = INT32_MAX,
        .socket = {-1, -1},
        .credentials = shard->broker->gates->to_brokers,
    };
    route->outbound = outbound_new(shard->loop, shard->broker->read_pool, &options);
    free(client_id);
    table_add(&links->routes, &route->entry, &route->key, sizeof(key));
    return route->outbound;
}
