#include "connect/store/connector_offsets.h"

#include "base/logger.h"
#include "connect/setup/client_settings.h"
#include "connect/setup/delivery.h"
#include "connect/store/worker_topics.h"

struct connector_offsets {
    const struct services *services;
    const char *name;
    struct source_offsets *own; /* Null unless it has a topic of its own. */
    bool lacks_copy;            /* Of the last write, in the worker's store. */
    struct arena arena;
};

static bool open_own(struct connector_offsets *offsets, const struct spec *spec, const char *topic,
                     admin_supplier *supply_admin, void *context, struct err *err) {
    const struct worker_config *worker = offsets->services->config;
    struct properties properties =
        client_settings_for_store(worker, &spec->properties, offsets->name);
    struct client_config config;
    klamm_admin *admin;
    bool ok = client_config_parse(&properties, &offsets->arena, &config, err) &&
              (admin = supply_admin(context, &properties, err)) &&
              worker_topics_ensure_offsets(admin, worker, topic, err);
    properties_free(&properties);
    if (!ok)
        return false;
    config.is_patient = config.never_creates_topics = true;
    offsets->own = source_offsets_new_take(topic_log_new(topic, &config, DROP_LATE_WRITES));
    return source_offsets_start(offsets->own, err);
}

struct connector_offsets *connector_offsets_open(const struct services *services,
                                                 const struct spec *spec, const char *name,
                                                 admin_supplier *supply_admin, void *context,
                                                 struct err *err) {
    struct connector_offsets *offsets = NEW(struct connector_offsets);
    *offsets = (struct connector_offsets){services, name};
    const char *topic = delivery_offsets_topic(spec, services->config);
    if (!topic || open_own(offsets, spec, topic, supply_admin, context, err))
        return offsets;
    connector_offsets_close(offsets);
    return NULL;
}

void connector_offsets_close(struct connector_offsets *offsets) {
    if (!offsets)
        return;
    source_offsets_free(offsets->own);
    arena_free(&offsets->arena);
    free(offsets);
}

bool connector_offsets_catch_up(struct connector_offsets *offsets, struct patience patience,
                                struct err *err) {
    return (!offsets->own || source_offsets_catch_up(offsets->own, patience, err)) &&
           source_offsets_catch_up(offsets->services->offsets, patience, err);
}

json_t *connector_offsets_get(struct connector_offsets *offsets, const json_t *partition) {
    json_t *offset =
        offsets->own ? source_offsets_get(offsets->own, offsets->name, partition) : NULL;
    return offset ? offset
                  : source_offsets_get(offsets->services->offsets, offsets->name, partition);
}

json_t *connector_offsets_list(struct connector_offsets *offsets) {
    json_t *workers = source_offsets_list(offsets->services->offsets, offsets->name);
    if (!offsets->own)
        return workers;
    json_t *entries = source_offsets_list(offsets->own, offsets->name);
    for (size_t i = 0; i < json_array_size(workers); i++) {
        json_t *entry = json_array_get(workers, i);
        json_t *newer =
            source_offsets_get(offsets->own, offsets->name, json_object_get(entry, "partition"));
        if (!newer)
            json_array_append(entries, entry);
        json_decref(newer);
    }
    json_decref(workers);
    return entries;
}

/* Writes to the worker's store those entries that remove an offset, or else the others. */
static bool copy(struct connector_offsets *offsets, const json_t *entries, bool is_for_removals,
                 struct patience patience, struct err *err) {
    json_t *chosen = json_array();
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        if (json_is_object(json_object_get(entry, "offset")) != is_for_removals)
            json_array_append(chosen, entry);
    }
    bool ok = json_array_size(chosen) == 0 ||
              source_offsets_write(offsets->services->offsets, offsets->name, chosen, NULL,
                                   patience, err);
    json_decref(chosen);
    return ok;
}

bool connector_offsets_write(struct connector_offsets *offsets, const json_t *entries,
                             struct producer *transaction, struct patience patience,
                             struct err *err) {
    const struct services *services = offsets->services;
    if (!offsets->own)
        return source_offsets_write(services->offsets, offsets->name, entries, transaction,
                                    patience, err);
    /* A removal must not uncover the copy (KAFKA-15018). */
    if (!copy(offsets, entries, true, patience, err) ||
        !source_offsets_write(offsets->own, offsets->name, entries, transaction, patience, err))
        return false;
    patience.deadline_ms =
        MIN(patience.deadline_ms, deadline_in(services->config->offset_flush_timeout_ms));
    bool is_copied = copy(offsets, entries, false, patience, err);
    if (!is_copied && !offsets->lacks_copy)
        LOG_WARN("connector %s: its offsets are stored, but not copied to the worker's: %s",
                 offsets->name, err->message);
    offsets->lacks_copy = !is_copied;
    return true;
}
