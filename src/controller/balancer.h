/* controller/balancer.h: auto.replica.rebalance.enable. Once the brokers have stayed the same for a
 * while after one has joined or been cordoned, the controller asks for a plan, and carries it out a
 * few reassignments at a time. It plans again until a plan is empty. All of this is soft state: a
 * new controller waits for the moves under way, and starts with a plan of its own. */
#pragma once

#include "controller/balance_plan.h"
#include "controller/controller.h"

struct balancer;

/* Takes NULL. */
void balancer_free(struct balancer *balancer);

/* One of the controller's duties. */
bool controller_advance_balancer(const struct controller *controller, struct controller_step *step);

/* If so, the caller makes one from the image as it is now, and hands it over when it is ready. */
bool controller_wants_balance_plan(const struct controller *controller, int64_t now_ms);
/* It is dropped if the brokers have changed meanwhile. */
void controller_take_balance_plan(const struct controller *controller, struct balance_plan *plan,
                                  int64_t now_ms);
