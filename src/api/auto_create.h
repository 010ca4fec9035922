/* api/auto_create.h: creates topics that a client has asked about, on its behalf. */
#pragma once

#include "schema/create_topics.h"
#include "server/request.h"

/* Asks the controller for the topics, with the broker's defaults or, for an internal topic, with
 * that topic's own settings. Then calls `done` on the request's loop, never from inside this call;
 * those that could be created are in its view by then, and failures have been logged. The caller
 * has checked that the client may have them created. */
void auto_create_topics(struct request *req, const char *const *names, int32_t count,
                        void (*done)(struct request *req, void *context), void *context);
/* The same for one internal topic, which takes no right of the client's. If it exists, `done` is
 * called at once. */
void auto_create_if_missing(struct request *req, const char *name,
                            void (*done)(struct request *req, void *context), void *context);
/* For topics that the client has described, which last as long as the request. `done` gets the
 * controller's create_topics_response, for as many of them as one request may create. */
void auto_create_as_given(struct request *req, const struct create_topics_request_topic *topics,
                          int32_t count,
                          void (*done)(struct request *req, void *response, void *context),
                          void *context);
