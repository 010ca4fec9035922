/* klamm placement */
#include "cli/placement_view.h"

int command_placement(int argc, char **argv) {
    static const struct command verbs[] = {
        {"report", placement_report, "Show the load of each broker and rack, and what is at risk."},
        {"simulate", placement_simulate, "Compare placers, changing nothing."},
        {"plan", placement_plan, "Print the fewest moves that balance the cluster."},
        {"apply", placement_apply, "Carry out a plan, resume it or cancel it."},
        {0},
    };
    return command_dispatch("klamm placement", "Shows and mends where replicas are.", verbs, argc,
                            argv);
}
