#include "server/node_check.h"

#include "server/control/placing.h"
#include "server/monitor/pages.h"
#include "server/security/gates.h"
#include "store/quorum.h"
#include "tier/metadata/settings.h"
#include "tier/store/object_store.h"

static bool check_tier(const struct broker_config *config, struct properties *idle_keys,
                       struct err *err) {
    struct catalog_settings *catalog =
        object_store_check(config, idle_keys, err) ? catalog_settings_read(config, err) : NULL;
    for (size_t i = 0; catalog && i < catalog->idle_keys.entries.count; i++)
        properties_put(idle_keys, catalog->idle_keys.entries.items[i]);
    bool ok = catalog != NULL;
    catalog_settings_free(catalog);
    return ok;
}

bool node_check(const struct broker_config *config, struct properties *idle_keys, struct err *err) {
    struct gates *gates = gates_open(config, err);
    struct placing *placing = gates ? placing_open(config, err) : NULL;
    bool ok =
        placing &&
        (!config->is_broker || !config->tiering_enable || check_tier(config, idle_keys, err)) &&
        (!config->is_controller || quorum_check(config, err)) &&
        (!config->http_listener.host || config->is_http_listener_auto || pages_check(config, err));
    placing_free(placing);
    gates_close(gates);
    return ok;
}
