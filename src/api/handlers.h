/* api/handlers.h: the function that answers each row of api/table.def, in the file of that name. */
#pragma once

#include "server/request.h"

#define API(key, name, ...)                                                                        \
    struct name##_request;                                                                         \
    void handle_##name(struct request *req, const struct name##_request *in);
#define CONTROLLER_API(key, name, ...)                                                             \
    struct name##_request;                                                                         \
    struct name##_response *decide_##name(struct controller_call *call,                            \
                                          const struct name##_request *in);
#include "api/table.def"
#undef API
#undef CONTROLLER_API

bool create_topics_needs_placer(const void *in);
bool create_partitions_needs_placer(const void *in);
void screen_alter_configs(struct request *req, const void *request);
void screen_incremental_alter_configs(struct request *req, const void *request);
