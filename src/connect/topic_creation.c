#include "connect/topic_creation.h"

#include "connect/sdk/error.h"

static klamm_property *public_properties(const struct properties *properties) {
    klamm_property *array = NEW_ARRAY(klamm_property, properties->entries.count);
    for (size_t i = 0; i < properties->entries.count; i++)
        array[i] =
            (klamm_property){properties->entries.items[i].key, properties->entries.items[i].value};
    return array;
}

klamm_admin *admin_of_properties(const struct properties *properties, struct err *err) {
    klamm_property *array = public_properties(properties);
    klamm_admin_options options = {sizeof(options), (uint32_t)properties->entries.count, array};
    klamm_admin *admin;
    bool ok = error_check_take(klamm_admin_open(&options, &admin), err);
    free(array);
    return ok ? admin : NULL;
}

static bool create(klamm_admin *admin, const struct topic_plan *plan, struct err *err) {
    klamm_property *settings = public_properties(&plan->settings);
    klamm_topic_options options = {
        .struct_size = sizeof(options),
        .partition_count = MAX(plan->partition_count, 0),
        .replication_factor = MAX(plan->replication_factor, 0),
        .settings = settings,
        .setting_count = plan->settings.entries.count,
    };
    bool ok = error_check_take(klamm_admin_create_topic(admin, plan->name, &options), err);
    free(settings);
    return ok || err->code == TOPIC_ALREADY_EXISTS ||
           err_prefix(err, "creating topic '%s'", plan->name);
}

/* It looks first, since whoever may write to a topic need not be allowed to create it. */
bool topic_ensure(klamm_admin *admin, const struct topic_plan *plan, int32_t *partition_count,
                  struct err *err) {
    klamm_topic_list *list;
    if (!error_check_take(klamm_admin_describe_topics(admin, &plan->name, 1, NULL, &list), err))
        return false;
    *partition_count = (int32_t)klamm_topic_partition_count(klamm_topic_list_get(list, 0));
    klamm_topic_list_free(list);
    return *partition_count > 0 || create(admin, plan, err);
}
