#include "server/tiering/tiering.h"

#include "base/metrics.h"
#include "base/text.h"
#include "os/pool.h"
#include "server/data_folders.h"
#include "server/publisher.h"
#include "server/tiering/leftovers.h"
#include "tier/reader.h"

#include <strings.h>

enum { CACHE_AGING_MS = 10000 };

struct tiering {
    struct broker *broker;
    struct tier *tier;
    struct tier_reader *reader;

    /* From the start on. */
    const struct view *view;
    struct wards *wards;
    struct leftovers *leftovers;
    struct waiter catalog_waiter;
    struct timer aging_timer;
};

bool tiering_check_image(const struct broker_config *config, const struct image *image,
                         struct err *err) {
    if (!config->is_broker || config->tiering_enable)
        return true;
    TREE_EACH(&image->topics, struct topic_state, topic) {
        if (properties_get(&topic->settings, "remote.storage.enable") &&
            topic_config_resolve(config, &topic->settings).remote_storage_enable)
            return fail(err, INVALID_CONFIG,
                        "topic '%s' has remote.storage.enable=true, but tiered storage is off; set "
                        "remote.log.storage.system.enable=true until no topic is tiered",
                        topic->name);
    }
    return true;
}

struct tiering *tiering_open(struct broker *broker, struct partition_services *services,
                             struct err *err) {
    struct tier *tier = tier_open(broker->static_config, err);
    if (!tier)
        return NULL;
    struct tiering *tiering = NEW(struct tiering);
    tiering->broker = broker;
    tiering->tier = services->tier = tier;
    tiering->reader = services->tier_reader = tier_reader_new(tier, broker->static_config);
    return tiering;
}

/* Following the metadata */

static bool has_new_leader(const struct hosted_topic *before, const struct hosted_topic *after,
                           int32_t index) {
    return topic_find_partition(before->state, index)->leader_epoch !=
           topic_find_partition(after->state, index)->leader_epoch;
}

static void topic_changed(void *context, const void *old_value, const void *new_value) {
    struct tiering *tiering = context;
    const struct hosted_topic *before = old_value, *after = new_value,
                              *either = after ? after : before;
    ASSERT(either);
    if (!after)
        leftovers_stir(tiering->leftovers);
    if (!(before && before->config.remote_storage_enable) && !either->config.remote_storage_enable)
        return;
    bool is_all_new =
        !before || !after || !properties_equal(&before->state->settings, &after->state->settings);
    for (int32_t i = 0; i < either->partition_count; i++) {
        const struct partition *was =
            before && i < before->partition_count ? before->partitions[i] : NULL;
        const struct partition *is = after ? after->partitions[i] : NULL;
        if (was != is || (is && (is_all_new || has_new_leader(before, after, i))))
            wards_stir(tiering->wards, (struct partition_id){either->state->id, i});
    }
}

static int order_topics(const void *a, const void *b) {
    return hosted_topic_compare_id(&((const struct hosted_topic *)a)->state->id, b);
}

void tiering_note_view(struct tiering *tiering, const struct view *view) {
    if (!tiering || !tiering->wards)
        return;
    const struct view *before = tiering->view;
    tiering->view = shared_ref(view);
    tree_diff(before ? &before->topics : &(struct tree){0}, &view->topics, order_topics,
              topic_changed, tiering);
    if (!before || before->config != view->config) {
        tier_configure(tiering->tier, view->config);
        wards_stir_all(tiering->wards);
    }
    shared_unref(before);
}

/* Starting */

static void tell_of_catalog(void *context) {
    waiter_wake(&((struct tiering *)context)->catalog_waiter);
}

static void catalog_became_ready(struct waiter *waiter) {
    struct tiering *tiering = CONTAINER_OF(waiter, struct tiering, catalog_waiter);
    wards_stir_all(tiering->wards);
    leftovers_stir(tiering->leftovers);
}

static void copy_outlived_topic(void *context, struct uuid topic_id) {
    leftovers_suspect(((struct tiering *)context)->leftovers, topic_id);
}

static void age_cache(struct timer *timer) {
    struct tiering *tiering = CONTAINER_OF(timer, struct tiering, aging_timer);
    tier_reader_age(tiering->reader);
    timer_start(tiering->broker->control_loop, timer, CACHE_AGING_MS, age_cache);
}

static char *format_own_address(const struct broker_config *config,
                                const struct listeners *listeners) {
    const char *name = config->tier_catalog_listener;
    const struct listener *listener;
    for (size_t i = 0; (listener = listeners_at(listeners, i)); i++) {
        if (name ? strcasecmp(listener->config->name, name) == 0
                 : listener->config->is_inter_broker)
            break;
    }
    ASSERT(listener);
    return text_printf(strchr(listener->advertised_host, ':') ? "[%s]:%d" : "%s:%d",
                       listener->advertised_host, listener->advertised_port);
}

void tiering_start(struct tiering *tiering, const struct listeners *listeners) {
    if (!tiering)
        return;
    struct broker *broker = tiering->broker;
    const struct view *view = publisher_view(broker->publisher);
    object_store_set_cluster(tiering->tier->store, view->image.cluster_id);
    tiering->wards = wards_new(broker, tiering->tier, copy_outlived_topic, tiering);
    tiering->leftovers = leftovers_new(broker, tiering->tier, tiering->wards);
    waiter_init(&tiering->catalog_waiter, broker->control_loop, catalog_became_ready);
    char *address = format_own_address(broker->static_config, listeners);
    catalog_start(tiering->tier->catalog,
                  &(struct catalog_options){broker->folders->journal_path, address, tell_of_catalog,
                                            tiering});
    free(address);
    tiering_note_view(tiering, view);
    age_cache(&tiering->aging_timer);
}

void tiering_write_metrics(struct tiering *tiering, struct buffer *out) {
    /* The control loop takes one more turn after tiering_join(). */
    if (!tiering || !tiering->wards || tiering->tier->is_stopping)
        return;
    tier_write_metrics(tiering->tier, out);
    metrics_write_one(out, "klamm_tier_backlog_bytes", "gauge",
                      "Bytes of closed segments that this broker has yet to copy to the tier.",
                      wards_backlog_bytes(tiering->wards));
    metrics_write_one(out, "klamm_tier_cache_bytes", "gauge",
                      "Bytes of tiered data kept in memory.",
                      tier_reader_size_bytes(tiering->reader));
}

/* Stopping */

void tiering_stop(struct tiering *tiering) {
    if (!tiering)
        return;
    tier_interrupt(tiering->tier);
    if (!tiering->wards)
        return;
    timer_stop(tiering->broker->control_loop, &tiering->aging_timer);
    leftovers_stop(tiering->leftovers);
    wards_stop(tiering->wards);
}

void tiering_join(struct tiering *tiering) {
    if (!tiering)
        return;
    if (tiering->wards) {
        leftovers_join(tiering->leftovers);
        wards_join(tiering->wards);
    }
    tier_reader_free(tiering->reader);
    tiering->reader = NULL;
    catalog_close(tiering->tier->catalog);
    tiering->tier->catalog = NULL;
}

void tiering_free(struct tiering *tiering) {
    if (!tiering)
        return;
    if (tiering->wards) {
        leftovers_free(tiering->leftovers);
        wards_free(tiering->wards);
    }
    shared_unref(tiering->view);
    tier_reader_free(tiering->reader);
    tier_close(tiering->tier);
    free(tiering);
}
