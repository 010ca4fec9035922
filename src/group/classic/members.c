#include "group/classic/members.h"

#include "base/text.h"
#include "group/classic/answers.h"

struct member *member_find(const struct classic_group *classic, const char *member_id) {
    return TABLE_FIND_TEXT(&classic->members, member_id, struct member, entry);
}

struct member *member_find_static(const struct classic_group *classic, const char *instance_id) {
    return TABLE_FIND_TEXT(&classic->static_members, instance_id, struct member, static_entry);
}

enum kafka_code member_identify(const struct classic_group *classic, const char *member_id,
                                const char *instance_id, struct member **member) {
    *member =
        instance_id ? member_find_static(classic, instance_id) : member_find(classic, member_id);
    if (!*member)
        return UNKNOWN_MEMBER_ID;
    return !instance_id || text_equal((*member)->id, member_id) ? NO_ERROR : FENCED_INSTANCE_ID;
}

enum kafka_code member_identify_in_generation(const struct classic_group *classic,
                                              const char *member_id, const char *instance_id,
                                              int32_t generation, struct member **member) {
    enum kafka_code code = member_identify(classic, member_id, instance_id, member);
    return code == NO_ERROR && generation != classic->generation ? ILLEGAL_GENERATION : code;
}

struct member *member_add(struct group *group, const char *member_id, const char *instance_id) {
    struct classic_group *classic = &group->classic;
    struct member *member = NEW(struct member);
    member->group = group;
    member->id = text_copy(member_id);
    member->instance_id = text_copy(instance_id);
    table_add(&classic->members, &member->entry, member->id, strlen(member_id));
    if (instance_id)
        table_add(&classic->static_members, &member->static_entry, member->instance_id,
                  strlen(instance_id));
    if (!classic->leader)
        classic->leader = member;
    return member;
}

static void withdraw_protocols(struct member *member) {
    for (int32_t i = 0; i < member->protocol_count; i++) {
        struct protocol *protocol = member->protocols[i].protocol;
        bytes_free(member->protocols[i].metadata);
        if (--protocol->supporter_count == 0) {
            table_remove(&member->group->classic.protocols, &protocol->entry);
            free(protocol);
        }
    }
    free(member->protocols);
    member->protocol_count = 0;
}

void member_remove(struct member *member) {
    struct classic_group *classic = &member->group->classic;
    member_unpark_join(member);
    member_set_owes_sync(member, false);
    withdraw_protocols(member);
    deadline_clear(&member->group->set->deadlines, &member->session);
    table_remove(&classic->members, &member->entry);
    if (member->instance_id)
        table_remove(&classic->static_members, &member->static_entry);
    if (classic->leader == member)
        classic->leader = TABLE_ITEM(classic->members.first, struct member, entry);
    bytes_free(member->assignment);
    free(member->id);
    free(member->instance_id);
    free(member->client_id);
    free(member->client_host);
    free(member);
}

void member_rename(struct member *member, const char *member_id) {
    struct table *members = &member->group->classic.members;
    table_remove(members, &member->entry);
    text_replace(&member->id, member_id);
    table_add(members, &member->entry, member->id, strlen(member_id));
}

void member_set_client(struct member *member, const char *client_id, const char *client_host) {
    text_replace(&member->client_id, client_id ? client_id : "");
    text_replace(&member->client_host, client_host);
}

void member_set_assignment(struct member *member, struct bytes assignment) {
    bytes_free(member->assignment);
    member->assignment = assignment.size > 0 ? bytes_copy(assignment) : NULL_BYTES;
}

void member_set_owes_sync(struct member *member, bool owes_sync) {
    size_t *count = &member->group->classic.unsynced_count;
    *count = *count - member->owes_sync + owes_sync;
    member->owes_sync = owes_sync;
}

static struct protocol *find_protocol(const struct classic_group *classic, const char *name) {
    return TABLE_FIND_TEXT(&classic->protocols, name, struct protocol, entry);
}

static struct protocol *add_protocol(struct classic_group *classic, const char *name) {
    size_t length = strlen(name);
    struct protocol *protocol = memory_zeroed(1, sizeof(*protocol) + length + 1);
    memcpy(protocol->name, name, length + 1);
    table_add(&classic->protocols, &protocol->entry, protocol->name, length);
    return protocol;
}

void member_set_protocols(struct member *member,
                          const struct join_group_request_protocol *protocols, int32_t count) {
    struct classic_group *classic = &member->group->classic;
    withdraw_protocols(member);
    member->protocols = NEW_ARRAY(struct member_protocol, count);
    for (int32_t i = 0; i < count; i++) {
        struct protocol *protocol = find_protocol(classic, protocols[i].name);
        if (!protocol)
            protocol = add_protocol(classic, protocols[i].name);
        if (protocol->is_seen)
            continue;
        protocol->is_seen = true;
        protocol->supporter_count++;
        member->protocols[member->protocol_count++] =
            (struct member_protocol){protocol, bytes_copy(protocols[i].metadata)};
    }
    for (int32_t i = 0; i < member->protocol_count; i++)
        member->protocols[i].protocol->is_seen = false;
}

bool member_has_protocols(const struct member *member, const struct join_group_request *in) {
    if (in->protocol_count != member->protocol_count)
        return false;
    for (int32_t i = 0; i < in->protocol_count; i++)
        if (!text_equal(in->protocols[i].name, member->protocols[i].protocol->name) ||
            !bytes_equal(in->protocols[i].metadata, member->protocols[i].metadata))
            return false;
    return true;
}

struct bytes member_metadata(const struct member *member) {
    for (int32_t i = 0; i < member->protocol_count; i++)
        if (text_equal(member->protocols[i].protocol->name, member->group->classic.protocol_name))
            return member->protocols[i].metadata;
    UNREACHABLE();
}

static bool is_in_common(const struct classic_group *classic, const struct protocol *protocol) {
    return (protocol ? protocol->supporter_count : 0) == table_count(&classic->members);
}

bool members_accept_protocols(const struct classic_group *classic,
                              const struct join_group_request *in) {
    if (classic_is_empty(classic))
        return in->protocol_type[0] && in->protocol_count > 0;
    if (!text_equal(in->protocol_type, classic->protocol_type))
        return false;
    for (int32_t i = 0; i < in->protocol_count; i++)
        if (is_in_common(classic, find_protocol(classic, in->protocols[i].name)))
            return true;
    return false;
}

static struct protocol *member_vote(const struct member *member) {
    for (int32_t i = 0; i < member->protocol_count; i++)
        if (is_in_common(&member->group->classic, member->protocols[i].protocol))
            return member->protocols[i].protocol;
    UNREACHABLE();
}

const char *members_elect_protocol(struct classic_group *classic) {
    TABLE_EACH(&classic->members, struct member, member, entry)
        member_vote(member)->votes++;
    /* A tie goes by name, so that the same members always elect the same protocol. */
    const char *winner = NULL;
    size_t most_votes = 0;
    TABLE_EACH(&classic->protocols, struct protocol, protocol, entry) {
        if (!winner || protocol->votes > most_votes ||
            (protocol->votes == most_votes && strcmp(protocol->name, winner) < 0)) {
            winner = protocol->name;
            most_votes = protocol->votes;
        }
        protocol->votes = 0;
    }
    ASSERT(most_votes > 0);
    return winner;
}

void member_park_join(struct member *member, struct join_call join, struct decision *decision) {
    if (member->join.call)
        join_refuse(member_unpark_join(member), REBALANCE_IN_PROGRESS, member->id, decision);
    member->join = join;
    member->group->classic.joining_count++;
}

void member_park_sync(struct member *member, struct sync_call sync, struct decision *decision) {
    if (member->sync.call)
        sync_refuse(member_unpark_sync(member), REBALANCE_IN_PROGRESS, decision);
    member->sync = sync;
}

struct join_call member_unpark_join(struct member *member) {
    struct join_call join = member->join;
    if (join.call)
        member->group->classic.joining_count--;
    member->join = (struct join_call){0};
    return join;
}

struct sync_call member_unpark_sync(struct member *member) {
    struct sync_call sync = member->sync;
    member->sync = (struct sync_call){0};
    return sync;
}

void member_refuse_parked(struct member *member, enum kafka_code code, struct decision *decision) {
    if (member->join.call)
        join_refuse(member_unpark_join(member), code, code == UNKNOWN_MEMBER_ID ? "" : member->id,
                    decision);
    if (member->sync.call)
        sync_refuse(member_unpark_sync(member), code, decision);
}

struct pending_member *pending_member_find(const struct classic_group *classic,
                                           const char *member_id) {
    return TABLE_FIND_TEXT(&classic->pending_members, member_id, struct pending_member, entry);
}

struct pending_member *pending_member_add(struct group *group, const char *member_id) {
    size_t length = strlen(member_id);
    struct pending_member *pending = memory_zeroed(1, sizeof(*pending) + length + 1);
    pending->group = group;
    memcpy(pending->id, member_id, length + 1);
    table_add(&group->classic.pending_members, &pending->entry, pending->id, length);
    return pending;
}

void pending_member_remove(struct pending_member *pending) {
    deadline_clear(&pending->group->set->deadlines, &pending->session);
    table_remove(&pending->group->classic.pending_members, &pending->entry);
    free(pending);
}
