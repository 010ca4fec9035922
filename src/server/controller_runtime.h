/* server/controller_runtime.h: drives the controller on the control loop. It replays a decision's
 * records at once, appends all that have gathered as one journal entry, and holds each answer until
 * what it was based on is committed and this broker serves it. A journal that cannot be written
 * stops the process, since the controller's state is then ahead of a disk in an unknown state. */
#pragma once

#include "access/authorize.h"
#include "controller/controller.h"
#include "placement/placement.h"
#include "server/publisher.h"
#include "store/journal.h"

struct controller_runtime;

struct controller_call {
    /* The caller sets these, and zeroes the rest. What they point to must last until `done`. */
    void *(*decide)(struct controller_call *call, const void *in);
    const void *in;
    int version;
    struct principal principal;
    struct loop *loop;
    void (*done)(struct controller_call *call); /* On `loop`. The caller then frees the arena. */

    /* For `decide`, which runs on the control loop. Its result must not borrow from the controller,
     * which will have moved on by the time it is read. */
    const struct controller *controller;
    struct controller_step step;
    struct arena arena;
    void *response;

    struct controller_runtime *runtime;
    struct publication_wait wait;
};

/* `image` is what the journal holds. */
struct controller_runtime *controller_runtime_new_take(struct broker *broker,
                                                       struct journal *journal,
                                                       const struct image *image);
/* Waits for a snapshot that is being written; its result is left in the control loop's mailbox. */
void controller_runtime_stop(struct controller_runtime *runtime);
/* Takes NULL. */
void controller_runtime_free(struct controller_runtime *runtime);

/* From any thread. */
void controller_runtime_call(struct controller_runtime *runtime, struct controller_call *call);

/* For `decide`, after each decision: replays the records that it emitted, or for a mere validation
 * drops them. */
void controller_call_settle(struct controller_call *call, bool takes_effect);
MUST_USE bool controller_call_place(struct controller_call *call, const struct placement_spec *spec,
                                    struct placement *placement, struct err *err);

MUST_USE static inline bool controller_call_authorize(const struct controller_call *call,
                                                      enum acl_operation operation,
                                                      struct resource resource, struct err *err) {
    return authorize(&call->controller->image, &call->principal, operation, resource, err);
}
