/* klamm cluster */
#include "cli/cluster_health.h"

int command_cluster(int argc, char **argv) {
    static const struct command verbs[] = {
        {"describe", cluster_describe,
         "Show the controller, the brokers and unhealthy partitions."},
        {"can-stop", cluster_can_stop, "Check that brokers or a rack can be stopped safely."},
        {0},
    };
    return command_dispatch("klamm cluster", "Looks after a cluster as a whole.", verbs, argc,
                            argv);
}
