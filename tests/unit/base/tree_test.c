#include "base/tree.h"
#include "support/test.h"

enum { KEY_COUNT = 300 };

struct item {
    struct shared shared;
    int key, payload;
};

static int compare_key(const void *key, const void *value) {
    return COMPARE(*(const int *)key, ((const struct item *)value)->key);
}

static int order_calls;

static int order_items(const void *a, const void *b) {
    order_calls++;
    return compare_key(&((const struct item *)a)->key, b);
}

static struct item *item_new(int key, int payload) {
    struct item *item = NEW(struct item);
    shared_init(&item->shared, free);
    item->key = key;
    item->payload = payload;
    return item;
}

static void *item_clone(const void *value) {
    const struct item *item = value;
    return item_new(item->key, item->payload);
}

/* A tree beside what it should hold: a payload for each key, or 0. */
struct modelled {
    struct tree tree;
    int payloads[KEY_COUNT];
};

static void expect_as_modelled(const struct modelled *modelled) {
    struct tree_cursor cursor = tree_seek(&modelled->tree, NULL, NULL);
    size_t count = 0;
    for (int key = 0; key < KEY_COUNT; key++) {
        const struct item *item = tree_find(&modelled->tree, compare_key, &key);
        EXPECT_INT(item ? item->payload : 0, modelled->payloads[key]);
        EXPECT(!item || tree_next(&cursor) == item);
        count += item != NULL;
    }
    EXPECT(!tree_next(&cursor));
    EXPECT_INT(modelled->tree.count, count);
}

static void change_at_random(struct modelled *modelled, struct rng *rng, int payload) {
    int key = (int)rng_below(rng, KEY_COUNT);
    uint64_t choice = rng_below(rng, 3);
    if (choice == 0) {
        tree_put_take(&modelled->tree, compare_key, &key, item_new(key, payload));
    } else if (choice == 1) {
        tree_remove(&modelled->tree, compare_key, &key);
        payload = 0;
    } else {
        struct item *item = tree_edit(&modelled->tree, compare_key, &key, item_clone);
        if (!item)
            return;
        item->payload = payload;
    }
    modelled->payloads[key] = payload;
}

static void apply_difference(void *payloads, const void *before, const void *after) {
    const struct item *old = before, *new = after, *either = old ? old : new;
    ASSERT(either);
    int *payload = (int *)payloads + either->key;
    EXPECT_INT(*payload, old ? old->payload : 0);
    *payload = new ? new->payload : 0;
}

TEST(tree, a_copy_never_sees_later_changes_and_a_diff_gives_exactly_them) {
    struct modelled current = {0};
    for (int round = 0, payload = 1; round < 400; round++) {
        struct modelled copy = current;
        copy.tree = tree_copy(&current.tree);
        for (uint64_t changes = rng_below(t->rng, 40); changes > 0; changes--)
            change_at_random(&current, t->rng, payload++);
        expect_as_modelled(&current);
        expect_as_modelled(&copy);
        tree_diff(&copy.tree, &current.tree, order_items, apply_difference, copy.payloads);
        EXPECT(memcmp(copy.payloads, current.payloads, sizeof(copy.payloads)) == 0);
        tree_free(&copy.tree);
    }
    tree_free(&current.tree);
}

static void count_visit(void *count, const void *before, const void *after) {
    (void)before, (void)after;
    ++*(int *)count;
}

TEST(tree, a_diff_costs_by_the_change_and_not_by_the_size) {
    struct tree before = {0};
    for (int key = 0; key < 100000; key++)
        tree_put_take(&before, compare_key, &key, item_new(key, 1));
    struct tree after = tree_copy(&before);
    tree_remove(&after, compare_key, &(int){4321});
    tree_put_take(&after, compare_key, &(int){100000}, item_new(100000, 1));
    int visits = order_calls = 0;
    tree_diff(&before, &after, order_items, count_visit, &visits);
    EXPECT_INT(visits, 2);
    EXPECT(order_calls < 200);
    tree_free(&before);
    tree_free(&after);
}

TEST(tree, seeking_starts_at_the_first_key_that_is_not_lower) {
    struct tree tree = {0};
    for (int key = 0; key < 100; key += 10)
        tree_put_take(&tree, compare_key, &key, item_new(key, 1));
    for (int key = -1; key <= 91; key++) {
        struct tree_cursor cursor = tree_seek(&tree, compare_key, &key);
        const struct item *item = tree_next(&cursor);
        EXPECT_INT(item ? item->key : 100, (key + 9) / 10 * 10);
    }
    tree_free(&tree);
}
