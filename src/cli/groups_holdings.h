/* cli/groups_holdings.h: how `klamm groups describe` shows what members hold: partitions, and in a
 * streams group tasks. */
#pragma once

#include "cli/groups.h"
#include "cli/output.h"

static inline const char *cli_groups_or_dash(const char *text) {
    return text && *text ? text : "-";
}

/* `key` names what each is a partition of. */
json_t *cli_groups_holding_json(const klamm_member *member, klamm_holding holding, const char *key);
/* A cell such as "orders:0,1 payments:2". */
void cli_groups_add_holding(struct text_table *table, const klamm_member *member,
                            klamm_holding holding);

/* For streams groups. */
void cli_groups_add_process_json(json_t *object, const klamm_member *member);
json_t *cli_groups_topology_json(const klamm_group *group);
void cli_groups_print_tasks(const klamm_group *group);
