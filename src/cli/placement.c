/* klamm placement */
#include "cli/placement.h"

bool placement_view_read(struct placement_view *view, struct invocation *call) {
    if (!placement_view_survey(view, &call->survey))
        return false;
    const char *problem = klamm_cluster_quorum_problem(view->health.cluster);
    if (problem)
        command_note("no controller answers, so this may be out of date: %s", problem);
    return true;
}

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
