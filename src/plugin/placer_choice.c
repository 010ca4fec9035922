#include "plugin/placer_choice.h"

#include "base/text.h"
#include "config/broker_config.h"

bool placer_choose(const struct properties *settings, struct placer_choice *choice,
                   struct err *err) {
    const struct property *name = properties_find(settings, PLACER_NAME_KEY);
    *choice = (struct placer_choice){0};
    if (name && names_a_library(name->value))
        choice->plugin_path = name->value;
    else if (name && !builtin_placer_find(name->value, &choice->builtin))
        return setting_reject(name, err, PLACER_CHOICES);
    if (text_equal(properties_get(settings, PLACER_PRIORITY_KEY), "broker"))
        choice->builtin.priority = PRIORITY_BROKER;
    return choice->builtin.priority == PRIORITY_RACK || choice->builtin.is_balanced ||
           choice->plugin_path ||
           setting_reject(properties_find(settings, PLACER_PRIORITY_KEY), err,
                          "rack, unless " PLACER_NAME_KEY " is " BALANCED_PLACER_NAME);
}
