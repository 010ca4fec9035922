/* ShareGroupHeartbeat. Members of a share group own nothing, so each takes its target at once. */
#include "group/modern/epoch.h"
#include "group/modern/fingerprint.h"
#include "group/modern/membership.h"

enum { MAX_STOPGAP_PARTITIONS = 32 };

static bool check_request(const struct share_group_heartbeat_request *in, struct err *err) {
    if (!check_not_blank(in->member_id, "MemberId", err) ||
        !check_not_blank(in->group_id, "GroupId", err) ||
        !check_not_blank(in->rack_id, "RackId", err))
        return false;
    if (in->member_epoch < LEAVE_EPOCH)
        return fail(err, INVALID_REQUEST, "MemberEpoch is %d, but must be at least -1.",
                    in->member_epoch);
    return in->member_epoch != JOIN_EPOCH || in->subscribed_topic_name_count > 0 ||
           fail(err, INVALID_REQUEST, "SubscribedTopicNames must be set in first request.");
}

static struct modern_group *find_group(struct groups *groups, const char *group_id, bool creates,
                                       struct decision *decision, struct err *err) {
    return creates && !groups_find(groups, group_id)
               ? modern_create(groups, SHARE_GROUP, group_id, decision)
               : modern_find(groups, SHARE_GROUP, group_id, err);
}

static bool admit(const struct modern_group *modern, const struct share_group_heartbeat_request *in,
                  struct err *err) {
    if (in->member_epoch == JOIN_EPOCH)
        return modern_find_member(modern, in->member_id) || modern_check_room(modern, err);
    const struct modern_member *member = modern_identify(modern, in->member_id, err);
    return member &&
           (in->member_epoch == member->progress.epoch ||
            in->member_epoch == member->progress.previous_epoch ||
            fail(err, FENCED_MEMBER_EPOCH, "the member's epoch is %d, not %d; it must join again",
                 member->progress.epoch, in->member_epoch));
}

static struct modern_member *enrol(struct modern_group *modern, const struct share_heartbeat *beat,
                                   struct decision *decision, struct err *err) {
    const struct share_group_heartbeat_request *in = beat->in;
    const struct modern_member *member = modern_find_member(modern, in->member_id);
    member_profile profile = member ? member->profile : (member_profile){0};
    profile.client_id = beat->client_id;
    profile.client_host = beat->client_host;
    if (in->rack_id)
        profile.rack_id = in->rack_id;
    if (in->subscribed_topic_name_count >= 0) {
        profile.subscribed_topic_names = in->subscribed_topic_names;
        profile.subscribed_topic_name_count = in->subscribed_topic_name_count;
    }
    return modern_enrol(modern, in->member_id, &profile, decision, err);
}

/* Nobody has to make room, so a member need not be idle until the next assignment. Each starts at
 * a place of its own, so that many newcomers spread over a large topic. */
static void add_stopgap(const struct modern_member *member, set_builder *assigned) {
    const struct image *image = &member->group->group->set->now.image;
    uint64_t start = fingerprint_add(0, bytes_of_text(member->id)) % INT32_MAX;
    uint64_t name_count = (uint64_t)member->topics->count;
    for (uint64_t i = 0; i < name_count; i++) {
        const struct topic_state *topic =
            image_find_topic(image, member->topics->names[(start + i) % name_count]);
        uint64_t count = topic ? (uint64_t)topic_partition_count(topic) : 0;
        for (uint64_t j = 0; j < count && assigned->count < MAX_STOPGAP_PARTITIONS; j++)
            ARRAY_PUSH(assigned, (struct set_item){{topic->id, (int32_t)((start + j) % count)}});
    }
}

static struct progress at_target(const struct modern_member *member, struct arena *arena) {
    set_builder assigned = {0};
    SET_EACH(member->target, item) {
        if (member_reads(member, item->key.topic_id))
            ARRAY_PUSH(&assigned, *item);
    }
    if (assigned.count == 0)
        add_stopgap(member, &assigned);
    const struct progress *now = &member->progress;
    int32_t epoch = member->group->assignment_epoch;
    return (struct progress){epoch, epoch == now->epoch ? now->previous_epoch : now->epoch,
                             .assigned = set_builder_finish_in(&assigned, arena)};
}

static void tell_assignment(const struct modern_member *member,
                            const struct share_heartbeat *beat) {
    struct topic_runs runs = set_by_topic(member->progress.assigned, beat->arena);
    struct share_group_heartbeat_response_assignment *assignment = beat->out->assignment =
        share_group_heartbeat_response_assignment_new(beat->arena, 1);
    assignment->topic_partitions =
        share_group_heartbeat_response_topic_new(beat->arena, runs.count);
    assignment->topic_partition_count = runs.count;
    RUNS_TO_TOPICS(runs, assignment->topic_partitions);
}

static bool stay(struct modern_group *modern, const struct share_heartbeat *beat,
                 struct decision *decision, struct err *err) {
    const struct share_group_heartbeat_request *in = beat->in;
    struct modern_member *member =
        admit(modern, in, err) ? enrol(modern, beat, decision, err) : NULL;
    if (!member)
        return false;
    modern_advance(modern, decision);
    modern_renew_session(member, decision);
    bool must_tell =
        in->subscribed_topic_name_count >= 0 || in->member_epoch != member->progress.epoch;
    if (must_tell || member->progress.epoch != modern->assignment_epoch) {
        struct progress next = at_target(member, beat->arena);
        must_tell |= !set_equal(next.assigned, member->progress.assigned);
        if (!modern_record_progress(member, &next, decision, err))
            return false;
    }
    if (must_tell)
        tell_assignment(member, beat);
    beat->out->member_epoch = member->progress.epoch;
    beat->out->heartbeat_interval_ms = modern_heartbeat_interval_ms(modern);
    return true;
}

bool groups_share_heartbeat(struct groups *groups, const struct share_heartbeat *beat,
                            struct decision *decision, struct err *err) {
    const struct share_group_heartbeat_request *in = beat->in;
    struct modern_group *modern =
        check_request(in, err)
            ? find_group(groups, in->group_id, in->member_epoch == JOIN_EPOCH, decision, err)
            : NULL;
    if (!modern)
        return false;
    beat->out->member_id = in->member_id;
    if (in->member_epoch != LEAVE_EPOCH)
        return stay(modern, beat, decision, err);
    struct modern_member *member = modern_identify(modern, in->member_id, err);
    if (!member)
        return false;
    modern_dismiss(member, "it left", decision);
    modern_regroup(modern, decision);
    beat->out->member_epoch = LEAVE_EPOCH;
    return true;
}

bool groups_check_idle_share_group(struct groups *groups, const char *group_id, bool creates,
                                   struct decision *decision, struct err *err) {
    const struct modern_group *modern = find_group(groups, group_id, creates, decision, err);
    return modern && (modern_member_count(modern) == 0 ||
                      fail(err, NON_EMPTY_GROUP, "the share group has %zu members; stop them first",
                           modern_member_count(modern)));
}
