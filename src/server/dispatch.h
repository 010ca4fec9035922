/* server/dispatch.h: from a frame to its handler. */
#pragma once

#include "server/request.h"

/* Decodes the frame and hands the request on. What cannot be decoded closes its connection. */
void dispatch(struct request *req, struct bytes frame);

/* Whether a request for the API may arrive at that listener. */
bool api_is_served_on(const struct api *api, const struct listener_config *listener);

/* Has the controller decide `in` for the principal, then calls `done` on the request's
 * loop, with a response that lasts as long as the request. */
void request_ask_controller(struct request *req, struct principal principal, const struct api *api,
                            int version, const void *in, int64_t timeout_ms,
                            void (*done)(struct request *req, void *response, void *context),
                            void *context);
/* Ends the request with the controller's answer to it. */
void request_relay(struct request *req, const void *in);
