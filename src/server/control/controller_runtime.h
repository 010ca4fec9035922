/* server/control/controller_runtime.h: drives the controller while this voter is the active one. It
 * replays a decision's records at once, appends all that have gathered as one journal entry, and
 * holds each answer until what it rests on is committed. On losing the journal it throws its state
 * away. Threads: the control loop. */
#pragma once

#include "server/control/control.h"
#include "server/controller_call.h"

struct controller_runtime *controller_runtime_new(struct control *control);
/* Waits for the journal's pool, whose result is left in the control loop's mailbox. */
void controller_runtime_join(struct controller_runtime *runtime);
/* Takes NULL. */
void controller_runtime_free(struct controller_runtime *runtime);

/* The one thread that calls the journal. */
struct pool *controller_runtime_pool(const struct controller_runtime *runtime);
/* Whether a call to the journal from its last tenure has yet to return. */
bool controller_runtime_is_busy(const struct controller_runtime *runtime);

/* This voter holds the claim, and the feed has all that the journal has. */
void controller_runtime_activate(struct controller_runtime *runtime);
/* Does nothing unless it is active. The reason, if there is one, is logged. */
void controller_runtime_resign(struct controller_runtime *runtime, const char *reason);

/* While it is active, all of the rest. */
void controller_runtime_decide(struct controller_runtime *runtime, struct controller_call *call);
/* These two are for server/control/placing.h. A rehearsal changes and answers nothing. */
void controller_runtime_rehearse(struct controller_runtime *runtime, struct controller_call *call);
void controller_runtime_decide_now(struct controller_runtime *runtime,
                                   struct controller_call *call);
void controller_runtime_broker_is_gone(struct controller_runtime *runtime, int32_t broker_id,
                                       int64_t broker_epoch);
