#include "client/group_route.h"

#include "schema/find_coordinator.h"

enum { GROUP_KEY, TRANSACTION_KEY };

static bool find_coordinator(struct group_route *route, struct arena *arena, int64_t deadline_ms,
                             struct err *err) {
    struct find_coordinator_request request = find_coordinator_request_defaults;
    struct find_coordinator_response response;
    request.key = route->group_id;
    request.key_type = route->is_for_transactions ? TRANSACTION_KEY : GROUP_KEY;
    struct exchange exchange = {EXCHANGE(find_coordinator, 1, 3, &request, &response),
                                .arena = arena};
    if (!client_call(route->client, ANY_BROKER, &exchange, deadline_ms, err) ||
        !client_check_code(response.error_code, response.error_message, err))
        return false;
    if (response.node_id < 0)
        return client_check_code(COORDINATOR_NOT_AVAILABLE, NULL, err);
    client_learn_broker(route->client, response.node_id, response.host, response.port);
    route->broker_id = response.node_id;
    return true;
}

bool group_route_call(struct group_route *route, struct exchange *exchange, int64_t deadline_ms,
                      struct err *err) {
    route->is_known =
        (route->is_known || find_coordinator(route, exchange->arena, deadline_ms, err)) &&
        client_call(route->client, route->broker_id, exchange, deadline_ms, err);
    return route->is_known;
}

bool group_route_check(struct group_route *route, int code, struct err *err) {
    if (code == NOT_COORDINATOR || code == COORDINATOR_NOT_AVAILABLE) {
        route->is_known = false;
        client_turn_away(route->client, route->broker_id);
    }
    return client_check_code(code, NULL, err);
}
