/* cli/tier.h: the verbs of `klamm tier`. */
#pragma once

#include "cli/command.h"

int tier_status(int argc, char **argv);
int command_tier_clients(int argc, char **argv);
