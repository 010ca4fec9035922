#include "controller/duties.h"

#include "base/logger.h"
#include "controller/balancer.h"
#include "controller/brokers.h"
#include "controller/elections.h"
#include "controller/partition_change.h"
#include "controller/settings.h"
#include "controller/soft_state.h"

void controller_activate(struct controller *controller, struct controller_step *step) {
    TREE_EACH(&controller->image.brokers, struct broker_state, broker) {
        if (!broker->is_fenced)
            broker_session_renew(controller->soft, broker->id,
                                 step->now_ms + controller->config->broker_session_timeout_ms);
    }
    controller_schedule_rebalance(controller, step);
    controller_record_min_isr(controller, step);
    /* This node's own file may allow unclean elections where its predecessor's did not. */
    controller_elect_where_needed(controller, step);
}

static bool expire_a_session(struct controller *controller, struct controller_step *step) {
    TABLE_EACH(&controller->soft->sessions, struct broker_session, session, entry) {
        if (session->deadline_ms > step->now_ms)
            continue;
        const struct broker_state *broker =
            image_find_broker(&controller->image, session->broker_id);
        broker_session_end(controller->soft, broker->id);
        if (!broker->is_fenced) {
            LOG_WARN("broker %d is fenced: no heartbeat for %d ms", broker->id,
                     controller->config->broker_session_timeout_ms);
            controller_fence_broker(controller, broker, step);
        }
        return true;
    }
    return false;
}

bool controller_do_next_duty(struct controller *controller, struct controller_step *step) {
    return expire_a_session(controller, step) || controller_rebalance_if_due(controller, step) ||
           controller_advance_balancer(controller, step);
}

void controller_extend_sessions(struct controller *controller, int64_t extra_ms) {
    TABLE_EACH(&controller->soft->sessions, struct broker_session, session, entry) {
        session->deadline_ms = add_saturating(session->deadline_ms, extra_ms);
    }
}

void controller_broker_is_gone(struct controller *controller, int32_t broker_id,
                               int64_t broker_epoch, struct controller_step *step) {
    const struct broker_state *broker = image_find_broker(&controller->image, broker_id);
    if (!broker || broker->epoch != broker_epoch)
        return;
    broker_session_end(controller->soft, broker_id);
    if (!broker->is_fenced) {
        LOG_WARN("broker %d is fenced: its process has ended", broker_id);
        controller_fence_broker(controller, broker, step);
    }
}
