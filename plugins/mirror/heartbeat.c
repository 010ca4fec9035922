/* MirrorHeartbeatConnector: writes the time to the target's topic `heartbeats`. Other mirrors copy
 * that topic on, which shows where a cluster's records reach, and how soon. */
#include "classes.h"
#include "flow.h"
#include "formats.h"
#include "timer.h"

#include <time.h>

/* Of the connector, and of its one task. */
struct heart {
    struct mirror_flow flow;
    struct mirror_timer beat;
};

static klamm_error *start_task(klamm_context *context, const klamm_config *config, void **state) {
    klamm_error *error = mirror_flow_open(context, config, sizeof(struct heart), state);
    struct heart *heart = *state;
    heart->beat = mirror_timer_new(config, "emit.heartbeats");
    return error;
}

/* As in Kafka, `enabled` has no say: MirrorMaker sends heartbeats along flows that are off. */
static klamm_error *start(klamm_context *context, const klamm_config *config, void **state) {
    klamm_error *error = start_task(context, config, state);
    struct heart *heart = *state;
    if (error || mirror_timer_is_off(&heart->beat))
        return error;
    error = mirror_flow_lend_admin(&heart->flow, MIRROR_TARGET);
    return error
               ? error
               : mirror_flow_create_own_topic(&heart->flow, MIRROR_TARGET, MIRROR_HEARTBEATS_TOPIC,
                                              "heartbeats.topic.replication.factor");
}

static klamm_error *plan(void *state, int32_t max_tasks) {
    (void)max_tasks;
    struct heart *heart = state;
    if (!mirror_timer_is_off(&heart->beat))
        klamm_plan_task(heart->flow.context, NULL, 0);
    return NULL;
}

static klamm_error *beat(struct mirror_flow *flow) {
    const char *source = flow->naming.source_alias, *target = flow->naming.target_alias;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t time_ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
    klamm_arena_clear(flow->scratch);
    klamm_record record =
        mirror_record(MIRROR_HEARTBEATS_TOPIC, mirror_heartbeat_key(source, target, flow->scratch),
                      mirror_heartbeat_value(time_ms, flow->scratch));
    record.timestamp_ms = time_ms;
    klamm_value pairs[] = {klamm_text_value("sourceClusterAlias"), klamm_text_value(source),
                           klamm_text_value("targetClusterAlias"), klamm_text_value(target)};
    klamm_error *error = klamm_source_emit(flow->context, &record);
    return error ? error : mirror_mark_zero(flow->context, pairs, COUNT_OF(pairs) / 2);
}

static klamm_error *poll_task(void *state) {
    struct heart *heart = state;
    klamm_error *error = NULL;
    if (mirror_timer_is_due(&heart->beat)) {
        mirror_timer_restart(&heart->beat);
        error = beat(&heart->flow);
    }
    mirror_timer_rest(heart->flow.context, &heart->beat, NULL);
    return error;
}

static void stop(void *state) { mirror_flow_close(state); }

static void check(klamm_config *config) {
    mirror_check_names(config);
    mirror_check_factor(config, "heartbeats.topic.replication.factor");
    mirror_check_clients(config, MIRROR_TARGET);
}

static klamm_error *check_offset(const klamm_config *config, const klamm_value *partition,
                                 const klamm_value *offset) {
    (void)config;
    struct mirror_offset_form form = {{"sourceClusterAlias", "targetClusterAlias"},
                                      .is_always_zero = true};
    return mirror_check_offset(form, partition, offset);
}

static const klamm_key keys[] = {
    MIRROR_FLOW_KEYS,
    MIRROR_TIMER_KEYS("emit.heartbeats", "true", "1", "write a heartbeat"),
    MIRROR_FACTOR_KEY("heartbeats.topic.replication.factor", KLAMM_KEY_SHORT, "3",
                      "the topic of heartbeats"),
};

const klamm_source_class mirror_heartbeat_class = {
    .base = {sizeof(klamm_source_class), KLAMM_KIND_SOURCE,
             MIRROR_CLASS("MirrorHeartbeatConnector"), .keys = keys, .key_count = COUNT_OF(keys),
             .check = check},
    .planner = {.start = start, .plan = plan, .stop = stop},
    .start = start_task,
    .poll = poll_task,
    .stop = stop,
    .check_offset = check_offset,
};
