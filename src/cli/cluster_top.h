/* cli/cluster_top.h: the verb of `klamm cluster` that shows who causes its load. */
#pragma once

int cluster_top(int argc, char **argv);
