/* api/alter_settings.h: what AlterConfigs and IncrementalAlterConfigs have in common. */
#pragma once

#include "controller/settings.h"
#include "server/controller_call.h"
#include "server/request.h"

struct alter_result {
    enum kafka_code code;
    const char *message; /* Null on success. */
};

/* A result for each request, in the call's arena. */
struct alter_result *alter_settings(struct controller_call *call,
                                    const struct settings_request *requests, int32_t count,
                                    bool validate_only);

/* Only a broker can tell whether it can read a new key or trust store, so clients send such a
 * change to that broker. It relays the request if it can, and else refuses all of it. */
void screen_settings(struct request *req, const void *in, const struct settings_request *requests,
                     int32_t count,
                     void *(*response_of)(const void *in, const struct alter_result *results,
                                          struct arena *arena),
                     void (*relay)(struct request *req, const void *in));
