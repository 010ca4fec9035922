/* replica/leadership.h: the start and end of leading, for replica.c alone. */
#pragma once

#include "replica/replica.h"

/* Keeps what is known of the followers that remain. */
void leadership_update(struct replica *replica, const struct partition_state *state,
                       const struct replica_settings *settings, const struct replica_log *log,
                       int64_t now_ms);
void leadership_end(struct replica *replica);
