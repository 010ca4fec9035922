/* klamm cluster */
#include "cli/cluster_backup.h"
#include "cli/cluster_health.h"
#include "cli/cluster_top.h"

int command_cluster(int argc, char **argv) {
    static const struct command verbs[] = {
        {"describe", cluster_describe,
         "Show the controller, the brokers and unhealthy partitions."},
        {"top", cluster_top, "Show the load by client, user and topic."},
        {"can-stop", cluster_can_stop, "Check that brokers or a rack can be stopped safely."},
        {"backup", cluster_backup, "Save the metadata to a file."},
        {"restore", cluster_restore, "Give a stopped voter the metadata of a backup."},
        {0},
    };
    return command_dispatch("klamm cluster", "Looks after a cluster as a whole.", verbs, argc,
                            argv);
}
