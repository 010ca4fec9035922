/* Describing, listing and deleting groups. */
#include "group/group.h"
#include "group/offsets/retention.h"

#include <strings.h>

enum { FIRST_DESCRIBE_VERSION_WITH_NOT_FOUND = 6 };

void groups_describe(const struct groups *groups, int version,
                     struct describe_groups_response_group *out, struct arena *arena) {
    const struct group *group = groups_find(groups, out->group_id);
    if (group && group_kind(group) == CLASSIC_GROUP) {
        classic_describe(&group->classic, out, arena);
        return;
    }
    out->group_state = "Dead";
    if (version >= FIRST_DESCRIBE_VERSION_WITH_NOT_FOUND) {
        out->error_code = GROUP_ID_NOT_FOUND;
        out->error_message = arena_printf(arena, "Group %s %s.", out->group_id,
                                          group ? "is not a classic group" : "not found");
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

/* A filter may be long, and there are few names to try, so each verdict is kept. */
struct filter {
    const char *const *words;
    int32_t count;
    struct verdict {
        const char *name;
        bool passes;
    } verdicts[12];
};

static bool filter_admits(struct filter *filter, const char *name) {
    struct verdict *verdict = filter->verdicts;
    while (verdict->name && strcmp(verdict->name, name) != 0)
        verdict++;
    ASSERT(verdict < filter->verdicts + COUNT_OF(filter->verdicts) - 1);
    if (!verdict->name)
        *verdict = (struct verdict){name, filter_passes(filter->words, filter->count, name)};
    return verdict->passes;
}

void groups_list(const struct groups *groups, const struct list_groups_request *in,
                 struct list_groups_response *out, struct arena *arena) {
    struct filter kinds = {in->types_filter, in->types_filter_count};
    struct filter states = {in->states_filter, in->states_filter_count};
    out->group_count = 0;
    out->groups = list_groups_response_group_new(arena, (int32_t)table_count(&groups->by_id));
    TABLE_EACH(&groups->by_id, struct group, group, entry) {
        const char *kind = group_kind_name(group_kind(group));
        const char *state = group->modern ? modern_state_name(group->modern)
                                          : classic_state_name(group->classic.state);
        if (!filter_admits(&kinds, kind) || !filter_admits(&states, state))
            continue;
        struct list_groups_response_group *listed = &out->groups[out->group_count++];
        listed->group_id = arena_text(arena, group->id);
        listed->protocol_type =
            group->modern ? kind : arena_text(arena, group->classic.protocol_type);
        listed->group_state = state;
        listed->group_type = kind;
    }
}

enum kafka_code groups_delete(const struct groups *groups, const char *group_id,
                              struct decision *decision) {
    const struct group *group = groups_find(groups, group_id);
    if (!group)
        return GROUP_ID_NOT_FOUND;
    if (!group_is_empty(group))
        return NON_EMPTY_GROUP;
    retention_drop_all_offsets(group, decision);
    emit_group_removal(group, decision);
    group_note(group_id, decision, "deleted on request");
    return NO_ERROR;
}
