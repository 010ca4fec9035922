/* Says in words why a group lags. A broker sees offsets and members, and not what a consumer does
 * with its records, so each finding gives the facts and then where to look. */
#include "base/text.h"
#include "console/study.h"
#include "os/clock.h"

enum {
    YOUNG_TRANSACTION_MS = 5000, /* Every transaction is open for a moment. */
    MANY_REBALANCES = 2,
    NOTABLE_LAG = 100, /* Below it, how lag is shared out says nothing. */
};

struct diagnosis {
    struct page *page;
    const struct study *study;
    finding_array findings;
};

#define FIND(diagnosis, ...) ARRAY_PUSH(&(diagnosis)->findings, (struct finding){__VA_ARGS__})

/* The partitions that have one hindrance. */
struct sufferers {
    int64_t count;
    size_t worst;
    const char *names; /* "orders-3", or "orders-3 and 2 more". */
};

static struct sufferers find_sufferers(struct page *page, const struct study *study,
                                       enum hindrance hindrance) {
    const struct group_partition *rows = study->report.partitions;
    struct sufferers found = {0};
    for (size_t i = 0; i < study->report.partition_count; i++)
        if (study_hindrance(study, i) == hindrance &&
            (found.count++ == 0 || rows[i].lag > rows[found.worst].lag))
            found.worst = i;
    if (found.count > 0)
        found.names = study_partition_name(page, study, found.worst);
    if (found.count > 1)
        found.names = TEXT(page, "%s and %s more", found.names, COUNT(page, found.count - 1));
    return found;
}

static void explain_transaction(struct diagnosis *diagnosis, struct sufferers sufferers) {
    struct page *page = diagnosis->page;
    const struct extent *extent = &diagnosis->study->extents[sufferers.worst];
    struct open_transaction open;
    if (!open_transaction_find(&page->survey, diagnosis->study->report.cluster, extent, &open))
        survey_tolerate(&page->survey, "the owner of the open transaction");
    int64_t now_wall_ms = clock_wall_ms();
    int64_t age_ms = open.start_wall_ms < 0 ? -1 : MAX(now_wall_ms - open.start_wall_ms, 0);
    const char *owner =
        open.producer_id < 0 ? "" : TEXT(page, " It is producer %" PRId64 "'s.", open.producer_id);
    if (open.id && age_ms >= 0)
        owner = TEXT(page, " It is '%s', open for %s, and its coordinator aborts it after %s.",
                     NAME(page, open.id), DURATION(page, age_ms), DURATION(page, open.timeout_ms));
    FIND(diagnosis, age_ms >= 0 && age_ms < YOUNG_TRANSACTION_MS ? TONE_PLAIN : TONE_BAD,
         TEXT(page, "An open transaction holds back %s.", sufferers.names),
         TEXT(page,
              "With read_committed, nothing from offset %" PRId64
              " on can be read until it ends.%s",
              extent->marks[MARK_STABLE], owner));
}

static void explain_hindrance(struct diagnosis *diagnosis, enum hindrance hindrance,
                              struct sufferers sufferers) {
    struct page *page = diagnosis->page;
    const struct study *study = diagnosis->study;
    const struct group_partition *row = &study->report.partitions[sufferers.worst];
    const char *topic_url = URL(page, "/topic?name=%s", row->id.topic);
    switch (hindrance) {
    case HAS_NO_LEADER:
        FIND(diagnosis, TONE_BAD, TEXT(page, "No broker leads %s.", sufferers.names),
             "Nothing can be read there until a replica that was in sync is back.", "/",
             "See the cluster");
        break;
    case IS_BEFORE_START:
        FIND(diagnosis, TONE_BAD,
             TEXT(page, "Records of %s were deleted before they were read.", sufferers.names),
             TEXT(page,
                  "The group is at offset %" PRId64 ", and the log now starts at %" PRId64
                  ". Its auto.offset.reset says where it goes on.",
                  row->offset, study->extents[sufferers.worst].marks[MARK_START]),
             topic_url, "See the topic");
        break;
    case HAS_NO_OWNER:
        FIND(diagnosis, TONE_BAD, TEXT(page, "No member reads %s.", sufferers.names),
             "If the group has stopped reading that topic, its old offsets still count as lag: "
             "'klamm groups delete --topic' removes them.");
        break;
    case WAITS_FOR_TRANSACTION: explain_transaction(diagnosis, sufferers); break;
    case IS_STUCK:
        FIND(diagnosis, TONE_BAD, TEXT(page, "The group is stuck on %s.", sufferers.names),
             TEXT(page,
                  "%s has been at offset %" PRId64
                  " for at least %s, with %s waiting. It is hung, fails on that record, or commits "
                  "less often than that.",
                  study->is_shared ? "The group" : study_member_name(page, study, row->owner),
                  row->offset, DURATION(page, study->trends.partitions[sufferers.worst].stuck_ms),
                  PLURAL(page, row->lag, "record")),
             URL(page, "/records?topic=%s&partition=%d&from=%" PRId64, row->id.topic,
                 row->id.partition, row->offset),
             "See the record");
        break;
    case READS_TIER:
        FIND(diagnosis, TONE_WARN, TEXT(page, "The group reads %s from the tier.", sufferers.names),
             "It is behind what the broker keeps on disk, and the store is slower.", topic_url,
             "See the topic");
        break;
    default: UNREACHABLE();
    }
}

static void explain_state(struct diagnosis *diagnosis) {
    struct page *page = diagnosis->page;
    const struct study *study = diagnosis->study;
    const char *state = klamm_group_state(study->report.group);
    int count = study->trends.rebalance_count;
    if (klamm_group_member_count(study->report.group) == 0)
        FIND(diagnosis,
             study->report.lag > HISTORY_NEGLIGIBLE_LAG && study->trends.group.read_per_s <= 0
                 ? TONE_BAD
                 : TONE_PLAIN,
             "The group has no members.",
             study->trends.group.read_per_s > 0
                 ? "Its offsets move, so its consumers choose their partitions themselves."
                 : "Its consumers are not running, or choose their partitions themselves.");
    else if (text_equal(state, "NotReady"))
        FIND(diagnosis, TONE_BAD, "The group is not ready.",
             "Topics that its topology needs are missing, or do not fit it.");
    else if (group_state_tone(state) == TONE_WARN)
        FIND(diagnosis, TONE_WARN, "The group is rebalancing.",
             TEXT(page,
                  "It is in the state %s, and partitions that are changing hands are not read. One "
                  "slow member can "
                  "hold that up for its max.poll.interval.ms.",
                  state));
    if (count >= MANY_REBALANCES)
        FIND(diagnosis, TONE_WARN,
             TEXT(page, "It has rebalanced at least %d times in the last few minutes.", count),
             "Members are restarting, or take longer than max.poll.interval.ms between polls.");
}

static void explain_trend(struct diagnosis *diagnosis) {
    struct page *page = diagnosis->page;
    const struct trend *trend = &diagnosis->study->trends.group;
    int64_t lag = diagnosis->study->report.lag;
    const char *rates =
        trend->written_per_s < 0
            ? ""
            : TEXT(page, "Each second about %s records are written, and %s committed. ",
                   RATE(page, trend->written_per_s), RATE(page, trend->read_per_s));
    double gain = trend->read_per_s - trend->written_per_s;
    if (lag < 0)
        FIND(diagnosis, TONE_PLAIN, "Its lag is not known.",
             "It has committed no offsets in any partition that can be read now.");
    else if (trend->direction == DIRECTION_GROWING)
        FIND(diagnosis, TONE_WARN, "It is falling behind.", rates);
    else if (lag == 0)
        FIND(diagnosis, TONE_GOOD, "It has no lag where it has committed an offset.");
    else if (trend->direction == DIRECTION_UNKNOWN)
        FIND(diagnosis, TONE_PLAIN, "Its trend is being measured.",
             TEXT(page, "That takes %s.", DURATION(page, HISTORY_SURE_MS)));
    else if (trend->direction == DIRECTION_SHRINKING)
        FIND(diagnosis, TONE_GOOD, "It is catching up.",
             gain <= 0 ? rates
                       : TEXT(page, "%sAt that pace it needs an estimated %s.", rates,
                              DURATION(page, (int64_t)MIN(1000 * (double)lag / gain, 1e15))));
    else if (trend->read_per_s > 0)
        FIND(diagnosis, TONE_PLAIN, "Its lag is steady.",
             TEXT(page, "%sThat leaves it an estimated %s behind.", rates,
                  DURATION(page, (int64_t)MIN(1000 * (double)lag / trend->read_per_s, 1e15))));
    else
        FIND(diagnosis, TONE_PLAIN, "Its lag is steady.", rates);
}

/* Only the lag that no hindrance accounts for is held against a member. */
static void explain_slow_member(struct diagnosis *diagnosis) {
    struct page *page = diagnosis->page;
    const struct study *study = diagnosis->study;
    size_t member_count = klamm_group_member_count(study->report.group), worst = 0;
    double *lags = ARENA_ARRAY(&page->arena, double, member_count), total = 0;
    for (size_t i = 0; i < study->report.partition_count; i++) {
        const struct group_partition *row = &study->report.partitions[i];
        if (row->owner < 0 || row->lag <= 0 || study_hindrance(study, i) != NO_HINDRANCE)
            continue;
        total += (double)row->lag;
        lags[row->owner] += (double)row->lag;
        worst = lags[row->owner] > lags[worst] ? (size_t)row->owner : worst;
    }
    if (study->report.total.partitions - study->report.members[worst].partitions == 0 ||
        total < (double)NOTABLE_LAG || lags[worst] < 0.75 * total ||
        lags[worst] < 0.25 * (double)study->report.lag)
        return;
    double written = 0, read = 0;
    for (size_t i = 0; i < study->report.partition_count; i++) {
        if (study->report.partitions[i].owner == (int32_t)worst) {
            written += MAX(study->trends.partitions[i].written_per_s, 0);
            read += MAX(study->trends.partitions[i].read_per_s, 0);
        }
    }
    const struct trend *trend = &study->trends.group;
    const char *detail = "Look at that process, and at how evenly keys spread over the partitions.";
    if (trend->direction != DIRECTION_UNKNOWN && trend->written_per_s > 0)
        detail = TEXT(
            page,
            "It is sent about %s records a second, which is %.0f%% of the group's, and commits %s. "
            "%s",
            RATE(page, written), 100 * written / trend->written_per_s, RATE(page, read),
            written * (double)member_count > 1.5 * trend->written_per_s
                ? "That is more than its share, so look at how keys spread over the partitions."
                : "That is not far above its share, so look at that process.");
    FIND(diagnosis, trend->direction == DIRECTION_GROWING ? TONE_WARN : TONE_PLAIN,
         TEXT(page, "One member, %s, has %.0f%% of the lag.",
              study_member_name(page, study, (int32_t)worst),
              100 * lags[worst] / (double)study->report.lag),
         detail);
}

static void explain_missing_offsets(struct diagnosis *diagnosis) {
    const struct study *study = diagnosis->study;
    int64_t count = 0;
    for (size_t i = 0; i < study->report.partition_count; i++) {
        const struct group_partition *row = &study->report.partitions[i];
        count += row->owner >= 0 && row->offset < 0 &&
                 row->end_offset > MAX(study->extents[i].marks[MARK_START], 0);
    }
    if (count > 0)
        FIND(diagnosis, TONE_WARN,
             TEXT(diagnosis->page, "It has committed nothing in %s with records.",
                  PLURAL(diagnosis->page, count, "partition")),
             "Its lag there is not counted. It has only just started, began at the end, keeps its "
             "offsets elsewhere, or is stuck on its first records.");
}

static void explain_idle_members(struct diagnosis *diagnosis) {
    const struct group_report *report = &diagnosis->study->report;
    int64_t idle_count = 0;
    for (size_t i = 0; i < klamm_group_member_count(report->group); i++)
        idle_count += report->members[i].partitions == 0;
    if (idle_count > 0 && report->total.partitions > 0 &&
        group_state_tone(klamm_group_state(report->group)) == TONE_GOOD)
        FIND(diagnosis, TONE_PLAIN,
             TEXT(diagnosis->page, "%s with no partition.",
                  PLURAL(diagnosis->page, idle_count, "member")),
             "Each partition has one reader, so more members help only if there are more "
             "partitions.");
}

static void explain_racks(struct diagnosis *diagnosis) {
    struct page *page = diagnosis->page;
    const struct study *study = diagnosis->study;
    int64_t crossing = 0, unknown = 0, all = 0;
    double bytes_per_s = 0;
    for (const struct flow *flow = study->flows; flow < study->flows + study->flow_count; flow++) {
        all += flow->partition_count;
        unknown += flow->route.reader_rack ? 0 : flow->partition_count;
        crossing += route_crosses_racks(flow->route) ? flow->partition_count : 0;
        bytes_per_s += route_crosses_racks(flow->route) ? MAX(flow->bytes_per_s, 0) : 0;
    }
    if (crossing > 0)
        FIND(diagnosis, TONE_PLAIN,
             TEXT(page, "It reads %s of %s across racks.", COUNT(page, crossing),
                  PLURAL(page, all, "partition")),
             TEXT(page, "%s%s",
                  bytes_per_s >= 1 ? TEXT(page, "That is an estimated %s a second. ",
                                          SIZE(page, (int64_t)MIN(bytes_per_s, 1e18)))
                                   : "",
                  study->has_rack_reads ? "Those have no in-sync replica in their member's rack."
                                        : "Brokers send consumers to a replica in their own rack "
                                          "once replica.selector.class is set."));
    if (unknown > 0 && study->flow_count > 1)
        FIND(diagnosis, TONE_PLAIN,
             TEXT(page, "The readers of %s name no rack.", PLURAL(page, unknown, "partition")),
             "They read from each leader, wherever it is. Set client.rack on them.");
}

finding_array diagnose(struct page *page, const struct study *study) {
    struct diagnosis diagnosis = {page, study};
    explain_state(&diagnosis);
    for (enum hindrance hindrance = NO_HINDRANCE + 1; hindrance < HINDRANCE_COUNT; hindrance++) {
        struct sufferers sufferers = find_sufferers(page, study, hindrance);
        if (sufferers.count > 0)
            explain_hindrance(&diagnosis, hindrance, sufferers);
    }
    explain_trend(&diagnosis);
    explain_missing_offsets(&diagnosis);
    if (!study->is_shared && klamm_group_member_count(study->report.group) > 1) {
        explain_slow_member(&diagnosis);
        explain_idle_members(&diagnosis);
    }
    explain_racks(&diagnosis);
    return diagnosis.findings;
}
