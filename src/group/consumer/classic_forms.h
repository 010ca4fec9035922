/* group/consumer/classic_forms.h: between a consumer group's terms and the subscriptions and
 * assignments that classic consumers exchange, which name their topics. */
#pragma once

#include "group/modern/modern.h"
#include "schema/consumer_protocol.h"
#include "schema/join_group.h"

enum { MAX_CLASSIC_PROTOCOLS = 32 };

struct classic_joiner {
    const char *instance_id, *client_id, *client_host;
    int32_t session_timeout_ms, rebalance_timeout_ms;
    const struct join_group_request_protocol *protocols;
    int32_t protocol_count;
};

/* Reads the subscription of its first protocol. The results borrow from the joiner and the arena.
 * Fails with INCONSISTENT_GROUP_PROTOCOL. */
MUST_USE bool classic_read_joiner(const struct classic_joiner *joiner, const struct image *image,
                                  member_profile *profile, const struct partition_set **owned,
                                  struct arena *arena, struct err *err);
/* Fails likewise, also for one with user data, which no other assignor could carry on. */
MUST_USE bool classic_read_assignment(struct bytes assignment, const struct image *image,
                                      const struct partition_set **partitions, struct arena *arena,
                                      struct err *err);
/* What a classic member has been assigned, in the version of its subscription. */
struct bytes classic_write_assignment(const struct modern_member *member, struct arena *arena);

/* NULL unless the classic member has that protocol. */
const struct bytes *classic_find_protocol(const struct modern_member *member, const char *name);
/* Whether every classic member but `excepted`, which may be null, has it. */
bool classic_protocol_is_common(const struct modern_group *modern, const char *name,
                                const struct modern_member *excepted);
