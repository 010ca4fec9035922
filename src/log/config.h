/* log/config.h: the settings that one log obeys, under the names of Kafka's topic settings. */
#pragma once

#include "base/base.h"

/* remote.storage.enable and remote.log.copy.disable */
enum log_tiering { NOT_TIERED, TIERED, TIERED_WITHOUT_COPYING };

struct log_config {
    int32_t segment_bytes;
    int32_t segment_index_bytes;
    int32_t index_interval_bytes;
    bool deletes, compacts; /* cleanup.policy */
    int64_t segment_ms, segment_jitter_ms;
    int64_t retention_ms, retention_bytes; /* -1 for no limit. */
    int64_t flush_messages, flush_ms;      /* INT64_MAX for never. */
    int64_t delete_retention_ms;
    int64_t min_compaction_lag_ms, max_compaction_lag_ms;
    double min_cleanable_dirty_ratio;
    int64_t producer_id_expiration_ms; /* A broker setting. */
    enum log_tiering tiering;
    int64_t local_retention_ms, local_retention_bytes; /* -1 for no limit. */
};
