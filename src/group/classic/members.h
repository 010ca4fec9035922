/* group/classic/members.h: who is in a classic group, and the counts that let a request be decided
 * without visiting the other members. Nothing here changes the group's state or sets a deadline. */
#pragma once

#include "group/group.h"

struct protocol {
    struct table_entry entry;
    size_t supporter_count;
    size_t votes;
    bool is_seen; /* Only within one member's list, which may name it twice. */
    char name[];
};

struct member_protocol {
    struct protocol *protocol;
    struct bytes metadata;
};

struct member {
    struct table_entry entry, static_entry;
    struct group *group;
    char *id;
    char *instance_id; /* Null unless it is static (KIP-345). */
    char *client_id, *client_host;
    int32_t session_timeout_ms, rebalance_timeout_ms;
    struct member_protocol *protocols; /* Best first. */
    int32_t protocol_count;
    struct bytes assignment;

    /* The requests in which it is parked, where `call` is set. Their `in` is no longer valid. */
    struct join_call join;
    struct sync_call sync;
    bool is_new; /* It has yet to see a generation. */
    bool owes_sync;
    struct deadline session;
};

struct pending_member {
    struct table_entry entry;
    struct group *group;
    struct deadline session;
    char id[];
};

struct member *member_find(const struct classic_group *classic, const char *member_id);
struct member *member_find_static(const struct classic_group *classic, const char *instance_id);
/* The member that a request speaks for, or else why there is none. `instance_id` may be null. */
enum kafka_code member_identify(const struct classic_group *classic, const char *member_id,
                                const char *instance_id, struct member **member);
enum kafka_code member_identify_in_generation(const struct classic_group *classic,
                                              const char *member_id, const char *instance_id,
                                              int32_t generation, struct member **member);

/* Neither id may be in use. The first member becomes the leader. */
NEVER_NULL struct member *member_add(struct group *group, const char *member_id,
                                     const char *instance_id);
/* Forgets any request in which it is parked. */
void member_remove(struct member *member);
void member_rename(struct member *member, const char *member_id);
void member_set_client(struct member *member, const char *client_id, const char *client_host);
void member_set_assignment(struct member *member, struct bytes assignment);
void member_set_owes_sync(struct member *member, bool owes_sync);

void member_set_protocols(struct member *member,
                          const struct join_group_request_protocol *protocols, int32_t count);
/* Whether a join repeats the member's protocols and their metadata, in order. */
bool member_has_protocols(const struct member *member, const struct join_group_request *in);
/* Its metadata for the generation's protocol. */
struct bytes member_metadata(const struct member *member);
/* Whether the joiner shares a protocol with all members. That keeps one in common at all times. */
bool members_accept_protocols(const struct classic_group *classic,
                              const struct join_group_request *in);
/* Each votes for its favourite among those in common. There must be a member. */
const char *members_elect_protocol(struct classic_group *classic);

/* A member is parked in one request of each kind: an earlier one is told to rejoin. */
void member_park_join(struct member *member, struct join_call join, struct decision *decision);
void member_park_sync(struct member *member, struct sync_call sync, struct decision *decision);
/* The request, whose `call` is null if there was none. The caller must answer it. */
struct join_call member_unpark_join(struct member *member);
struct sync_call member_unpark_sync(struct member *member);
void member_refuse_parked(struct member *member, enum kafka_code code, struct decision *decision);

struct pending_member *pending_member_find(const struct classic_group *classic,
                                           const char *member_id);
NEVER_NULL struct pending_member *pending_member_add(struct group *group, const char *member_id);
void pending_member_remove(struct pending_member *pending);
