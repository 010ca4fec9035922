/* group/streams/records.h: the values of a streams group's records, for modern/records.h. */
#pragma once

#include "group/modern/records.h"

/* What is written. Each lasts as long as the arena and its arguments. `streams` is null for a group
 * that does not exist yet. */
struct streams_group_metadata_value streams_epoch_value(const struct streams_group *streams,
                                                        int32_t epoch, uint64_t fingerprint,
                                                        struct arena *arena);
struct streams_group_member_metadata_value streams_profile_value(const member_profile *profile);
struct streams_group_target_assignment_member_value
streams_target_value(const struct streams_group *streams, const struct partition_set *target,
                     struct arena *arena);
struct streams_group_current_member_assignment_value
streams_progress_value(const struct streams_group *streams, const struct progress *progress,
                       struct arena *arena);

/* What is read. Tasks of subtopologies that the group lacks are left out. */
void streams_replay_profile(struct modern_member *member,
                            const struct streams_group_member_metadata_value *value);
const struct partition_set *
streams_target_of(const struct streams_group *streams,
                  const struct streams_group_target_assignment_member_value *value);
struct progress
streams_progress_of(const struct streams_group *streams,
                    const struct streams_group_current_member_assignment_value *value);
