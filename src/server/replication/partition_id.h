/* server/replication/partition_id.h: a partition's name between brokers, fit for a table's key. */
#pragma once

#include "base/uuid.h"

struct partition_id {
    struct uuid topic_id;
    int32_t index;
};
