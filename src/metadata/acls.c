#include "metadata/acls.h"

#include "base/text.h"
#include "metadata/levels.h"
#include "metadata/record.h"

/* A place in either order. The name is cut at `name_length`, and null strings sort first. */
struct key {
    struct acl acl;
    size_t name_length;
};

static struct key key_of(const struct acl *acl) { return (struct key){*acl, strlen(acl->name)}; }

static int compare_text(const char *key, const char *text) { return key ? strcmp(key, text) : -1; }

static int compare_patterns(const struct key *key, const struct acl *acl) {
    if (key->acl.resource_type != acl->resource_type)
        return COMPARE(key->acl.resource_type, acl->resource_type);
    if (key->acl.pattern_type != acl->pattern_type)
        return COMPARE(key->acl.pattern_type, acl->pattern_type);
    int order = strncmp(key->acl.name, acl->name, key->name_length);
    return order != 0 ? order : -(acl->name[key->name_length] != '\0');
}

static int compare_rest(const struct key *key, const struct acl *acl) {
    int order = compare_text(key->acl.host, acl->host);
    if (order == 0)
        order = COMPARE(key->acl.operation, acl->operation);
    return order != 0 ? order : COMPARE(key->acl.permission, acl->permission);
}

static int compare_by_pattern(const void *wanted, const void *value) {
    const struct key *key = wanted;
    const struct acl *acl = &((const struct acl_state *)value)->acl;
    int order = compare_patterns(key, acl);
    if (order == 0)
        order = compare_text(key->acl.principal, acl->principal);
    return order != 0 ? order : compare_rest(key, acl);
}

static int compare_by_principal(const void *wanted, const void *value) {
    const struct key *key = wanted;
    const struct acl *acl = &((const struct acl_state *)value)->acl;
    int order = compare_text(key->acl.principal, acl->principal);
    if (order == 0)
        order = compare_patterns(key, acl);
    return order != 0 ? order : compare_rest(key, acl);
}

struct acls acls_copy(const struct acls *acls) {
    return (struct acls){tree_copy(&acls->by_pattern), tree_copy(&acls->by_principal),
                         acls->text_bytes};
}

void acls_free(struct acls *acls) {
    tree_free(&acls->by_pattern);
    tree_free(&acls->by_principal);
    acls->text_bytes = 0;
}

bool acls_have(const struct acls *acls, const struct acl *acl) {
    struct key key = key_of(acl);
    return tree_find(&acls->by_pattern, compare_by_pattern, &key) != NULL;
}

static size_t text_bytes_of(const struct acl *acl) {
    return strlen(acl->name) + strlen(acl->principal) + strlen(acl->host) + 3;
}

static const char *append_text(char **next, const char *text) {
    size_t size = strlen(text) + 1;
    *next += size;
    return memcpy(*next - size, text, size);
}

void acls_add(struct acls *acls, const struct acl *acl) {
    if (acls_have(acls, acl))
        return;
    struct acl_state *state = memory_alloc(sizeof(*state) + text_bytes_of(acl));
    shared_init(&state->shared, free);
    char *next = state->text;
    state->acl = *acl;
    state->acl.name = append_text(&next, acl->name);
    state->acl.principal = append_text(&next, acl->principal);
    state->acl.host = append_text(&next, acl->host);
    state->hosts = address_range_parse(acl->host);
    struct key key = key_of(acl);
    acls->text_bytes += (int64_t)text_bytes_of(acl);
    tree_put_take(&acls->by_principal, compare_by_principal, &key, shared_ref(state));
    tree_put_take(&acls->by_pattern, compare_by_pattern, &key, state);
}

void acls_remove(struct acls *acls, const struct acl *acl) {
    if (!acls_have(acls, acl))
        return;
    struct key key = key_of(acl);
    acls->text_bytes -= (int64_t)text_bytes_of(acl);
    tree_remove(&acls->by_principal, compare_by_principal, &key);
    tree_remove(&acls->by_pattern, compare_by_pattern, &key);
}

/* Searching. The functions return false once the visitor has. */

struct search {
    const struct acls *acls;
    const struct acl *filter;
    acl_visit *visit;
    void *context;
    size_t seen_count;
};

static bool offer(struct search *search, const struct acl_state *state) {
    search->seen_count++;
    return !acl_filter_matches(search->filter, &state->acl) ||
           search->visit(search->context, state);
}

/* With a principal, only its ACLs are in the range that starts here. */
static struct tree_cursor seek(const struct search *search, const struct key *key) {
    return key->acl.principal ? tree_seek(&search->acls->by_principal, compare_by_principal, key)
                              : tree_seek(&search->acls->by_pattern, compare_by_pattern, key);
}

static const struct acl_state *next_in_range(struct tree_cursor *cursor, const struct key *key) {
    const struct acl_state *state = tree_next(cursor);
    return state && (!key->acl.principal || text_equal(key->acl.principal, state->acl.principal)) &&
                   state->acl.resource_type == key->acl.resource_type &&
                   state->acl.pattern_type == key->acl.pattern_type
               ? state
               : NULL;
}

static struct key key_for(const struct search *search, int resource_type, int pattern_type,
                          const char *name) {
    return key_of(&(struct acl){(int8_t)resource_type, name, (int8_t)pattern_type,
                                search->filter->principal});
}

/* A null name stands for all. */
static bool search_pattern(struct search *search, int resource_type, int pattern_type,
                           const char *name) {
    struct key key = key_for(search, resource_type, pattern_type, name ? name : "");
    struct tree_cursor cursor = seek(search, &key);
    for (const struct acl_state *state;
         (state = next_in_range(&cursor, &key)) && (!name || text_equal(name, state->acl.name));)
        if (!offer(search, state))
            return false;
    return true;
}

/* The first pattern at or after a prefix of the name tells which longer prefixes cannot be there:
 * those that it starts with, since they would sort before it. So each seek gains a character or
 * more, and there are only as many as there are branches on the name's way. */
static bool search_prefixes(struct search *search, int resource_type, const char *name) {
    struct key key = key_for(search, resource_type, ACL_PREFIXED, name);
    for (size_t shared = 0; name[shared];) {
        key.name_length = shared + 1;
        struct tree_cursor cursor = seek(search, &key);
        const struct acl_state *first = next_in_range(&cursor, &key);
        if (!first || strncmp(name, first->acl.name, key.name_length) != 0)
            break;
        while (name[shared] && name[shared] == first->acl.name[shared])
            shared++;
        if (first->acl.name[shared])
            continue;
        for (const struct acl_state *state = first;
             state && text_equal(state->acl.name, first->acl.name);
             state = next_in_range(&cursor, &key))
            if (!offer(search, state))
                return false;
    }
    return true;
}

static bool search_type(struct search *search, int type) {
    const char *name = search->filter->name;
    int pattern_type = search->filter->pattern_type;
    if (pattern_type != ACL_PREFIXED && !search_pattern(search, type, ACL_LITERAL, name))
        return false;
    if (pattern_type == ACL_MATCH && name)
        return (text_equal(name, ACL_WILDCARD) ||
                search_pattern(search, type, ACL_LITERAL, ACL_WILDCARD)) &&
               search_prefixes(search, type, name);
    return pattern_type == ACL_LITERAL || search_pattern(search, type, ACL_PREFIXED, name);
}

size_t acls_search(const struct acls *acls, const struct acl *filter, acl_visit *visit,
                   void *context) {
    struct search search = {acls, filter, visit, context};
    for (int type = RESOURCE_TOPIC; type <= RESOURCE_USER; type++)
        if ((filter->resource_type == RESOURCE_ANY || filter->resource_type == type) &&
            !search_type(&search, type))
            break;
    return search.seen_count;
}

/* Records */

#define FIELDS_OF(acl)                                                                             \
    (acl)->resource_type, (acl)->name, (acl)->pattern_type, (acl)->principal, (acl)->host,         \
        (acl)->operation, (acl)->permission

void acl_write_record(const struct acl *acl, struct buffer *out) {
    WRITE_RECORD(out, acl_record, FIELDS_OF(acl));
}

void acl_write_removal(const struct acl *acl, struct buffer *out) {
    WRITE_RECORD(out, remove_acl_record, FIELDS_OF(acl));
}

void acls_write_snapshot(const struct acls *acls, struct buffer *out) {
    TREE_EACH(&acls->by_pattern, struct acl_state, state) {
        acl_write_record(&state->acl, out);
    }
}

bool replay_acl(struct image *image, const void *body, struct err *err) {
    struct acl acl = {FIELDS_OF((const struct acl_record *)body)};
    if (image->level < ACCESS_LEVEL)
        return fail(err, CORRUPT_MESSAGE, "an ACL is at level %d of " LEVEL_FEATURE, image->level);
    if (!acl_check(&acl, err)) {
        err->code = CORRUPT_MESSAGE;
        return err_prefix(err, "an ACL");
    }
    acls_add(&image->acls, &acl);
    return true;
}

bool replay_remove_acl(struct image *image, const void *body, struct err *err) {
    (void)err;
    acls_remove(&image->acls, &(struct acl){FIELDS_OF((const struct remove_acl_record *)body)});
    return true;
}
