/* cli/placement.h: the verbs of `klamm placement`, which start from one look at the cluster. */
#pragma once

#include "cli/invocation.h"
#include "survey/placement_view.h"

/* Fills in `call->err` when it fails. */
MUST_USE bool placement_view_read(struct placement_view *view, struct invocation *call);

int placement_report(int argc, char **argv);
int placement_simulate(int argc, char **argv);
int placement_plan(int argc, char **argv);
int placement_apply(int argc, char **argv);
