#include "group/modern/target.h"

#include "base/text.h"
#include "group/assignors/sticky.h"
#include "group/errand.h"
#include "group/group.h"
#include "group/modern/casting.h"
#include "group/modern/records.h"
#include "group/streams/casting.h"
#include "group/streams/streams.h"

/* In partitions, members and the names that they list. This much takes about a millisecond. */
enum { MAX_WORK_ON_LOOP = 5000 };

static const struct assignor *const consumer_assignors[] = {&uniform_assignor, &range_assignor};

/* The setting has been checked. */
static size_t configured_assignor(const char *name) {
    size_t i = 0;
    while (!text_equal(name, consumer_assignors[i]->name) &&
           !text_equal(name, consumer_assignors[i]->class_name)) {
        i++;
        ASSERT(i < COUNT_OF(consumer_assignors));
    }
    return i;
}

const struct assignor *consumer_assignor_find(const struct broker_config *config,
                                              const char *name) {
    struct text_list names = config->group_consumer_assignors;
    for (size_t i = 0; i < names.count; i++) {
        const struct assignor *assignor = consumer_assignors[configured_assignor(names.items[i])];
        if (text_equal(assignor->name, name))
            return assignor;
    }
    return NULL;
}

const struct assignor *target_assignor(const struct modern_group *modern) {
    if (modern->kind == SHARE_GROUP)
        return &simple_assignor;
    size_t votes[COUNT_OF(consumer_assignors)] = {0};
    TABLE_EACH(&modern->members, struct modern_member, member, entry) {
        for (size_t i = 0; i < COUNT_OF(consumer_assignors); i++)
            votes[i] += text_equal(member->profile.server_assignor, consumer_assignors[i]->name);
    }
    struct text_list names = modern->group->set->now.config->group_consumer_assignors;
    size_t best = configured_assignor(names.items[0]);
    for (size_t i = 1; i < names.count; i++)
        if (votes[configured_assignor(names.items[i])] > votes[best])
            best = configured_assignor(names.items[i]);
    return consumer_assignors[best];
}

struct assigning {
    struct errand errand;
    const struct assignor *assignor; /* Null for a streams group, which has a brief. */
    struct task_brief brief;
    int32_t epoch;
    bool is_partial; /* A pattern has yet to be matched, and the next need not wait its turn. */
    struct candidate *candidates;
    int32_t count;
};

static void work(struct errand *errand, struct topic_gate gate) {
    (void)gate;
    const struct assigning *assigning = (struct assigning *)errand;
    if (assigning->assignor)
        cast(assigning->assignor, assigning->candidates, assigning->count, &errand->image,
             &errand->arena);
    else
        cast_tasks(&assigning->brief, assigning->candidates, assigning->count, &errand->arena);
}

/* Members that have come since keep an empty target until the next assignment. */
static void apply(struct errand *errand, struct modern_group *modern, struct decision *decision) {
    const struct assigning *assigning = (struct assigning *)errand;
    if (assigning->epoch <= modern->assignment_epoch)
        return;
    struct recorder to = recorder_of(modern, decision);
    for (int32_t i = 0; i < assigning->count; i++) {
        const struct candidate *candidate = &assigning->candidates[i];
        const struct modern_member *member =
            candidate->instance_id ? modern_find_static(modern, candidate->instance_id)
                                   : modern_find_member(modern, candidate->id);
        if (member && !set_equal(member->target, candidate->next))
            emit_target(to, member->id, candidate->next);
    }
    struct err err;
    bool is_recorded = groups_try_settle(modern->group->set, to.group_id, decision, &err);
    emit_assignment_epoch(to, is_recorded ? assigning->epoch : modern->assignment_epoch,
                          is_recorded && assigning->is_partial ? 0 : decision->wall_ms);
    groups_settle(modern->group->set, decision);
    if (is_recorded)
        group_note(to.group_id, decision, "epoch %d: assignor %s, members %d", assigning->epoch,
                   assigning->assignor ? assigning->assignor->name : STICKY_ASSIGNOR,
                   assigning->count);
}

static const void *hold(struct arena *arena, const void *value) {
    if (value)
        arena_hold(arena, shared_ref(value));
    return value;
}

static struct assigning *prepare(const struct modern_group *modern) {
    struct assigning *assigning = errand_new(modern, sizeof(*assigning));
    struct arena *arena = &assigning->errand.arena;
    assigning->errand.work = work;
    assigning->errand.apply = apply;
    const struct streams_group *streams = modern->streams;
    if (streams)
        assigning->brief = (struct task_brief){
            hold(arena, streams->layout), streams->standby_count,
            text_list_split(text_list_join(streams->rack_aware_tags, arena), arena)};
    else
        assigning->assignor = target_assignor(modern);
    assigning->epoch = modern->epoch;
    assigning->is_partial = modern->subscriptions.unmatched_pattern_count > 0;
    assigning->candidates = ARENA_ARRAY(arena, struct candidate, modern_member_count(modern));
    TABLE_EACH(&modern->members, struct modern_member, member, entry) {
        assigning->candidates[assigning->count++] = (struct candidate){
            .id = arena_text(arena, member->id),
            .instance_id = arena_text(arena, member->profile.instance_id),
            /* A share member reads from leaders, wherever the replicas are. */
            .rack = modern->kind == SHARE_GROUP ? NULL : arena_text(arena, member->profile.rack_id),
            .lists = {hold(arena, member->topics),
                      hold(arena, member->pattern ? member->pattern->matches : NULL)},
            .traits = traits_copy(member->profile.traits, arena),
            .task_offsets = hold(arena, member->task_offsets),
            .target = hold(arena, member->target),
        };
    }
    return assigning;
}

/* Each standby looks at every site, and there may be one for each member. */
static int64_t streams_work(const struct modern_group *modern) {
    enum { SITES_PER_UNIT = 50 };
    const struct streams_group *streams = modern->streams;
    int64_t per_standby = 1 + (int64_t)modern_member_count(modern) / SITES_PER_UNIT;
    int64_t size = streams_can_run(streams) ? streams->layout->task_count : 0;
    size *= 2 + streams->standby_count * per_standby;
    TABLE_EACH(&modern->members, struct modern_member, member, entry)
        size += member->task_offsets ? member->task_offsets->count : 0;
    return size;
}

static bool is_light(const struct modern_group *modern) {
    int64_t size = modern->streams ? streams_work(modern)
                                   : subscriptions_partition_count(&modern->subscriptions);
    TABLE_EACH(&modern->members, struct modern_member, member, entry) {
        const struct name_list *matches = member->pattern ? member->pattern->matches : NULL;
        size += 1 + member->topics->count + (matches ? matches->count : 0);
    }
    return size <= MAX_WORK_ON_LOOP;
}

void target_assign(struct modern_group *modern, struct decision *decision) {
    if (!errand_may_start(modern))
        return;
    bool needs_errand = modern_timing(modern).may_offload && !is_light(modern);
    if (needs_errand && modern->subscriptions.unmatched_pattern_count > 0)
        return; /* The match goes first. */
    struct errand *errand = &prepare(modern)->errand;
    if (needs_errand) {
        errand_start(errand, modern, decision);
        return;
    }
    work(errand, (struct topic_gate){0});
    apply(errand, modern, decision);
    errand_free(errand);
}
