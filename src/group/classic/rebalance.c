#include "group/classic/rebalance.h"

#include "base/text.h"
#include "group/classic/answers.h"
#include "group/classic/record.h"
#include "group/classic/subscriptions.h"

static void end_joining(struct group *group, struct decision *decision);

static struct group *group_of_deadline(struct deadline *deadline) {
    return CONTAINER_OF(deadline, struct group, classic.phase_deadline);
}

static void set_phase_deadline(struct group *group, int64_t delay_ms,
                               void (*expire)(struct deadline *, struct decision *),
                               const struct decision *decision) {
    deadline_set(&group->set->deadlines, &group->classic.phase_deadline,
                 decision->now_ms + delay_ms, expire);
}

static void enter_state(struct group *group, enum classic_state state,
                        const struct decision *decision) {
    deadline_clear(&group->set->deadlines, &group->classic.phase_deadline);
    group->classic.state = state;
    group->classic.state_since_ms = decision->wall_ms;
}

/* The group waits as long as its slowest member asks. */
static int64_t rebalance_timeout_ms(const struct classic_group *classic) {
    int32_t longest = 0;
    TABLE_EACH(&classic->members, struct member, member, entry)
        longest = MAX(longest, member->rebalance_timeout_ms);
    return longest;
}

static void joining_timed_out(struct deadline *deadline, struct decision *decision) {
    end_joining(group_of_deadline(deadline), decision);
}

/* Members tend to start together, so the first generation waits for as long as more keep coming. */
static void initial_delay_ended(struct deadline *deadline, struct decision *decision) {
    struct group *group = group_of_deadline(deadline);
    struct classic_group *classic = &group->classic;
    if (!classic->has_grown_during_delay || classic->delay_left_ms == 0) {
        end_joining(group, decision);
        return;
    }
    int64_t delay_ms = MIN(group->set->settings.initial_rebalance_delay_ms, classic->delay_left_ms);
    classic->has_grown_during_delay = false;
    classic->delay_left_ms -= delay_ms;
    set_phase_deadline(group, delay_ms, initial_delay_ended, decision);
}

static void begin_joining(struct group *group, const char *reason, struct decision *decision) {
    struct classic_group *classic = &group->classic;
    int64_t timeout_ms = rebalance_timeout_ms(classic);
    int64_t delay_ms = group->set->settings.initial_rebalance_delay_ms;
    classic->is_in_initial_delay = classic_is_empty(classic) && delay_ms > 0;
    group_note(group->id, decision, "rebalancing generation %d: %s", classic->generation, reason);
    bool was_completing = classic->state == CLASSIC_COMPLETING_REBALANCE;
    enter_state(group, CLASSIC_PREPARING_REBALANCE, decision);
    TABLE_EACH(&classic->members, struct member, member, entry) {
        if (was_completing)
            member_set_assignment(member, NULL_BYTES);
        member_set_owes_sync(member, false);
        if (member->sync.call) {
            sync_refuse(member_unpark_sync(member), REBALANCE_IN_PROGRESS, decision);
            session_renew(member, decision);
        }
    }
    if (classic->is_in_initial_delay) {
        classic->has_grown_during_delay = false;
        classic->delay_left_ms = MAX(timeout_ms - delay_ms, 0);
        set_phase_deadline(group, delay_ms, initial_delay_ended, decision);
    } else {
        set_phase_deadline(group, timeout_ms, joining_timed_out, decision);
    }
}

static void syncing_timed_out(struct deadline *deadline, struct decision *decision) {
    struct group *group = group_of_deadline(deadline);
    TABLE_EACH(&group->classic.members, struct member, member, entry) {
        if (member->owes_sync)
            session_end(member, "it sent no SyncGroup in time", decision);
    }
    rebalance_advance(group, "members were removed", decision);
}

static void begin_empty_generation(struct group *group, struct decision *decision) {
    text_replace(&group->classic.protocol_name, NULL);
    subscriptions_update(&group->classic);
    enter_state(group, CLASSIC_EMPTY, decision);
    group_note(group->id, decision, "generation %d is empty", group->classic.generation);
    classic_record_empty(group, decision);
}

static void begin_syncing(struct group *group, struct decision *decision) {
    struct classic_group *classic = &group->classic;
    text_replace(&classic->protocol_name, members_elect_protocol(classic));
    subscriptions_update(classic);
    enter_state(group, CLASSIC_COMPLETING_REBALANCE, decision);
    group_note(group->id, decision, "generation %d: protocol %s, members %zu, leader %s",
               classic->generation, classic->protocol_name, table_count(&classic->members),
               classic->leader->id);
    TABLE_EACH(&classic->members, struct member, member, entry) {
        if (member->join.call)
            join_accept(member_unpark_join(member), member, decision);
        member->is_new = false;
        member_set_owes_sync(member, true);
        session_renew(member, decision);
    }
    set_phase_deadline(group, rebalance_timeout_ms(classic), syncing_timed_out, decision);
}

/* Static members keep their place without rejoining, for as long as their sessions last. */
static void end_joining(struct group *group, struct decision *decision) {
    struct classic_group *classic = &group->classic;
    classic->is_in_initial_delay = false;
    struct member *first_joined = NULL;
    TABLE_EACH(&classic->members, struct member, member, entry) {
        if (!member->join.call && !member->instance_id)
            session_end(member, "it did not rejoin in time", decision);
        else if (member->join.call && !first_joined)
            first_joined = member;
    }
    if (classic->leader && !first_joined) {
        /* Nobody could make an assignment. A timeout of zero must not make this a busy wait. */
        set_phase_deadline(group, MAX(rebalance_timeout_ms(classic), SECOND_MS), joining_timed_out,
                           decision);
        return;
    }
    classic->generation = classic->generation == INT32_MAX ? 1 : classic->generation + 1;
    if (!classic->leader) {
        begin_empty_generation(group, decision);
        return;
    }
    if (!classic->leader->join.call)
        classic->leader = first_joined;
    begin_syncing(group, decision);
}

void rebalance_advance(struct group *group, const char *reason, struct decision *decision) {
    struct classic_group *classic = &group->classic;
    if (classic_is_empty(classic) && !classic->leader)
        return;
    if (classic->state != CLASSIC_PREPARING_REBALANCE)
        begin_joining(group, reason, decision);
    if (!classic->is_in_initial_delay && classic->joining_count == table_count(&classic->members) &&
        table_count(&classic->pending_members) == 0)
        end_joining(group, decision);
}

void rebalance_count_sync(struct member *member) {
    struct group *group = member->group;
    member_set_owes_sync(member, false);
    if (group->classic.unsynced_count == 0)
        deadline_clear(&group->set->deadlines, &group->classic.phase_deadline);
}

void rebalance_finish(struct group *group, struct decision *decision) {
    struct classic_group *classic = &group->classic;
    /* The deadline stays, for members that have yet to ask for their assignments. */
    classic->state = CLASSIC_STABLE;
    classic->state_since_ms = decision->wall_ms;
    bool is_recorded = classic_record(group, decision);
    TABLE_EACH(&classic->members, struct member, member, entry) {
        if (!member->sync.call)
            continue;
        if (is_recorded)
            sync_accept(member_unpark_sync(member), member, decision);
        else
            sync_refuse(member_unpark_sync(member), UNKNOWN_SERVER_ERROR, decision);
        session_renew(member, decision);
    }
    if (is_recorded)
        group_note(group->id, decision, "generation %d is stable", classic->generation);
    else
        rebalance_advance(group, "its assignment could not be stored", decision);
}
