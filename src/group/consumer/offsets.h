/* group/consumer/offsets.h: who may commit and fetch the offsets of a consumer or streams group. */
#pragma once

#include "group/group.h"

enum kafka_code consumer_admit_commit(const struct modern_group *modern,
                                      const struct offset_commit_request *in, int version);
/* `member_id` is null, and the epoch negative, for one who does not speak as a member. */
enum kafka_code consumer_admit_fetch(const struct modern_group *modern, const char *member_id,
                                     int32_t epoch);
