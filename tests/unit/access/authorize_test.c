#include "access/authorize.h"

#include "base/text.h"
#include "server/denials.h"
#include "support/test.h"

#define ALICE "User:alice"

struct world {
    struct broker_config config;
    struct image image;
    struct principal principal;
    struct access access;
};

static void free_image(void *image) { image_free(image); }

static struct world *world_new(struct test *t) {
    static const char *super_users[] = {"User:root"};
    struct world *w = ARENA_NEW(t->arena, struct world);
    w->config.has_authorizer = true;
    w->config.super_users = (struct text_list){super_users, 1};
    w->image.cluster_id[0] = 'c';
    w->principal = (struct principal){ALICE, "10.1.2.3"};
    w->access = (struct access){&w->config, &w->image, &w->principal};
    arena_defer(t->arena, free_image, &w->image);
    return w;
}

static void add(struct world *w, int permission, int operation, int pattern_type,
                const char *topic) {
    acls_add(&w->image.acls, &(struct acl){RESOURCE_TOPIC, topic, (int8_t)pattern_type, ALICE, "*",
                                           (int8_t)operation, (int8_t)permission});
}

static bool may(const struct world *w, enum acl_operation operation, const char *topic) {
    return access_allows(w->access, operation, TOPIC_RESOURCE(topic));
}

static bool may_write_some(const struct world *w) {
    return access_allows_some(w->access, ACL_WRITE, RESOURCE_TOPIC);
}

TEST(authorize, only_super_users_are_served_until_the_acls_are_loaded) {
    struct world *w = world_new(t);
    w->config.allows_everyone_if_no_acl = true;
    EXPECT(may(w, ACL_READ, "a") && may_write_some(w));
    w->image.cluster_id[0] = '\0';
    EXPECT(!may(w, ACL_READ, "a") && !may_write_some(w));
    access_explain(w->access, ACL_READ, TOPIC_RESOURCE("a"), t->err);
    EXPECT_ERROR(false, TOPIC_AUTHORIZATION_FAILED, "has yet to load the ACLs");
    w->principal.name = "User:root";
    EXPECT(may(w, ACL_READ, "a"));
}

TEST(authorize, some_topic_is_writable_unless_every_grant_is_denied) {
    struct world *w = world_new(t);
    add(w, ACL_ALLOW, ACL_READ, ACL_LITERAL, "*");
    EXPECT(!may_write_some(w));
    add(w, ACL_ALLOW, ACL_WRITE, ACL_LITERAL, "orders");
    EXPECT(may_write_some(w));
    add(w, ACL_DENY, ACL_ALL, ACL_PREFIXED, "ord");
    add(w, ACL_ALLOW, ACL_WRITE, ACL_PREFIXED, "orders-");
    EXPECT(!may_write_some(w));
    add(w, ACL_ALLOW, ACL_ALL, ACL_PREFIXED, "or");
    add(w, ACL_DENY, ACL_WRITE, ACL_LITERAL, "or");
    EXPECT(may_write_some(w) && !may(w, ACL_WRITE, "or") && may(w, ACL_WRITE, "ore"));
    add(w, ACL_DENY, ACL_WRITE, ACL_LITERAL, "*");
    EXPECT(!may_write_some(w));
}

static bool holds(const char *range_text, const char *address_text) {
    struct address_range range = address_range_parse(range_text);
    struct address_range address = address_range_parse(address_text);
    return address_range_holds(&range, &address);
}

TEST(authorize, a_host_is_an_address_in_any_spelling_or_a_block) {
    EXPECT(holds("10.1.2.3", "10.1.2.3") && !holds("10.1.2.3", "10.1.2.4"));
    EXPECT(holds("0:0:0:0:0:0:0:1", "::1") && holds("2001:DB8::/32", "2001:db8:5::1"));
    EXPECT(holds("10.1.2.77/23", "10.1.3.255") && !holds("10.1.2.0/23", "10.1.4.0"));
    EXPECT(holds("0.0.0.0/0", "10.1.2.3") && !holds("0.0.0.0/0", "::1"));
    EXPECT(!holds("::/0", "10.1.2.3") && !holds("localhost", "localhost"));
    const char *const wrong[] = {"10.0.0.0/", "10.0.0.0/33", "10.0.0.0/-0", "10.0.0.0/+8",
                                 "/8",        "10.0.0/8",    "::/129",      "10.0.0.0/8/8"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        EXPECT_INT(address_range_parse(wrong[i]).size_bytes, 0);
}

#define ONE_OF(t, type, ...)                                                                       \
    ((type[]){__VA_ARGS__})[rng_below((t)->rng, COUNT_OF(((type[]){__VA_ARGS__})))]

static const char *random_name(struct test *t) {
    char *name = ARENA_ARRAY(t->arena, char, 5);
    for (size_t i = 0, length = 1 + rng_below(t->rng, 4); i < length; i++)
        name[i] = ONE_OF(t, char, 'a', 'a', 'b', 'b', '*', '\xc3');
    return name;
}

static struct acl random_acl(struct test *t) {
    return (struct acl){ONE_OF(t, int8_t, RESOURCE_TOPIC, RESOURCE_TOPIC, RESOURCE_GROUP),
                        random_name(t),
                        ONE_OF(t, int8_t, ACL_LITERAL, ACL_PREFIXED),
                        ONE_OF(t, const char *, ALICE, ALICE, "User:bob", "User:*"),
                        ONE_OF(t, const char *, "*", "10.1.2.3", "10.9.9.9"),
                        ONE_OF(t, int8_t, ACL_ALL, ACL_READ, ACL_DESCRIBE, ACL_ALTER_CONFIGS),
                        ONE_OF(t, int8_t, ACL_ALLOW, ACL_ALLOW, ACL_DENY)};
}

/* The rules of docs/acls.md, applied to each ACL in turn. */
static bool model_allows(const struct world *w, int operation, const char *topic) {
    bool is_covered = false, is_allowed = false;
    TREE_EACH(&w->image.acls.by_principal, struct acl_state, state) {
        const struct acl *acl = &state->acl;
        if (acl->resource_type != RESOURCE_TOPIC ||
            !(acl->pattern_type == ACL_PREFIXED
                  ? text_starts_with(topic, acl->name)
                  : text_equal(topic, acl->name) || text_equal(acl->name, "*")))
            continue;
        is_covered = true;
        if (text_equal(acl->principal, "User:bob") || text_equal(acl->host, "10.9.9.9"))
            continue;
        bool is_named = acl->operation == ACL_ALL || acl->operation == operation;
        if (acl->permission == ACL_DENY && is_named)
            return false;
        is_allowed |= acl->permission == ACL_ALLOW &&
                      (is_named || (operation == ACL_DESCRIBE && acl->operation == ACL_READ) ||
                       (operation == ACL_DESCRIBE_CONFIGS && acl->operation == ACL_ALTER_CONFIGS));
    }
    return is_covered ? is_allowed : w->config.allows_everyone_if_no_acl;
}

static bool count(void *total, const struct acl_state *state) {
    (void)state;
    ++*(int *)total;
    return true;
}

static void expect_search_finds_all(struct test *t, const struct acls *acls) {
    struct acl filter = random_acl(t);
    filter.resource_type = ONE_OF(t, int8_t, RESOURCE_ANY, filter.resource_type);
    filter.name = ONE_OF(t, const char *, NULL, filter.name, filter.name);
    filter.pattern_type = (int8_t)(ACL_ANY_PATTERN + rng_below(t->rng, 4));
    filter.principal = ONE_OF(t, const char *, NULL, filter.principal);
    filter.host = NULL;
    filter.operation = ACL_ANY_OPERATION;
    int found = 0, expected = 0;
    acls_search(acls, &filter, count, &found);
    TREE_EACH(&acls->by_pattern, struct acl_state, state) {
        expected += acl_filter_matches(&filter, &state->acl);
    }
    EXPECT_INT(found, expected);
}

TEST(authorize, the_trees_agree_with_a_look_at_every_acl) {
    int allowed_count = 0, denied_count = 0;
    for (int round = 0; round < 100; round++) {
        struct world *w = world_new(t);
        w->config.allows_everyone_if_no_acl = round % 2;
        for (int i = 0; i < round; i++) {
            struct acl acl = random_acl(t);
            acls_add(&w->image.acls, &acl);
            if (i % 5 == 0)
                acls_remove(&w->image.acls, &acl);
        }
        for (int i = 0; i < 100; i++) {
            const char *topic = random_name(t);
            int operation = ONE_OF(t, int, ACL_READ, ACL_WRITE, ACL_DESCRIBE, ACL_DESCRIBE_CONFIGS);
            bool is_allowed = may(w, (enum acl_operation)operation, topic);
            EXPECT_INT(is_allowed, model_allows(w, operation, topic));
            ++*(is_allowed ? &allowed_count : &denied_count);
            expect_search_finds_all(t, &w->image.acls);
        }
    }
    EXPECT(allowed_count > 2000 && denied_count > 2000);
}

TEST(authorize, a_check_looks_only_at_the_acls_that_match) {
    struct world *w = world_new(t);
    for (int i = 0; i < 2000; i++) {
        const char *name = arena_printf(t->arena, "team-%d", i);
        add(w, ACL_ALLOW, ACL_READ, i % 2 ? ACL_PREFIXED : ACL_LITERAL, name);
        acls_add(&w->image.acls,
                 &(struct acl){RESOURCE_TOPIC, "team-", ACL_PREFIXED,
                               arena_printf(t->arena, "User:%s", name), "*", ACL_READ, ACL_ALLOW});
    }
    struct acl filter = {RESOURCE_TOPIC, "team-1354",       ACL_MATCH,         ALICE,
                         NULL,           ACL_ANY_OPERATION, ACL_ANY_PERMISSION};
    int found = 0;
    EXPECT_INT(acls_search(&w->image.acls, &filter, count, &found), 4); /* 1, 13, 135 and 1354. */
    EXPECT_INT(found, 4);
}

static int count_in(const char *text, const char *part) {
    int total = 0;
    for (; (text = strstr(text, part)); text++)
        total++;
    return total;
}

TEST(denials, few_are_logged_in_each_period_and_none_twice) {
    struct denials denials = {0};
    struct denial denial = {world_new(t)->access, ACL_READ, TOPIC_RESOURCE("a"), "Fetch"};
    for (int i = 0; i < 100; i++)
        denials_note(&denials, &denial, 1);
    EXPECT_TEXT(test_logged(t),
                "INFO denied READ on TOPIC 'a' to User:alice from 10.1.2.3, in Fetch\n");
    for (int i = 0; i < 100; i++) {
        denial.resource.name = arena_printf(t->arena, "%d", i);
        denials_note(&denials, &denial, DENIAL_PERIOD_MS);
    }
    EXPECT_INT(count_in(test_logged(t), "denied"), DENIALS_PER_PERIOD);
    denials_note(&denials, &denial, 1 + DENIAL_PERIOD_MS);
    EXPECT_CONTAINS(test_logged(t), "180 more denials were not logged\nINFO denied READ");
}
