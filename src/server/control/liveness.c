#include "server/control/liveness.h"

#include "base/logger.h"
#include "schema/api_versions.h"
#include "server/control/controller_runtime.h"
#include "server/control/feed.h"

enum {
    LOOK_INTERVAL_MS = 250,
    ABSENCE_MS = 250, /* Longer than a broker takes between two polls. */
    /* A dying process closes its connections and its listener in no set order, so the first probes
     * follow one another closely. */
    FIRST_BACKOFF_MS = 10,
    LAST_BACKOFF_MS = 1000,
    PROBE_TIMEOUT_MS = 1000,
    MAX_RESPONSE_BYTES = 64 * 1024,
};

struct suspect {
    struct table_entry entry;
    struct liveness *liveness;
    int32_t broker_id;
    int64_t broker_epoch;
    bool is_dropped;
    struct outbound *outbound;
    struct exchange exchange;
    struct api_versions_request request;
    struct api_versions_response response;
    struct arena arena;
    struct timer pause;
    int64_t backoff_ms;
};

struct liveness {
    struct control *control;
    struct timer timer; /* Running while it is started. */
    struct table suspects;
};

struct liveness *liveness_new(struct control *control) {
    struct liveness *liveness = NEW(struct liveness);
    liveness->control = control;
    return liveness;
}

void liveness_free(struct liveness *liveness) { free(liveness); }

static struct loop *loop_of(const struct liveness *liveness) {
    return liveness->control->broker->control_loop;
}

static bool is_absent(const struct liveness *liveness, const struct broker_state *broker) {
    const struct control *control = liveness->control;
    if (broker->is_fenced || broker->id == control->broker->node_id || broker->endpoint_count == 0)
        return false;
    const struct follower *follower = TABLE_FIND(feed_followers(control->feed), &broker->id,
                                                 sizeof(broker->id), struct follower, entry);
    return !follower || follower->has_hung_up ||
           (follower->parked_count == 0 &&
            loop_now_ms(loop_of(liveness)) - follower->answered_ms >= ABSENCE_MS);
}

static bool is_still_absent(const struct suspect *suspect) {
    const struct broker_state *broker =
        image_find_broker(feed_image(suspect->liveness->control->feed), suspect->broker_id);
    return broker && broker->epoch == suspect->broker_epoch && is_absent(suspect->liveness, broker);
}

static void drop(struct suspect *suspect) {
    struct liveness *liveness = suspect->liveness;
    suspect->is_dropped = true;
    table_remove(&liveness->suspects, &suspect->entry);
    timer_stop(loop_of(liveness), &suspect->pause);
    outbound_free(suspect->outbound);
    free(suspect);
}

static void probe(struct timer *timer);

static void probed(struct exchange *exchange) {
    struct suspect *suspect = CONTAINER_OF(exchange, struct suspect, exchange);
    struct liveness *liveness = suspect->liveness;
    arena_free(&suspect->arena);
    if (suspect->is_dropped)
        return;
    suspect->backoff_ms = MIN(MAX(2 * suspect->backoff_ms, FIRST_BACKOFF_MS), LAST_BACKOFF_MS);
    if (exchange->was_refused && is_still_absent(suspect)) {
        LOG_WARN("broker %d is gone: %s", suspect->broker_id, exchange->err.message);
        suspect->backoff_ms = LAST_BACKOFF_MS;
        controller_runtime_broker_is_gone(liveness->control->runtime, suspect->broker_id,
                                          suspect->broker_epoch);
    }
    timer_start(loop_of(liveness), &suspect->pause, suspect->backoff_ms, probe);
}

static void probe(struct timer *timer) {
    struct suspect *suspect = CONTAINER_OF(timer, struct suspect, pause);
    if (!is_still_absent(suspect)) {
        drop(suspect);
        return;
    }
    suspect->request = api_versions_request_defaults;
    suspect->exchange = (struct exchange){
        EXCHANGE(api_versions, 0, 0, &suspect->request, &suspect->response),
        .arena = &suspect->arena,
        .timeout_ms = PROBE_TIMEOUT_MS,
        .done = probed,
    };
    outbound_send(suspect->outbound, &suspect->exchange);
}

static void add_suspect(struct liveness *liveness, const struct broker_state *broker) {
    struct outbound_options options = {
        .host = broker->endpoints[0].host,
        .port = broker->endpoints[0].port,
        .client_id = "klamm-controller",
        .connect_timeout_ms = PROBE_TIMEOUT_MS,
        .max_response_bytes = MAX_RESPONSE_BYTES,
        /* A controller need not have a certificate that brokers accept. */
        .is_mute = protocol_has_tls((enum security_protocol)broker->endpoints[0].security_protocol),
    };
    struct suspect *suspect = NEW(struct suspect);
    suspect->liveness = liveness;
    suspect->broker_id = broker->id;
    suspect->broker_epoch = broker->epoch;
    suspect->outbound = outbound_new(loop_of(liveness), liveness->control->lookup_pool, &options);
    table_add(&liveness->suspects, &suspect->entry, &suspect->broker_id, sizeof(broker->id));
    probe(&suspect->pause);
}

static void look(struct timer *timer) {
    struct liveness *liveness = CONTAINER_OF(timer, struct liveness, timer);
    timer_start(loop_of(liveness), timer, LOOK_INTERVAL_MS, look);
    TABLE_EACH(&liveness->suspects, struct suspect, suspect, entry) {
        if (!is_still_absent(suspect))
            drop(suspect);
    }
    TREE_EACH(&feed_image(liveness->control->feed)->brokers, struct broker_state, broker) {
        if (is_absent(liveness, broker) &&
            !table_find(&liveness->suspects, &broker->id, sizeof(broker->id)))
            add_suspect(liveness, broker);
    }
}

void liveness_start(struct liveness *liveness) {
    timer_start(loop_of(liveness), &liveness->timer, 0, look);
}

void liveness_look_soon(struct liveness *liveness) {
    if (timer_is_running(&liveness->timer))
        liveness_start(liveness);
}

void liveness_stop(struct liveness *liveness) {
    timer_stop(loop_of(liveness), &liveness->timer);
    TABLE_EACH(&liveness->suspects, struct suspect, suspect, entry) {
        drop(suspect);
    }
}
