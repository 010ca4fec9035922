/* metadata/acls.h: an image's ACLs. A copy is free, and a zeroed set is empty. An ACL has no id: it
 * is known by all of its fields. Threads: as for the trees in it. */
#pragma once

#include "base/buffer.h"
#include "base/tree.h"
#include "protocol/acl.h"

struct acl_state {
    struct shared shared;
    struct acl acl;
    struct address_range hosts; /* Unless its host is the wildcard. */
    char text[];
};

/* Both hold every struct acl_state. */
struct acls {
    struct tree by_pattern;   /* By resource type, pattern type and name; then by principal. */
    struct tree by_principal; /* The other way round. */
    int64_t text_bytes;
};

struct acls acls_copy(const struct acls *acls);
void acls_free(struct acls *acls);

static inline size_t acls_count(const struct acls *acls) { return acls->by_pattern.count; }
bool acls_have(const struct acls *acls, const struct acl *acl);
/* It has passed acl_check(). Each does nothing if there is nothing to do. */
void acls_add(struct acls *acls, const struct acl *acl);
void acls_remove(struct acls *acls, const struct acl *acl);

/* Returns false to end the search. */
typedef bool acl_visit(void *context, const struct acl_state *state);

/* Visits the ACLs that a checked filter matches, each pattern's together. It looks only at those
 * of the filter's resource and principal, where it has them, and returns how many that was. */
size_t acls_search(const struct acls *acls, const struct acl *filter, acl_visit *visit,
                   void *context);

/* Appends the record that adds or removes one, or those that add all. */
void acl_write_record(const struct acl *acl, struct buffer *out);
void acl_write_removal(const struct acl *acl, struct buffer *out);
void acls_write_snapshot(const struct acls *acls, struct buffer *out);

/* For metadata/replay.c. */
struct image;
MUST_USE bool replay_acl(struct image *image, const void *body, struct err *err);
MUST_USE bool replay_remove_acl(struct image *image, const void *body, struct err *err);
