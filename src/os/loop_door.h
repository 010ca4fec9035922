/* os/loop_door.h: lets threads that may block run a function on a loop, and wait for it. While the
 * door is shut, as it is at first, they are turned away, so none waits for a loop that does not
 * run. Threads: any, but a loop must not call on itself. */
#pragma once

#include "os/loop.h"

struct loop_door;

struct loop_door *loop_door_new(void);
/* No call may be under way. Takes NULL. */
void loop_door_free(struct loop_door *door);
/* Shut it before the loops are stopped. The calls that are under way then still run. */
void loop_door_set(struct loop_door *door, bool is_open);
/* False, with nothing run, if the door is shut. */
MUST_USE bool loop_door_call(struct loop_door *door, struct loop *loop, void (*run)(void *context),
                             void *context);
/* The same for work that goes on after `begin` has returned. It ends by calling
 * `finished->run(finished)`, and must keep the loop from stopping until then. */
MUST_USE bool loop_door_await(struct loop_door *door, struct loop *loop,
                              void (*begin)(void *context, struct task *finished), void *context);
