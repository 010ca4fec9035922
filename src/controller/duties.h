/* controller/duties.h: what the active controller does of its own accord. Each function is one
 * decision. They change only soft state, such as brokers' sessions, which is never recorded. */
#pragma once

#include "controller/controller.h"

/* It has just become active: every broker that is not fenced gets a whole session. */
void controller_activate(struct controller *controller, struct controller_step *step);

/* Does one thing that is due, such as fencing a silent broker, and returns whether there was one.
 * Call it about ten times a second, until it returns false. */
bool controller_do_next_duty(struct controller *controller, struct controller_step *step);

/* The controller did not run for that long, so it could hear no heartbeat. */
void controller_extend_sessions(struct controller *controller, int64_t extra_ms);

/* That run of the broker is known to have ended: it is fenced, and its id is free. Does nothing if
 * the broker has another epoch by now. */
void controller_broker_is_gone(struct controller *controller, int32_t broker_id,
                               int64_t broker_epoch, struct controller_step *step);
