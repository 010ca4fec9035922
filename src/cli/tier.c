/* klamm tier */
#include "cli/tier.h"

int command_tier(int argc, char **argv) {
    static const struct command verbs[] = {
        {"status", tier_status, "Show what is tiered, what is local and what waits to be copied."},
        {"clients", command_tier_clients, "Show the settings of the metadata manager's clients."},
        {0},
    };
    return command_dispatch("klamm tier", "Looks at tiered storage.", verbs, argc, argv);
}
