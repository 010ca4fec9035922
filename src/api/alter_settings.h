/* api/alter_settings.h: what AlterConfigs and IncrementalAlterConfigs have in common. */
#pragma once

#include "controller/settings.h"
#include "server/controller_call.h"

struct alter_result {
    enum kafka_code code;
    const char *message; /* Null on success. */
};

/* A result for each request, in the call's arena. */
struct alter_result *alter_settings(struct controller_call *call,
                                    const struct settings_request *requests, int32_t count,
                                    bool validate_only);
