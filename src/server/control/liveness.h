/* server/control/liveness.h: lets the active controller fence a dead broker at once, where its
 * session would take seconds to end. A broker keeps a poll parked here. When it hangs up, or stays
 * away, its inter-broker address is tried: a refusal shows that the process is gone. Any other
 * outcome, as after a mere reset or in a pause, leaves it to the session. Threads: the control
 * loop. */
#pragma once

#include "server/control/control.h"

struct liveness *liveness_new(struct control *control);
/* Takes NULL. */
void liveness_free(struct liveness *liveness);

void liveness_start(struct liveness *liveness);
void liveness_stop(struct liveness *liveness);
/* A connection has closed. Does nothing unless it is started. */
void liveness_look_soon(struct liveness *liveness);
