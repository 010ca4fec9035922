#include "controller/acls.h"

#include "metadata/levels.h"

bool controller_create_acl(const struct controller *controller, const struct acl *acl,
                           struct controller_step *step, struct err *err) {
    const struct image *image = &controller->image;
    if (!acl_check(acl, err))
        return false;
    if (!image_check_level(image, ACCESS_LEVEL, "ACLs", err))
        return false;
    if (acls_have(&image->acls, acl))
        return true;
    if (acls_count(&image->acls) >= MAX_ACLS || image->acls.text_bytes >= MAX_ACL_TEXT_BYTES)
        return fail(err, POLICY_VIOLATION,
                    "a cluster may have %d ACLs, with %d bytes of text; remove some, or use "
                    "prefixed ones",
                    MAX_ACLS, MAX_ACL_TEXT_BYTES);
    acl_write_record(acl, step->records);
    return true;
}

static bool gather(void *context, const struct acl_state *state) {
    struct acl_removal *removal = context;
    ARRAY_PUSH(&removal->matches, &state->acl);
    return removal->matches.count <= ACL_MAX_PER_REQUEST;
}

bool controller_remove_acls(const struct controller *controller, const struct acl *filter,
                            struct acl_removal *removal, struct controller_step *step,
                            struct err *err) {
    if (!acl_check_filter(filter, err))
        return false;
    if (removal->searched_count >= MAX_ACLS_SEARCHED)
        return fail(err, POLICY_VIOLATION,
                    "the filters before this one have searched %d ACLs; send fewer at once, or "
                    "give each a name or a principal",
                    MAX_ACLS_SEARCHED);
    size_t first = removal->matches.count;
    removal->searched_count += acls_search(&controller->image.acls, filter, gather, removal);
    if (removal->matches.count > ACL_MAX_PER_REQUEST) {
        removal->matches.count = first;
        return fail(err, INVALID_REQUEST,
                    "one request may remove at most %d ACLs; use a narrower filter",
                    ACL_MAX_PER_REQUEST);
    }
    for (size_t i = first; i < removal->matches.count; i++)
        acl_write_removal(removal->matches.items[i], step->records);
    return true;
}

void acl_removal_free(struct acl_removal *removal) { ARRAY_FREE(&removal->matches); }
