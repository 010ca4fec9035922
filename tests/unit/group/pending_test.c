/* Offsets in transactions. The fixture's log does not hold their records. */
#include "fixture.h"

enum { PRODUCER_COUNT = 3, NO_OFFSET = -1 };

static void commit_pending(struct fixture *f, int64_t producer_id, int32_t index, int64_t offset) {
    struct test *t = f->t;
    struct offset_commit_request_partition partition = {index, offset};
    struct offset_commit_request_topic topic = {"t", .partitions = &partition, 1};
    struct offset_commit_request in = {"g", -1, "", .retention_time_ms = -1, &topic, 1};
    struct offset_commit_response_partition result = {0};
    struct offset_commit_response_topic results = {.partitions = &result, 1};
    groups_commit_in_transaction(f->groups, &f->image, &in, 9,
                                 &(struct offset_commit_response){.topics = &results, 1},
                                 &f->decision);
    struct bytes key, value;
    EXPECT(decision_next_record(&f->decision, &(size_t){0}, &key, &value));
    EXPECT_OK(groups_replay_pending(f->groups, producer_id, key, value, t->err));
    decision_clear_records(&f->decision);
}

static struct offset_fetch_response_group_partition fetch(struct fixture *f, bool must_be_stable) {
    struct offset_fetch_response_group_partition partition = {0};
    struct offset_fetch_response_group_topic topic = {"t", .partitions = &partition, 1};
    struct offset_fetch_response_group out = {"g", &topic, 1};
    groups_fetch_offsets(f->groups, &f->image, &out, f->t->arena);
    if (must_be_stable)
        groups_hide_unstable_offsets(f->groups, &out);
    return partition;
}

/* A record of the log. */
struct written {
    int64_t offset; /* NO_OFFSET for a tombstone. */
    int64_t producer_id;
    enum { OPEN, COMMITTED, ABORTED } fate;
};

/* What compaction would leave: the last record that is not part of an open or aborted transaction.
 */
static void expect_as_compacted(struct fixture *f, const struct written *log, int count) {
    int64_t offset = NO_OFFSET;
    bool is_unstable = false;
    for (const struct written *record = log; record < log + count; record++) {
        if (record->fate == COMMITTED)
            offset = record->offset;
        is_unstable = record->offset != NO_OFFSET && (is_unstable || record->fate == OPEN);
    }
    EXPECT_INT(fetch(f, false).committed_offset, offset);
    EXPECT_CODE(fetch(f, true).error_code, is_unstable ? UNSTABLE_OFFSET_COMMIT : NO_ERROR);
}

TEST(pending, the_last_committed_record_in_the_log_wins_in_whatever_order_transactions_end) {
    struct fixture *f = fixture_new(t);
    struct written log[2000];
    for (int count = 0; count < (int)COUNT_OF(log);) {
        int64_t producer_id = (int64_t)rng_below(t->rng, PRODUCER_COUNT);
        uint64_t action = rng_below(t->rng, 12);
        if (action < 5) {
            commit_pending(f, producer_id, 0, count);
            log[count] = (struct written){count, producer_id, OPEN};
        } else if (action == 5) {
            COMMIT(f, "z", .offset = count);
            log[count] = (struct written){count, -1, COMMITTED};
        } else if (action == 6) {
            delete_offset(f, "t", 0);
            log[count] = (struct written){NO_OFFSET, -1, COMMITTED};
        } else {
            groups_replay_marker(f->groups, producer_id, action < 10);
            for (int i = 0; i < count; i++)
                if (log[i].producer_id == producer_id && log[i].fate == OPEN)
                    log[i].fate = action < 10 ? COMMITTED : ABORTED;
        }
        count += action <= 6;
        expect_as_compacted(f, log, count);
    }
}

TEST(pending, keeps_its_group_and_the_offset_before_it_from_expiring) {
    struct fixture *f = fixture_new(t);
    COMMIT(f, "z", .offset = 1);
    COMMIT(f, "z", .partition = 1, .offset = 2);
    commit_pending(f, 7, 0, 3);
    advance_ms(f, 30 * DAY_MS);
    groups_replay_marker(f->groups, 7, false);
    EXPECT_TEXT(offsets(f), "t-0=1");

    commit_pending(f, 7, 2, 4);
    advance_ms(f, 30 * DAY_MS);
    groups_replay_marker(f->groups, 7, true);
    EXPECT_TEXT(offsets(f), "t-2=4");
}

TEST(pending, goes_with_its_topic_or_its_group) {
    struct fixture *f = fixture_new(t);
    commit_pending(f, 7, 0, 1);
    delete_topic(f, "t");
    create_topic(f, "t");
    commit_pending(f, 7, 1, 2);
    delete_topic_unseen(f, "t");
    create_topic(f, "t");
    commit_pending(f, 7, 2, 3);
    groups_activate(f->groups, &f->image, &f->decision);
    settle(f);
    groups_replay_marker(f->groups, 7, true);
    EXPECT_TEXT(offsets(f), "t-2=3");

    commit_pending(f, 7, 3, 4);
    EXPECT_CODE(delete_group(f, "g"), NO_ERROR);
    groups_replay_marker(f->groups, 7, true);
    EXPECT_TEXT(describe(f), "Dead");
}
