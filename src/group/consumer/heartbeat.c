/* ConsumerGroupHeartbeat: joining, staying and leaving, all in one request. */
#include "group/consumer/migration.h"
#include "group/consumer/reconcile.h"
#include "group/modern/epoch.h"
#include "group/modern/membership.h"
#include "group/modern/target.h"

enum { FIRST_VERSION_WITH_OWN_IDS = 1 };

static bool check_join(const struct consumer_group_heartbeat_request *in, struct err *err) {
    /* librdkafka may carry on like this just after it has left. INVALID_REQUEST would be fatal to
     * it, and to let it in would lose the rack, instance id and timeout that it has left out. */
    if (in->rebalance_timeout_ms == -1 && in->topic_partition_count < 0)
        return fail(err, UNKNOWN_MEMBER_ID,
                    "the heartbeat has epoch 0, but neither RebalanceTimeoutMs nor "
                    "TopicPartitions; the member must join again, with all of its fields");
    if (in->rebalance_timeout_ms == -1)
        return fail(err, INVALID_REQUEST, "RebalanceTimeoutMs must be provided in first request.");
    if (in->topic_partition_count != 0)
        return fail(err, INVALID_REQUEST, "TopicPartitions must be empty when (re-)joining.");
    return in->subscribed_topic_name_count >= 0 || in->subscribed_topic_regex ||
           fail(err, INVALID_REQUEST, "A joining member must give topic names or a regex.");
}

static bool check_request(const struct groups *groups, const struct consumer_heartbeat *beat,
                          struct err *err) {
    const struct consumer_group_heartbeat_request *in = beat->in;
    bool may_lack_id = beat->version < FIRST_VERSION_WITH_OWN_IDS && in->member_epoch == JOIN_EPOCH;
    if (!(may_lack_id || check_not_blank(in->member_id, "MemberId", err)) ||
        !check_not_blank(in->group_id, "GroupId", err) ||
        !check_not_blank(in->instance_id, "InstanceId", err) ||
        !check_not_blank(in->rack_id, "RackId", err) ||
        (in->member_epoch == JOIN_EPOCH && !check_join(in, err)) ||
        !check_epoch_range(in->member_epoch, in->instance_id, err))
        return false;
    return !in->server_assignor ||
           consumer_assignor_find(groups->now.config, in->server_assignor) ||
           fail(err, UNSUPPORTED_ASSIGNOR,
                "ServerAssignor %.200s is not supported; group.consumer.assignors is %s.",
                in->server_assignor,
                text_list_join(groups->now.config->group_consumer_assignors, beat->arena));
}

static struct modern_group *find_or_create(struct groups *groups,
                                           const struct consumer_group_heartbeat_request *in,
                                           struct decision *decision, struct err *err) {
    const char *group_id = in->group_id;
    struct group *group = groups_find(groups, group_id);
    if (group && group->modern)
        return modern_find(groups, CONSUMER_GROUP, group_id, err);
    if (group && !classic_is_empty(&group->classic))
        return upgrade(group, in->instance_id, decision, err) ? group->modern : NULL;
    return modern_create(groups, CONSUMER_GROUP, group_id, decision);
}

/* What the request leaves out stays as it was. */
static member_profile profile_after(const struct modern_member *member,
                                    const struct consumer_heartbeat *beat) {
    const struct consumer_group_heartbeat_request *in = beat->in;
    member_profile profile =
        member ? member->profile : (member_profile){.subscribed_topic_regex = ""};
    profile.client_id = beat->client_id;
    profile.client_host = beat->client_host;
    profile.classic_member_metadata = NULL;
    if (in->instance_id)
        profile.instance_id = in->instance_id;
    if (in->rack_id)
        profile.rack_id = in->rack_id;
    if (in->rebalance_timeout_ms != -1)
        profile.rebalance_timeout_ms = in->rebalance_timeout_ms;
    if (in->server_assignor)
        profile.server_assignor = in->server_assignor;
    if (in->subscribed_topic_regex)
        profile.subscribed_topic_regex = in->subscribed_topic_regex;
    if (in->subscribed_topic_name_count >= 0) {
        profile.subscribed_topic_names = in->subscribed_topic_names;
        profile.subscribed_topic_name_count = in->subscribed_topic_name_count;
    }
    return profile;
}

static bool states_subscription(const struct consumer_group_heartbeat_request *in) {
    return in->subscribed_topic_name_count >= 0 || in->subscribed_topic_regex;
}

static void tell_assignment(const struct modern_member *member,
                            const struct consumer_heartbeat *beat) {
    struct topic_runs runs = set_by_topic(member->progress.assigned, beat->arena);
    struct consumer_group_heartbeat_response_assignment *assignment = beat->out->assignment =
        consumer_group_heartbeat_response_assignment_new(beat->arena, 1);
    assignment->topic_partitions =
        consumer_group_heartbeat_response_topic_new(beat->arena, runs.count);
    assignment->topic_partition_count = runs.count;
    RUNS_TO_TOPICS(runs, assignment->topic_partitions);
}

static bool carry_on(struct modern_member *member, const struct consumer_heartbeat *beat,
                     struct ownership owned, struct decision *decision, struct err *err) {
    const struct consumer_group_heartbeat_request *in = beat->in;
    modern_advance(member->group, decision);
    const struct partition_set *before = shared_ref(member->progress.assigned);
    bool ok = reconcile(member, owned, states_subscription(in), decision, err);
    /* A member states everything when it joins, and after an error or a lost answer. */
    bool states_everything =
        in->rebalance_timeout_ms != -1 && states_subscription(in) && owned.is_stated;
    if (ok && (states_everything || (before != member->progress.assigned &&
                                     !set_equal(before, member->progress.assigned))))
        tell_assignment(member, beat);
    shared_unref(before);
    modern_renew_session(member, decision);
    beat->out->member_epoch = member->progress.epoch;
    /* Never shortened: librdkafka also takes it as the timeout of its next heartbeat. */
    beat->out->heartbeat_interval_ms = modern_timing(member->group).heartbeat_interval_ms;
    return ok;
}

static bool stay(struct groups *groups, const struct consumer_heartbeat *beat,
                 struct decision *decision, struct err *err) {
    const struct consumer_group_heartbeat_request *in = beat->in;
    bool is_joining = in->member_epoch == JOIN_EPOCH;
    struct modern_group *modern = is_joining
                                      ? find_or_create(groups, in, decision, err)
                                      : modern_find(groups, CONSUMER_GROUP, in->group_id, err);
    if (!modern)
        return false;
    set_builder builder = {0};
    SET_BUILDER_ADD_TOPICS(&builder, in->topic_partitions, in->topic_partition_count, 0);
    struct ownership owned = {in->topic_partition_count >= 0,
                              set_builder_finish_in(&builder, beat->arena)};
    if (!in->member_id[0])
        beat->out->member_id =
            arena_text(beat->arena, uuid_format(uuid_random(decision->rng)).text);

    struct modern_member *member;
    struct claim claim = {beat->out->member_id, in->instance_id, in->member_epoch};
    if (!modern_admit(modern, claim, owned, &member, decision, err))
        return false;
    member_profile profile = profile_after(member, beat);
    member = modern_enrol(modern, beat->out->member_id, &profile, decision, err);
    return member && carry_on(member, beat, owned, decision, err);
}

static bool leave(struct groups *groups, const struct consumer_heartbeat *beat,
                  struct decision *decision, struct err *err) {
    const struct consumer_group_heartbeat_request *in = beat->in;
    struct modern_group *modern = modern_find(groups, CONSUMER_GROUP, in->group_id, err);
    struct claim claim = {in->member_id, in->instance_id, in->member_epoch};
    beat->out->member_epoch = in->member_epoch;
    return modern && modern_leave(modern, claim, decision, err);
}

bool groups_consumer_heartbeat(struct groups *groups, const struct consumer_heartbeat *beat,
                               struct decision *decision, struct err *err) {
    if (!check_request(groups, beat, err))
        return false;
    beat->out->member_id = beat->in->member_id;
    if (beat->in->member_epoch < JOIN_EPOCH)
        return leave(groups, beat, decision, err);
    return stay(groups, beat, decision, err);
}
