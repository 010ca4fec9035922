#include "group/classic/answers.h"

#include <inttypes.h>

enum {
    FIRST_JOIN_VERSION_THAT_SKIPS_ASSIGNMENT = 9,
    /* Of the client or instance id, so that a member id always fits a string on the wire. */
    MAX_ID_PREFIX_BYTES = 1000,
};

const char *join_new_member_id(struct join_call join, struct rng *rng) {
    const char *prefix = join.in->group_instance_id ? join.in->group_instance_id : join.client_id;
    prefix = prefix ? prefix : "";
    int length = (int)strnlen(prefix, MAX_ID_PREFIX_BYTES);
    while (length > 0 && (prefix[length] & 0xc0) == 0x80)
        length--;
    uint64_t high = rng_next(rng), low = rng_next(rng);
    return arena_printf(&join.call->arena,
                        "%.*s-%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-%04" PRIx64 "-%012" PRIx64,
                        length, prefix, high >> 32, high >> 16 & 0xffff, high & 0xfff,
                        (low >> 48 & 0x3fff) | 0x8000, low & 0xffffffffffff);
}

static void describe_generation(struct join_call join, const struct member *member,
                                const char *leader_id) {
    const struct classic_group *classic = &member->group->classic;
    struct arena *arena = &join.call->arena;
    join.out->generation_id = classic->generation;
    join.out->protocol_type = arena_text(arena, classic->protocol_type);
    join.out->protocol_name = arena_text(arena, classic->protocol_name);
    join.out->leader = arena_text(arena, leader_id);
    join.out->member_id = arena_text(arena, member->id);
}

static void describe_members(struct join_call join, const struct classic_group *classic) {
    struct arena *arena = &join.call->arena;
    struct join_group_response *out = join.out;
    out->members = join_group_response_member_new(arena, (int32_t)table_count(&classic->members));
    TABLE_EACH(&classic->members, struct member, member, entry) {
        struct join_group_response_member *described = &out->members[out->member_count++];
        described->member_id = arena_text(arena, member->id);
        described->group_instance_id = arena_text(arena, member->instance_id);
        described->metadata = arena_bytes(arena, member_metadata(member));
    }
}

void join_accept(struct join_call join, const struct member *member, struct decision *decision) {
    const struct classic_group *classic = &member->group->classic;
    describe_generation(join, member, classic->leader->id);
    if (member == classic->leader)
        describe_members(join, classic);
    decision_answer(decision, join.call);
}

/* A leader would make an assignment that a stable group ignores. It is told to skip that (KIP-814),
 * or, if it is too old to understand, that its former self leads. */
void join_accept_returning(struct join_call join, const struct member *member,
                           const char *old_member_id, struct decision *decision) {
    bool is_leader = member == member->group->classic.leader;
    if (is_leader && join.version < FIRST_JOIN_VERSION_THAT_SKIPS_ASSIGNMENT) {
        describe_generation(join, member, old_member_id);
        decision_answer(decision, join.call);
        return;
    }
    join.out->skip_assignment = is_leader;
    join_accept(join, member, decision);
}

void join_refuse(struct join_call join, enum kafka_code code, const char *member_id,
                 struct decision *decision) {
    join.out->error_code = (int16_t)code;
    join.out->protocol_name = NULL;
    join.out->member_id = arena_text(&join.call->arena, member_id);
    decision_answer(decision, join.call);
}

void sync_accept(struct sync_call sync, const struct member *member, struct decision *decision) {
    const struct classic_group *classic = &member->group->classic;
    struct arena *arena = &sync.call->arena;
    sync.out->protocol_type = arena_text(arena, classic->protocol_type);
    sync.out->protocol_name = arena_text(arena, classic->protocol_name);
    if (member->assignment.size > 0)
        sync.out->assignment = arena_bytes(arena, member->assignment);
    decision_answer(decision, sync.call);
}

void sync_refuse(struct sync_call sync, enum kafka_code code, struct decision *decision) {
    sync.out->error_code = (int16_t)code;
    decision_answer(decision, sync.call);
}
