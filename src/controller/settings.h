/* controller/settings.h: changing the dynamic settings of a topic, a group, a broker or the
 * cluster. */
#pragma once

#include "config/alter.h"
#include "config/describe.h"
#include "controller/controller.h"

struct setting_change {
    int operation; /* An enum config_operation, unless the client is wrong. */
    const char *key, *value;
};

struct settings_request {
    int resource_type;         /* An enum config_resource_type, likewise. */
    const char *resource_name; /* For a broker its id, or nothing for the whole cluster. */
    bool starts_afresh;        /* What the changes do not name is removed. */
    const struct setting_change *changes;
    int32_t change_count;
    bool validates_only;
};

/* All of the changes or none, and the elections that follow from them. */
MUST_USE bool controller_alter_settings(const struct controller *controller,
                                        const struct settings_request *request,
                                        struct controller_step *step, struct err *err);

/* Gives the cluster a min.insync.replicas, which is this node's, unless it has one. */
void controller_record_min_isr(const struct controller *controller, struct controller_step *step);
