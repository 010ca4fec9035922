/* server/control/placing.h: gets the active controller its placements.
 *
 * A built-in placer is asked in the middle of a decision. A plug-in may be slow, so a call that
 * needs one is first rehearsed, which changes nothing and yields its questions. A thread takes
 * those to the plug-in, for one call at a time, while the controller goes on with others. Then the
 * call is decided in earnest, against the cluster as it is by then. Threads: the control loop. */
#pragma once

#include "server/control/control.h"
#include "server/controller_call.h"

/* Checks the settings, and on a voter starts any plug-in. */
MUST_USE struct placing *placing_open(const struct broker_config *config, struct err *err);
/* Closes the plug-in and waits for its thread, whose result is left in the control loop's mailbox.
 */
void placing_join(struct placing *placing);
/* Takes NULL. */
void placing_free(struct placing *placing);

enum placement_priority placing_priority(const struct placing *placing);
/* Whether it has kept the call, to have it decided later. */
bool placing_defers(struct placing *placing, struct controller_call *call);
/* This voter is no longer the active one, so the calls that it has kept go back to the router. */
void placing_resign(struct placing *placing);
/* The node is stopping, and will not wait for the plug-in's answer. */
void placing_interrupt(struct placing *placing);
void placing_write_metrics(const struct placing *placing, struct buffer *out);
