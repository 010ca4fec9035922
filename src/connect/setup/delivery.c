#include "connect/setup/delivery.h"

#include "base/text.h"
#include "connect/sdk/error.h"
#include "connect/setup/client_settings.h"

#define SUPPORT_KEY "exactly.once.support"
#define BOUNDARY_KEY "transaction.boundary"
#define INTERVAL_KEY "transaction.boundary.interval.ms"
#define TOPIC_KEY "offsets.storage.topic"

static const klamm_source_class *class_of(const struct spec *spec) {
    return (const klamm_source_class *)spec->connector->class;
}

enum boundary delivery_boundary(const struct spec *spec) {
    const char *word = klamm_config_text(spec->common, BOUNDARY_KEY);
    return text_equal(word, "connector")  ? BOUNDARY_CONNECTOR
           : text_equal(word, "interval") ? BOUNDARY_INTERVAL
                                          : BOUNDARY_POLL;
}

int64_t delivery_interval_ms(const struct spec *spec, const struct worker_config *worker) {
    return klamm_config_has(spec->common, INTERVAL_KEY)
               ? klamm_config_integer(spec->common, INTERVAL_KEY)
               : worker->offset_flush_interval_ms;
}

bool delivery_is_promised(const struct spec *spec) {
    struct err why;
    return class_of(spec)->check_exactly_once &&
           error_check_take(class_of(spec)->check_exactly_once(spec->connector), &why);
}

/* Other addresses may be the same cluster's. Its offsets are then only written twice. */
static bool writes_to_workers_cluster(const struct spec *spec, const struct worker_config *worker) {
    struct properties producer =
        client_settings_for(worker, &spec->properties, (struct unit){"", NO_TASK}, ROLE_PRODUCER);
    const char *ours = properties_get(&worker->properties, "bootstrap.servers");
    const char *theirs = properties_get(&producer, "bootstrap.servers");
    bool is_same = !theirs || text_equal(ours, theirs);
    properties_free(&producer);
    return is_same;
}

const char *delivery_offsets_topic(const struct spec *spec, const struct worker_config *worker) {
    const char *topic = klamm_config_text(spec->common, TOPIC_KEY);
    /* A transaction stays within one cluster. */
    if (!topic && worker->exactly_once == EXACTLY_ONCE_ENABLED)
        topic = worker->offset_topic;
    bool is_workers = topic && worker_is_distributed(worker) &&
                      text_equal(topic, worker->offset_topic) &&
                      writes_to_workers_cluster(spec, worker);
    return is_workers ? NULL : topic;
}

static void check_support(struct spec *spec, const struct worker_config *worker, bool may_ask) {
    if (!text_equal(klamm_config_text(spec->common, SUPPORT_KEY), "required"))
        return;
    if (worker->exactly_once != EXACTLY_ONCE_ENABLED)
        klamm_config_reject(spec->common, SUPPORT_KEY,
                            "This worker does not have exactly-once source support enabled.");
    struct err why;
    if (!class_of(spec)->check_exactly_once)
        klamm_config_reject(spec->common, SUPPORT_KEY,
                            "The connector does not implement the API required for preflight "
                            "validation of exactly-once source support. If its manual says that it "
                            "delivers exactly once, set exactly.once.support=requested.");
    else if (may_ask &&
             !error_check_take(class_of(spec)->check_exactly_once(spec->connector), &why))
        klamm_config_reject(spec->common, SUPPORT_KEY,
                            "The connector does not support exactly-once semantics with the "
                            "provided configuration. %s",
                            why.message);
}

static void check_boundary(struct spec *spec, bool may_ask) {
    const klamm_source_class *class = class_of(spec);
    if (delivery_boundary(spec) == BOUNDARY_CONNECTOR &&
        (!class->sets_boundaries || (may_ask && !class->sets_boundaries(spec->connector))))
        klamm_config_reject(spec->common, BOUNDARY_KEY,
                            "The connector does not support connector-defined transaction "
                            "boundaries with the given configuration. Please reconfigure it to use "
                            "a different transaction boundary definition.");
}

static void check_topic(struct spec *spec, const struct worker_config *worker) {
    const char *topic = klamm_config_text(spec->common, TOPIC_KEY);
    if (topic && !*topic)
        klamm_config_reject(spec->common, TOPIC_KEY,
                            "Invalid value  for configuration " TOPIC_KEY
                            ": String must be non-empty");
    else if (topic &&
             (text_equal(topic, worker->config_topic) || text_equal(topic, worker->status_topic)))
        klamm_config_reject(spec->common, TOPIC_KEY,
                            "Topic '%s' holds the worker's connectors or their statuses; expected "
                            "another for offsets",
                            topic);
}

void delivery_check(struct spec *spec, const struct worker_config *worker) {
    bool may_ask = spec->connector->complaints.count == 0;
    check_support(spec, worker, may_ask);
    check_boundary(spec, may_ask);
    check_topic(spec, worker);
}
