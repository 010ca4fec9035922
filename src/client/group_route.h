/* client/group_route.h: reaches the broker that has a group or a transactional id, wherever that
 * moves. */
#pragma once

#include "client/client.h"

struct group_route {
    struct client *client;
    const char *group_id;
    bool is_known;
    int32_t broker_id;
    bool is_for_transactions; /* `group_id` is then a transactional id. */
};

/* As client_call(), after finding the coordinator if need be. */
MUST_USE bool group_route_call(struct group_route *route, struct exchange *exchange,
                               int64_t deadline_ms, struct err *err);
/* As client_check_code(). It forgets a coordinator that the code says has moved. */
MUST_USE bool group_route_check(struct group_route *route, int code, struct err *err);
