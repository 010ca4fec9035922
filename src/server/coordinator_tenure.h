/* server/coordinator_tenure.h: one partition's state machine, for as long as this broker leads the
 * partition in one epoch. For the files of the coordinator. Threads: its shard's loop. */
#pragma once

#include "server/coordinator.h"

/* One shard's part of a coordinator. */
struct coordinator_shard {
    struct shard *shard;
    const struct coordinator_machine *machine;
    ARRAY(struct tenure *) tenures; /* NULL for a partition that is not led here. */
    struct decision decision;       /* Empty between decisions. */
    bool is_stopped;
};

/* Starts loading. It holds the shard until it has ended and all its work has come back. */
NEVER_NULL struct tenure *tenure_begin(struct coordinator_shard *owner, struct partition *partition,
                                       int32_t partition_index, int32_t leader_epoch);
/* Fails its operations with NOT_COORDINATOR. It must not be used afterwards. */
void tenure_end(struct tenure *tenure);
bool tenure_is_for(const struct tenure *tenure, const struct partition *partition,
                   int32_t leader_epoch);

/* NULL until it is loaded. */
const void *tenure_machine(const struct tenure *tenure);
void tenure_run(struct tenure *tenure, struct operation *operation);
void tenure_view_changed(struct tenure *tenure);
void tenure_topic_deleted(struct tenure *tenure, const struct topic_state *topic);

/* Sends an operation back to the shard that submitted it. */
void operation_return(struct operation *operation, enum kafka_code failure);
