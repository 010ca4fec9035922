/* api/auto_create.h: creates topics that a client has asked about, on its behalf. */
#pragma once

#include "server/request.h"

/* Asks the controller for the topics, with the broker's defaults or, for an internal topic, with
 * that topic's own settings. Then calls `done` on the request's loop, never from inside this call;
 * those that could be created are in its view by then, and failures have been logged. The caller
 * has checked that the client may have them created. */
void auto_create_topics(struct request *req, const char *const *names, int32_t count,
                        void (*done)(struct request *req, void *context), void *context);
/* The same for one internal topic. If it exists, `done` is called at once. */
void auto_create_if_missing(struct request *req, const char *name,
                            void (*done)(struct request *req, void *context), void *context);
