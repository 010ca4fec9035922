/* cli/groups.h: what the verbs of `klamm groups` share. */
#pragma once

#include "cli/invocation.h"

#include <jansson.h>

int cli_groups_describe(int argc, char **argv);
int cli_groups_reset_offsets(int argc, char **argv);

/* Null, or a dash, for a negative number, which is one that is not known. */
json_t *cli_groups_number_json(int64_t number);
const char *cli_groups_number_text(struct invocation *call, int64_t number);
