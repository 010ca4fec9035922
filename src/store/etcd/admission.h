/* store/etcd/admission.h: giving a voter with an empty disk a new place in etcd. The member that it
 * had is removed first, so the majority never grows beyond what it was, and the new member has an
 * id with which nobody has voted. */
#pragma once

#include "base/arena.h"
#include "store/etcd/gateway.h"

struct applicant {
    int32_t node_id;
    const char *name, *url;
};

/* A name for a voter's member that no other disk has had. */
const char *member_name_new(int32_t node_id, struct arena *arena);

/* Returns all the members, as NAME=URL,... It fails rather than have more than `voter_count`. */
MUST_USE const char *admission_grant(struct gateway *gateway, struct applicant applicant,
                                     size_t voter_count, struct arena *arena, struct err *err);
/* Has the others call the member of that name at another URL. */
MUST_USE bool admission_move(struct gateway *gateway, const char *name, const char *url,
                             struct err *err);
