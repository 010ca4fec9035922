#include "controller/duties.h"

void controller_activate(struct controller *controller, struct controller_step *step) {
    (void)controller, (void)step;
}

bool controller_do_next_duty(struct controller *controller, struct controller_step *step) {
    (void)controller, (void)step;
    return false;
}

void controller_extend_sessions(struct controller *controller, int64_t extra_ms) {
    (void)controller, (void)extra_ms;
}

void controller_broker_is_gone(struct controller *controller, int32_t broker_id,
                               int64_t broker_epoch, struct controller_step *step) {
    (void)controller, (void)broker_id, (void)broker_epoch, (void)step;
}
