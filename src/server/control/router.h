/* server/control/router.h: takes each controller call to the active controller, in this process or
 * over the wire, and hands its answer back once that is visible here. Threads: the control loop. */
#pragma once

#include "server/control/control.h"
#include "server/controller_call.h"

struct router *router_new(struct control *control);
/* Refuses the calls that wait, and all that come later. */
void router_stop(struct router *router);
void router_free(struct router *router);

/* There may be an active controller now. */
void router_dispatch(struct router *router);
void router_note_visible(struct router *router, enum call_visibility visibility, int64_t sequence);

/* For the runtime, which gives each call back in one of these two ways. */
void router_deliver(struct router *router, struct controller_call *call);
void router_retry(struct router *router, struct controller_call *call);
