#include "group/modern/membership.h"

#include "base/text.h"
#include "group/consumer/migration.h"
#include "group/modern/epoch.h"
#include "group/modern/records.h"
#include "group/records.h"
#include "group/streams/streams.h"

enum { INTERVAL_DURING_ERRAND_MS = 100 };

struct modern_group *modern_create(struct groups *groups, enum group_kind kind,
                                   const char *group_id, struct decision *decision) {
    struct recorder to = {decision, kind, group_id};
    emit_epoch(to, FIRST_GROUP_EPOCH, 0);
    emit_assignment_epoch(to, FIRST_GROUP_EPOCH, 0);
    groups_settle(groups, decision);
    struct group *group = groups_find(groups, group_id);
    classic_abandon(group, decision);
    return group->modern;
}

struct modern_group *modern_find(const struct groups *groups, enum group_kind kind,
                                 const char *group_id, struct err *err) {
    const struct group *group = groups_find(groups, group_id);
    if (group && group_kind(group) == kind)
        return group->modern;
    if (group)
        fail(err, GROUP_ID_NOT_FOUND, "Group %s is not a %s group, but a %s group.", group_id,
             group_kind_name(kind), group_kind_name(group_kind(group)));
    else
        fail(err, GROUP_ID_NOT_FOUND, "Group %s not found.", group_id);
    return NULL;
}

void modern_activate(struct modern_group *modern, const struct decision *decision) {
    /* Members may know any epoch that an earlier coordinator reached. */
    if (modern->streams && modern->streams->endpoint_epoch != 0)
        modern->streams->endpoint_epoch = 1 + (int32_t)rng_below(decision->rng, INT32_MAX);
    TABLE_EACH(&modern->members, struct modern_member, member, entry) {
        modern_renew_session(member, decision);
        if (member->progress.state == MEMBER_REVOKING && !member_is_classic(member))
            modern_await_step(member, decision);
    }
}

struct modern_member *modern_identify(const struct modern_group *modern, const char *member_id,
                                      struct err *err) {
    struct modern_member *member = modern_find_member(modern, member_id);
    if (!member)
        fail(err, UNKNOWN_MEMBER_ID, "%.200s is not a member of the group; it must join again",
             member_id);
    return member;
}

bool modern_check_room(const struct modern_group *modern, struct err *err) {
    const struct broker_config *config = modern->group->set->now.config;
    const int32_t limits[] = {[CONSUMER_GROUP] = config->group_consumer_max_size,
                              [SHARE_GROUP] = config->group_share_max_size,
                              [STREAMS_GROUP] = config->group_streams_max_size};
    int32_t limit = limits[modern->kind];
    return modern_member_count(modern) < (size_t)limit ||
           fail(err, GROUP_MAX_SIZE_REACHED, "the group has reached group.%s.max.size, which is %d",
                group_kind_name(modern->kind), limit);
}

bool check_not_blank(const char *text, const char *field, struct err *err) {
    return !text || text[strspn(text, " \t\r\n")] ||
           fail(err, INVALID_REQUEST, "%s can't be empty.", field);
}

static bool has_same_protocols(const struct consumer_group_member_metadata_value_classic *a,
                               const struct consumer_group_member_metadata_value_classic *b) {
    if (!a || !b || a == b)
        return a == b;
    bool is_same = a->session_timeout_ms == b->session_timeout_ms &&
                   a->supported_protocol_count == b->supported_protocol_count;
    for (int32_t i = 0; is_same && i < a->supported_protocol_count; i++)
        is_same =
            text_equal(a->supported_protocols[i].name, b->supported_protocols[i].name) &&
            bytes_equal(a->supported_protocols[i].metadata, b->supported_protocols[i].metadata);
    return is_same;
}

static bool has_same_topics(const struct modern_member *member, const member_profile *profile) {
    if (profile->subscribed_topic_names == member->profile.subscribed_topic_names)
        return true;
    const struct name_list *topics =
        name_list_new(profile->subscribed_topic_names, profile->subscribed_topic_name_count);
    bool is_same = name_list_equal(topics, member->topics);
    shared_unref(topics);
    return is_same;
}

static bool has_profile(const struct modern_member *member, const member_profile *profile) {
    const member_profile *own = &member->profile;
    return text_equal(own->instance_id, profile->instance_id) &&
           text_equal(own->rack_id, profile->rack_id) &&
           text_equal(own->client_id, profile->client_id) &&
           text_equal(own->client_host, profile->client_host) &&
           text_equal(own->subscribed_topic_regex, profile->subscribed_topic_regex) &&
           text_equal(own->server_assignor, profile->server_assignor) &&
           own->rebalance_timeout_ms == profile->rebalance_timeout_ms &&
           has_same_protocols(own->classic_member_metadata, profile->classic_member_metadata) &&
           traits_equal(own->traits, profile->traits) && has_same_topics(member, profile);
}

struct modern_member *modern_enrol(struct modern_group *modern, const char *member_id,
                                   const member_profile *profile, struct decision *decision,
                                   struct err *err) {
    struct modern_member *member = modern_find_member(modern, member_id);
    if (member && has_profile(member, profile))
        return member;
    /* The first member does not wait for the assignment interval. */
    if (modern_member_count(modern) == 0 && modern->assigned_at_ms != 0)
        emit_assignment_epoch(recorder_of(modern, decision), modern->assignment_epoch, 0);
    emit_profile(recorder_of(modern, decision), member_id, profile);
    if (!groups_try_settle(modern->group->set, modern->group->id, decision, err))
        return NULL;
    if (member)
        return member;
    group_note(modern->group->id, decision, "%s joined", member_id);
    member = modern_find_member(modern, member_id);
    modern_renew_session(member, decision);
    return member;
}

bool modern_record_progress(struct modern_member *member, const struct progress *progress,
                            struct decision *decision, struct err *err) {
    const struct progress *old = &member->progress;
    if (progress->epoch == old->epoch && progress->state == old->state &&
        set_equal(progress->assigned, old->assigned) &&
        set_equal(progress->revoking, old->revoking))
        return true;
    const struct group *group = member->group->group;
    emit_progress(recorder_of(member->group, decision), member->id, progress);
    return groups_try_settle(group->set, group->id, decision, err);
}

bool member_reads(const struct modern_member *member, struct uuid topic_id) {
    const struct topic_state *topic =
        image_find_topic_by_id(&member->group->group->set->now.image, topic_id);
    const struct pattern *pattern = member->pattern;
    return topic &&
           (name_list_holds(member->topics, topic->name) ||
            (pattern && (!pattern->matches || name_list_holds(pattern->matches, topic->name))));
}

void modern_dismiss(struct modern_member *member, const char *why, struct decision *decision) {
    const struct group *group = member->group->group;
    group_note(group->id, decision, "removed %s: %s", member->id, why);
    emit_member_removal(recorder_of(member->group, decision), member->id);
    groups_settle(group->set, decision);
}

void modern_regroup(struct modern_group *modern, struct decision *decision) {
    if (!downgrade_if_due(modern, decision))
        modern_notice_changes(modern, decision);
}

static void evict(struct modern_member *member, const char *why, struct decision *decision) {
    struct modern_group *modern = member->group;
    modern_dismiss(member, why, decision);
    modern_regroup(modern, decision);
}

static void session_expired(struct deadline *deadline, struct decision *decision) {
    evict(CONTAINER_OF(deadline, struct modern_member, session), "its session expired", decision);
}

static void step_timed_out(struct deadline *deadline, struct decision *decision) {
    struct modern_member *member = CONTAINER_OF(deadline, struct modern_member, step);
    evict(member,
          member_is_classic(member) ? "it did not join or sync within its rebalance timeout"
                                    : "it did not give up partitions within its rebalance timeout",
          decision);
}

void modern_renew_session(struct modern_member *member, const struct decision *decision) {
    int32_t timeout_ms = member_is_classic(member)
                             ? member->profile.classic_member_metadata->session_timeout_ms
                             : modern_timing(member->group).session_timeout_ms;
    deadline_set(&member->group->group->set->deadlines, &member->session,
                 decision->now_ms + timeout_ms, session_expired);
}

void modern_await_step(struct modern_member *member, const struct decision *decision) {
    if (!heap_node_is_set(&member->step.node))
        deadline_set(&member->group->group->set->deadlines, &member->step,
                     decision->now_ms + member->profile.rebalance_timeout_ms, step_timed_out);
}

void modern_end_step(struct modern_member *member) {
    deadline_clear(&member->group->group->set->deadlines, &member->step);
}

int32_t modern_heartbeat_interval_ms(const struct modern_group *modern) {
    int32_t interval_ms = modern_timing(modern).heartbeat_interval_ms;
    return modern->group->set->errand ? MIN(interval_ms, INTERVAL_DURING_ERRAND_MS) : interval_ms;
}
