/* metadata/topic_name.h: which names a topic may have, and which belong to Kafka's own topics. */
#pragma once

#include "base/err.h"

#define OFFSETS_TOPIC "__consumer_offsets"
#define TRANSACTIONS_TOPIC "__transaction_state"
#define SHARE_STATE_TOPIC "__share_group_state"

enum { MAX_TOPIC_NAME_LENGTH = 249 };

/* Fails with INVALID_TOPIC_EXCEPTION. A name that passes is safe in a path. */
MUST_USE bool topic_name_check(const char *name, struct err *err);
bool topic_name_is_internal(const char *name);
