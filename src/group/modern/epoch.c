#include "group/modern/epoch.h"

#include "group/group.h"
#include "group/modern/patterns.h"
#include "group/modern/records.h"
#include "group/modern/target.h"
#include "group/streams/streams.h"

void modern_notice_changes(struct modern_group *modern, struct decision *decision) {
    struct groups *groups = modern->group->set;
    patterns_drop_unused(modern, decision);
    subscriptions_refresh(&modern->subscriptions, &groups->now);
    if (modern->streams)
        streams_refresh(modern);
    uint64_t fingerprint = modern_fingerprint(modern);
    if (fingerprint == modern->recorded_fingerprint)
        return;
    int32_t epoch =
        (int32_t)MIN((int64_t)MAX(modern->epoch, modern->assignment_epoch) + 1, INT32_MAX);
    emit_epoch(recorder_of(modern, decision), epoch, fingerprint);
    /* The time at which it emptied is what the age of its offsets counts from. */
    if (modern_member_count(modern) == 0)
        emit_assignment_epoch(recorder_of(modern, decision), epoch, decision->wall_ms);
    groups_settle(groups, decision);
}

/* Partitions might move twice if they were assigned before a new pattern is matched. A group's
 * first member has none to move, and starts with the topics that it names, as in Kafka. */
static bool awaits_patterns(const struct modern_group *modern) {
    return modern->subscriptions.unmatched_pattern_count > 0 &&
           (modern->assigned_at_ms != 0 || modern_member_count(modern) > 1 ||
            subscriptions_partition_count(&modern->subscriptions) == 0);
}

/* Members that come together then cost one assignment (KIP-1263). */
static bool is_assignment_due(const struct modern_group *modern, const struct decision *decision) {
    if (modern->assignment_epoch >= modern->epoch || awaits_patterns(modern) ||
        (modern->streams && decision->now_ms < modern->streams->first_assignment_at_ms))
        return false;
    int64_t rest_ms = modern_timing(modern).assignment_interval_ms;
    return modern->assigned_at_ms > decision->wall_ms ||
           modern->assigned_at_ms <= decision->wall_ms - rest_ms;
}

void modern_advance(struct modern_group *modern, struct decision *decision) {
    modern_notice_changes(modern, decision);
    if (is_assignment_due(modern, decision))
        target_assign(modern, decision);
    patterns_match_if_due(modern, decision);
}
