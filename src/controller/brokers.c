#include "controller/brokers.h"

#include "base/logger.h"
#include "base/text.h"
#include "controller/features.h"
#include "controller/partition_change.h"
#include "controller/soft_state.h"
#include "metadata/record.h"

#include <inttypes.h>

/* What has become of a broker and its logs. */
enum fate {
    FENCED,
    RESTARTED_CLEANLY,
    RESTARTED_UNCLEANLY, /* It may have lost what it had not flushed. */
    RESTARTED_EMPTIED,   /* It lacks a data folder or a replica that it had. */
    UNREGISTERED,
};

static void apply_fate(struct partition_change *change, int32_t broker_id, enum fate fate) {
    if (fate == FENCED)
        return;
    bool was_offline = broker_set_has(&change->offline, broker_id);
    broker_set_remove(&change->offline, broker_id);
    if (fate == RESTARTED_EMPTIED || (was_offline && fate != UNREGISTERED))
        partition_change_note_emptied(change, broker_id);
    else if (fate != RESTARTED_CLEANLY)
        partition_change_distrust(change, broker_id);
}

/* In `controller` the broker is already fenced or removed. */
static void withdraw(const struct controller *controller, int32_t broker_id, enum fate fate,
                     struct controller_step *step) {
    int64_t moved_count = 0, lost_count = 0;
    TREE_EACH(&controller->image.topics, struct topic_state, topic) {
        TREE_EACH(&topic->partitions, struct partition_state, partition) {
            if (!brokers_include(partition->replicas, partition->replica_count, broker_id))
                continue;
            struct partition_change change;
            partition_change_begin(&change, controller, topic, partition);
            apply_fate(&change, broker_id, fate);
            bool has_leader = partition_change_end(&change, step) != NO_BROKER;
            moved_count += partition->leader == broker_id && has_leader;
            lost_count += partition->leader == broker_id && !has_leader;
        }
    }
    if (moved_count + lost_count > 0 && controller->image.brokers.count > 1)
        logger_write(lost_count > 0 ? LOGGER_WARN : LOGGER_INFO,
                     "of the partitions that broker %d led, %" PRId64
                     " have a new leader and %" PRId64 " have none",
                     broker_id, moved_count, lost_count);
}

static struct broker_session *renew_session(const struct controller *controller, int32_t broker_id,
                                            const struct controller_step *step) {
    return broker_session_renew(controller->soft, broker_id,
                                step->now_ms + controller->config->broker_session_timeout_ms);
}

/* Registering */

static int32_t count_kept_folders(const struct broker_state *previous,
                                  const struct register_broker_request *request) {
    int32_t count = 0;
    for (int32_t i = 0; i < previous->directory_count; i++) {
        bool is_kept = false;
        for (int32_t j = 0; j < request->directory_count; j++)
            is_kept |= uuid_equal(previous->directories[i], request->directories[j]);
        count += is_kept;
    }
    return count;
}

/* A run holds the lock on each of its folders, so the previous one is over. The address tells a
 * restart from a copy of the disk on another machine. */
static bool is_restart_in_place(const struct broker_state *previous,
                                const struct register_broker_request *request) {
    return previous->endpoint_count > 0 &&
           text_equal(previous->endpoints[0].host, request->endpoints[0].host) &&
           previous->endpoints[0].port == request->endpoints[0].port &&
           count_kept_folders(previous, request) > 0;
}

static bool check_form(const struct image *image, const struct register_broker_request *request,
                       struct err *err) {
    if (!text_equal(request->cluster_id, image->cluster_id))
        return fail(
            err, INCONSISTENT_CLUSTER_ID,
            "the broker's folders belong to cluster %s, but the controller is of cluster %s",
            request->cluster_id, image->cluster_id);
    if (request->broker_id < 0 || uuid_is_zero(request->incarnation_id) ||
        request->endpoint_count < 1 || request->endpoint_count > MAX_BROKER_ENDPOINTS ||
        MAX(request->directory_count, request->directory_path_count) > MAX_LOG_DIRS)
        return fail(
            err, INVALID_REGISTRATION,
            "a broker needs an id, an incarnation, 1 to %d listeners and at most %d folders",
            MAX_BROKER_ENDPOINTS, MAX_LOG_DIRS);
    if (image->brokers.count >= MAX_BROKERS && !image_find_broker(image, request->broker_id))
        return fail(err, INVALID_REGISTRATION,
                    "a cluster may have at most %d brokers; unregister some", MAX_BROKERS);
    return check_level_is_supported(image->level, "broker", request->broker_id, request->min_level,
                                    request->max_level, err);
}

static bool check_id_is_free(const struct controller *controller,
                             const struct register_broker_request *request,
                             const struct controller_step *step, struct err *err) {
    int32_t id = request->broker_id;
    const struct controller_state *voter = image_find_controller(&controller->image, id);
    if (id == controller->config->node_id
            ? !controller->config->is_broker
            : voter && voter->is_controller_only && may_be_voter(controller->config, id))
        return fail(err, DUPLICATE_BROKER_REGISTRATION,
                    "node.id %d is a controller's; give this broker another", id);
    const struct broker_state *previous = image_find_broker(&controller->image, id);
    const struct broker_session *session = broker_session_find(controller->soft, id);
    if (!previous || !session || session->has_shut_down || session->deadline_ms <= step->now_ms ||
        is_restart_in_place(previous, request))
        return true;
    return fail(
        err, DUPLICATE_BROKER_REGISTRATION,
        "node.id %d is in use by the broker at %s:%d; stop that one, or give this one another", id,
        previous->endpoint_count > 0 ? previous->endpoints[0].host : "",
        previous->endpoint_count > 0 ? previous->endpoints[0].port : 0);
}

static enum fate fate_of(const struct broker_state *previous,
                         const struct register_broker_request *request) {
    if (!previous || request->lacks_replicas ||
        count_kept_folders(previous, request) < previous->directory_count)
        return RESTARTED_EMPTIED;
    return request->previous_broker_epoch == previous->epoch ? RESTARTED_CLEANLY
                                                             : RESTARTED_UNCLEANLY;
}

static void emit_registration(const struct register_broker_request *request, int64_t epoch,
                              struct controller_step *step) {
    struct broker_record_endpoint *endpoints =
        broker_record_endpoint_new(step->arena, request->endpoint_count);
    for (int32_t i = 0; i < request->endpoint_count; i++) {
        const struct register_broker_request_endpoint *from = &request->endpoints[i];
        endpoints[i] = (struct broker_record_endpoint){from->listener, from->host, from->port,
                                                       from->security_protocol};
    }
    WRITE_RECORD(step->records, broker_record, .broker_id = request->broker_id,
                 .broker_epoch = epoch, .incarnation_id = request->incarnation_id,
                 .is_fenced = true, .min_level = request->min_level,
                 .max_level = request->max_level, .rack = request->rack, .endpoints = endpoints,
                 .endpoint_count = request->endpoint_count, .directories = request->directories,
                 .directory_count = request->directory_count,
                 .directory_paths = request->directory_paths,
                 .directory_path_count = request->directory_path_count,
                 .cordoned_log_dirs = request->cordoned_log_dirs ? request->cordoned_log_dirs : "");
}

bool controller_register_broker(const struct controller *controller,
                                const struct register_broker_request *request, bool is_local,
                                struct controller_step *step, int64_t *broker_epoch,
                                struct err *err) {
    const struct image *image = &controller->image;
    int32_t id = request->broker_id;
    const struct broker_state *previous = image_find_broker(image, id);
    if (!check_form(image, request, err))
        return false;
    if (previous && uuid_equal(previous->incarnation_id, request->incarnation_id)) {
        *broker_epoch = previous->epoch;
        renew_session(controller, id, step);
        return true;
    }
    if (!is_local && !check_id_is_free(controller, request, step, err))
        return false;
    *broker_epoch = MAX(image->sequence, previous ? previous->epoch : 0) + 1;
    renew_session(controller, id, step)->has_shut_down = false;
    enum fate fate = fate_of(previous, request);
    LOG_INFO("broker %d at %s:%d registers in epoch %" PRId64 "%s", id, request->endpoints[0].host,
             request->endpoints[0].port, *broker_epoch,
             !previous                   ? ""
             : fate == RESTARTED_CLEANLY ? ", after a clean shutdown"
             : fate == RESTARTED_EMPTIED ? ", without all that it had"
                                         : ", after an unclean shutdown");
    size_t mark = step->records->size;
    emit_registration(request, *broker_epoch, step);
    withdraw(controller_foresee(controller, step, mark), id, fate, step);
    return true;
}

/* Running */

const struct broker_state *controller_identify_broker(const struct controller *controller,
                                                      int32_t broker_id, int64_t broker_epoch,
                                                      struct err *err) {
    const struct broker_state *broker = image_find_broker(&controller->image, broker_id);
    if (broker && broker->epoch == broker_epoch)
        return broker;
    if (broker_epoch > MAX(controller->image.sequence, broker ? broker->epoch : 0))
        fail(err, NOT_CONTROLLER, "epoch %" PRId64 " of broker %d is from a later controller",
             broker_epoch, broker_id);
    else if (!broker)
        fail(err, BROKER_ID_NOT_REGISTERED, "broker %d is not registered", broker_id);
    else
        fail(err, STALE_BROKER_EPOCH, "broker %d has epoch %" PRId64 ", not %" PRId64, broker_id,
             broker->epoch, broker_epoch);
    return NULL;
}

/* Returns the controller as it will be then. */
static const struct controller *set_fenced(const struct controller *controller,
                                           const struct broker_state *broker, bool is_fenced,
                                           struct controller_step *step) {
    size_t mark = step->records->size;
    struct broker_record record = broker_record_of(broker, step->arena);
    record.is_fenced = is_fenced;
    metadata_record_write(step->records, &broker_record_type, &record);
    return controller_foresee(controller, step, mark);
}

void controller_fence_broker(const struct controller *controller, const struct broker_state *broker,
                             struct controller_step *step) {
    withdraw(set_fenced(controller, broker, true, step), broker->id, FENCED, step);
}

bool controller_heartbeat(const struct controller *controller,
                          const struct broker_heartbeat_request *request,
                          struct controller_step *step, bool *is_fenced, struct err *err) {
    const struct broker_state *broker =
        controller_identify_broker(controller, request->broker_id, request->broker_epoch, err);
    if (!broker)
        return false;
    struct broker_session *session = renew_session(controller, broker->id, step);
    session->size_bytes = request->size_bytes;
    session->has_shut_down |= request->wants_shutdown;
    *is_fenced = session->has_shut_down || (broker->is_fenced && !request->is_ready);
    if (*is_fenced && !broker->is_fenced) {
        LOG_INFO("broker %d is fenced: it is shutting down", broker->id);
        controller_fence_broker(controller, broker, step);
    } else if (!*is_fenced && broker->is_fenced) {
        LOG_INFO("broker %d is unfenced", broker->id);
        controller_elect_where_needed(set_fenced(controller, broker, false, step), step);
    }
    return true;
}

bool controller_unregister_broker(const struct controller *controller, int32_t broker_id,
                                  struct controller_step *step, struct err *err) {
    if (!image_find_broker(&controller->image, broker_id))
        return fail(err, BROKER_ID_NOT_REGISTERED, "broker %d is not registered", broker_id);
    LOG_INFO("broker %d is unregistered, on request", broker_id);
    broker_session_end(controller->soft, broker_id);
    size_t mark = step->records->size;
    WRITE_RECORD(step->records, remove_broker_record, broker_id);
    withdraw(controller_foresee(controller, step, mark), broker_id, UNREGISTERED, step);
    return true;
}
