/* group/modern/records.h: the records of consumer, share and streams groups in __consumer_offsets,
 * in Kafka's formats (schema/record/consumer_group.schema, share_group.schema and
 * streams_group.schema).
 *
 *   consumer  share  streams
 *      3       11      17    group -> its epoch and fingerprint; a tombstone removes all the rest
 *      6       12      20    group -> its assignment epoch
 *      5       10      19    group, member -> its profile; a tombstone removes the member
 *      7       13      21    group, member -> its target
 *      8       14      22    group, member -> its progress
 *     16                     group, pattern -> the topics that match
 *                      23    group -> its topology
 *
 * A large decision is split over batches, so a crash may keep only its start, and compaction
 * reorders what remains. Replay therefore takes records in any order, and nothing depends on two
 * being kept together: a lost epoch shows in the fingerprint, lost targets in the assignment epoch,
 * and no partition is handed over while a record says that someone holds it. A topology is
 * written once, before any member, so it alone is sure of its place. */
#pragma once

#include "group/group.h"
#include "group/streams/topology.h"

enum modern_record {
    EPOCH_RECORD,
    ASSIGNMENT_RECORD,
    PROFILE_RECORD,
    TARGET_RECORD,
    PROGRESS_RECORD,
    MATCHES_RECORD,
    TOPOLOGY_RECORD,
};

/* False for a type that is none of these. */
MUST_USE bool modern_record_identify(int16_t type, enum group_kind *kind,
                                     enum modern_record *record);
/* `key` is just past its type. */
MUST_USE bool modern_replay(struct groups *groups, enum group_kind kind, enum modern_record record,
                            struct reader *key, struct bytes value, struct arena *arena,
                            struct err *err);

/* Where records go, and whose they are. The group need not exist yet. */
struct recorder {
    struct decision *decision;
    enum group_kind kind;
    const char *group_id;
    const struct streams_group *streams; /* For the records of a streams group that exists. */
};

struct recorder recorder_of(const struct modern_group *modern, struct decision *decision);

void emit_epoch(struct recorder to, int32_t epoch, uint64_t fingerprint);
void emit_assignment_epoch(struct recorder to, int32_t epoch, int64_t assigned_at_ms);
void emit_profile(struct recorder to, const char *member_id, const member_profile *profile);
void emit_target(struct recorder to, const char *member_id, const struct partition_set *target);
void emit_progress(struct recorder to, const char *member_id, const struct progress *progress);
/* Null matches make a tombstone. */
void emit_matches(struct recorder to, const char *pattern, const struct name_list *matches,
                  int64_t sequence);
void emit_topology(struct recorder to, const struct topology *topology);

void emit_member_removal(struct recorder to, const char *member_id);
/* With its members and patterns, but not its offsets. */
void emit_modern_removal(const struct modern_group *modern, struct decision *decision);
