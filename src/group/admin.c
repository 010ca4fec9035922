/* Describing, listing and deleting groups. */
#include "group/group.h"
#include "group/offsets/retention.h"
#include "group/records.h"

#include <strings.h>

enum { FIRST_DESCRIBE_VERSION_WITH_NOT_FOUND = 6 };

void groups_describe(const struct groups *groups, int version,
                     struct describe_groups_response_group *out, struct arena *arena) {
    const struct group *group = groups_find(groups, out->group_id);
    if (group) {
        classic_describe(&group->classic, out, arena);
        return;
    }
    out->group_state = "Dead";
    if (version >= FIRST_DESCRIBE_VERSION_WITH_NOT_FOUND) {
        out->error_code = GROUP_ID_NOT_FOUND;
        out->error_message = arena_printf(arena, "Group %s not found.", out->group_id);
    }
}

/* An empty filter passes everything. Case and surrounding spaces do not count. */
static bool filter_passes(const char *const *filter, int32_t count, const char *name) {
    size_t length = strlen(name);
    for (int32_t i = 0; i < count; i++) {
        const char *word = filter[i] + strspn(filter[i], " ");
        if (strncasecmp(word, name, length) == 0 && !word[length + strspn(word + length, " ")])
            return true;
    }
    return count == 0;
}

void groups_list(const struct groups *groups, const struct list_groups_request *in,
                 struct list_groups_response *out, struct arena *arena) {
    out->group_count = 0;
    if (!filter_passes(in->types_filter, in->types_filter_count, "classic"))
        return;
    bool wanted[CLASSIC_STATE_COUNT];
    for (enum classic_state state = 0; state < CLASSIC_STATE_COUNT; state++)
        wanted[state] =
            filter_passes(in->states_filter, in->states_filter_count, classic_state_name(state));

    out->groups = list_groups_response_group_new(arena, (int32_t)table_count(&groups->by_id));
    TABLE_EACH(&groups->by_id, struct group, group, entry) {
        if (!wanted[group->classic.state])
            continue;
        struct list_groups_response_group *listed = &out->groups[out->group_count++];
        listed->group_id = arena_text(arena, group->id);
        listed->protocol_type = arena_text(arena, group->classic.protocol_type);
        listed->group_state = classic_state_name(group->classic.state);
        listed->group_type = "classic";
    }
}

enum kafka_code groups_delete(const struct groups *groups, const char *group_id,
                              struct decision *decision) {
    const struct group *group = groups_find(groups, group_id);
    if (!group)
        return GROUP_ID_NOT_FOUND;
    if (!classic_is_empty(&group->classic))
        return NON_EMPTY_GROUP;
    retention_drop_all_offsets(group, decision);
    emit_group_record(decision, group->id, NULL);
    group_note(group_id, decision, "deleted on request");
    return NO_ERROR;
}
