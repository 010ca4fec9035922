#include "fixture.h"

#include "controller/duties.h"
#include "controller/replicas.h"
#include "controller/topics.h"
#include "metadata/levels.h"
#include "metadata/record.h"

static void fixture_free(void *subject) {
    struct fixture *f = subject;
    controller_free(&f->controller);
    buffer_free(&f->records);
    buffer_free(&f->journal);
}

bool settle(struct fixture *f, bool ok) {
    EXPECT(ok || f->records.size == 0);
    controller_replay(&f->controller, buffer_bytes(&f->records));
    f->controller.image.sequence += f->records.size > 0;
    buffer_append(&f->journal, f->records.data, f->records.size);
    f->records.size = 0;
    return ok;
}

void fail_over_to(struct fixture *f, const struct image *image) {
    struct controller successor;
    controller_init(&successor, image, f->controller.config);
    controller_free(&f->controller);
    f->controller = successor;
    controller_activate(&f->controller, &f->step);
    settle(f, true);
}

struct fixture *fixture_new(struct test *t, const char *const *settings) {
    struct config_sources sources = {.overrides = settings};
    while (settings[sources.override_count])
        sources.override_count++;
    struct broker_config *config = broker_config_load(&sources, t->err);
    EXPECT_OK(config);
    struct fixture *f = ARENA_NEW(t->arena, struct fixture);
    f->t = t;
    f->step = (struct controller_step){0, 1000 * DAY_MS, t->rng, t->arena, &f->records};
    controller_init(&f->controller, &(struct image){0}, config);
    shared_unref(config);
    arena_defer(t->arena, fixture_free, f);
    WRITE_RECORD(&f->records, cluster_record, "cluster");
    settle(f, true);
    fail_over_to(f, &f->controller.image);
    for (int32_t id = 1; id <= BROKER_COUNT; id++)
        start_broker(f, id, WITH_EMPTY_DISK);
    return f;
}

void advance_ms(struct fixture *f, int64_t duration_ms) {
    f->step.now_ms += duration_ms;
    TREE_EACH(&f->controller.image.brokers, struct broker_state, broker) {
        if (!broker->is_fenced && !f->is_silent[broker->id])
            EXPECT(heartbeat(f, broker->id, broker->epoch));
    }
    while (controller_do_next_duty(&f->controller, &f->step))
        settle(f, true);
}

struct bytes snapshot_of(struct fixture *f, const struct image *image) {
    struct buffer out = {0};
    image_write_snapshot(image, f->step.wall_ms, &out);
    struct bytes copy = arena_bytes(f->t->arena, buffer_bytes(&out));
    buffer_free(&out);
    return copy;
}

/* Brokers */

struct register_broker_request *registration(struct fixture *f, int32_t id) {
    struct arena *arena = f->t->arena;
    const struct broker_state *previous = image_find_broker(&f->controller.image, id);
    struct register_broker_request *request = register_broker_request_new(arena);
    request->broker_id = id;
    request->cluster_id = "cluster";
    request->incarnation_id = uuid_random(f->t->rng);
    request->min_level = FIRST_LEVEL;
    request->max_level = LATEST_LEVEL;
    request->endpoints = register_broker_request_endpoint_new(arena, 1);
    request->endpoints[0] =
        (struct register_broker_request_endpoint){"PLAINTEXT", "host", 9090 + id};
    request->directories = ARENA_NEW(arena, struct uuid);
    request->directories[0] = previous ? previous->directories[0] : uuid_random(f->t->rng);
    request->endpoint_count = request->directory_count = 1;
    return request;
}

bool send_registration(struct fixture *f, const struct register_broker_request *request) {
    int64_t epoch;
    if (!settle(f, controller_register_broker(&f->controller, request, false, &f->step, &epoch,
                                              f->t->err)))
        return false;
    EXPECT_INT(epoch, epoch_of(f, request->broker_id));
    return true;
}

int64_t epoch_of(struct fixture *f, int32_t id) {
    return image_find_broker(&f->controller.image, id)->epoch;
}

static bool send_heartbeat(struct fixture *f, struct broker_heartbeat_request request) {
    bool is_fenced;
    if (!settle(f, controller_heartbeat(&f->controller, &request, &f->step, &is_fenced, f->t->err)))
        return false;
    EXPECT(is_fenced != image_broker_is_active(&f->controller.image, request.broker_id));
    return true;
}

bool heartbeat(struct fixture *f, int32_t id, int64_t epoch) {
    return send_heartbeat(f, (struct broker_heartbeat_request){id, epoch, .is_ready = true});
}

void shut_down(struct fixture *f, int32_t id) {
    EXPECT(send_heartbeat(f, (struct broker_heartbeat_request){id, epoch_of(f, id), true, true}));
}

void kill_broker(struct fixture *f, int32_t id) {
    controller_broker_is_gone(&f->controller, id, epoch_of(f, id), &f->step);
    settle(f, true);
}

void start_broker(struct fixture *f, int32_t id, enum disk disk) {
    struct test *t = f->t;
    struct register_broker_request *request = registration(f, id);
    if (disk == AFTER_CLEAN_SHUTDOWN)
        request->previous_broker_epoch = epoch_of(f, id);
    else if (disk == WITH_EMPTY_DISK)
        request->directories[0] = uuid_random(t->rng);
    EXPECT_OK(send_registration(f, request) && heartbeat(f, id, epoch_of(f, id)));
}

/* Topics */

bool create(struct fixture *f, const char *name, int32_t *replicas, int32_t count) {
    struct properties settings = {0};
    struct topic_spec spec = {name, 1, count, &settings};
    struct uuid id;
    return settle(f, controller_create_topic(&f->controller, &spec,
                                             &(struct placement){1, count, replicas}, &f->step, &id,
                                             f->t->err));
}

bool set(struct fixture *f, int type, const char *name, const char *key, const char *value) {
    struct setting_change change = {value ? CONFIG_SET : CONFIG_DELETE, key, value};
    struct settings_request request = {type, name, false, &change, 1};
    return settle(f, controller_alter_settings(&f->controller, &request, &f->step, f->t->err));
}

const struct topic_state *topic_named(struct fixture *f, const char *name) {
    return image_find_topic(&f->controller.image, name);
}

const struct partition_state *partition_of(struct fixture *f, const char *name) {
    return topic_find_partition(topic_named(f, name), 0);
}

static void add_list(struct buffer *text, const char *name, const int32_t *ids, int32_t count) {
    for (int32_t i = 0; i < count; i++)
        buffer_printf(text, "%s%s %d", i == 0 && text->size > 0 ? ", " : "", i == 0 ? name : "",
                      ids[i]);
}

const char *describe(struct fixture *f, const char *name, bool with_replicas) {
    const struct partition_state *state = partition_of(f, name);
    struct buffer text = {0};
    if (with_replicas) {
        add_list(&text, "replicas", state->replicas, state->replica_count);
        add_list(&text, "adding", state->adding, state->adding_count);
        add_list(&text, "removing", state->removing, state->removing_count);
        buffer_printf(&text, ", ");
    }
    buffer_printf(&text, "leader %d in epoch %d", state->leader, state->leader_epoch);
    add_list(&text, "isr", state->isr, state->isr_count);
    add_list(&text, "elr", state->elr, state->elr_count);
    add_list(&text, "last", &state->last_known_leader, state->last_known_leader != NO_BROKER);
    add_list(&text, "offline", state->offline, state->offline_count);
    if (state->awaits_log_ends)
        buffer_printf(&text, ", awaits log ends");
    const char *copy = arena_text(f->t->arena, buffer_text(&text));
    buffer_free(&text);
    return copy;
}

/* Replicas */

struct alter_isr_request_partition *proposal(struct fixture *f, const char *name, int32_t *isr,
                                             int32_t count) {
    const struct partition_state *state = partition_of(f, name);
    struct alter_isr_request_partition *what = alter_isr_request_partition_new(f->t->arena, 1);
    *what = (struct alter_isr_request_partition){
        topic_named(f, name)->id,
        0,
        state->leader_epoch,
        state->partition_epoch,
        .members = alter_isr_request_member_new(f->t->arena, count),
        .member_count = count};
    for (int32_t i = 0; i < count; i++)
        what->members[i] = (struct alter_isr_request_member){isr[i], epoch_of(f, isr[i])};
    return what;
}

bool send_proposal(struct fixture *f, int32_t from,
                   const struct alter_isr_request_partition *what) {
    bool ok = controller_alter_isr(&f->controller, from, what, &f->step, f->t->err);
    settle(f, true);
    return ok;
}

void set_isr(struct fixture *f, const char *name, int32_t *isr, int32_t count) {
    struct test *t = f->t;
    EXPECT_OK(send_proposal(f, partition_of(f, name)->leader, proposal(f, name, isr, count)));
}

static void send_report(struct fixture *f, int32_t id,
                        struct report_replicas_request_replica what) {
    EXPECT(settle(f, controller_report_replica(&f->controller, id, &what, &f->step, f->t->err)));
}

void report(struct fixture *f, const char *name, int32_t id, enum replica_condition condition) {
    send_report(
        f, id,
        (struct report_replicas_request_replica){topic_named(f, name)->id, 0, (int8_t)condition});
}

void report_log_end(struct fixture *f, const char *name, int32_t id, int32_t last_epoch,
                    int64_t end_offset) {
    send_report(f, id,
                (struct report_replicas_request_replica){topic_named(f, name)->id, 0,
                                                         REPLICA_LOG_END, last_epoch, end_offset});
}
