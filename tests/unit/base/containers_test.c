#include "base/heap.h"
#include "base/repeats.h"
#include "base/table.h"
#include "base/text.h"
#include "support/test.h"

TEST(heap, nodes_leave_by_deadline_and_then_in_the_order_they_were_set) {
    enum { COUNT = 200 };
    struct heap heap = {0};
    struct heap_node nodes[COUNT] = {0};
    for (int i = 0; i < 5000; i++) {
        struct heap_node *node = &nodes[rng_below(t->rng, COUNT)];
        if (rng_below(t->rng, 4) == 0)
            heap_remove(&heap, node);
        else
            heap_set(&heap, node, (int64_t)rng_below(t->rng, 20));
    }
    int left = 0;
    for (int i = 0; i < COUNT; i++)
        left += heap_node_is_set(&nodes[i]);
    struct heap_node previous = {.deadline = -1};
    for (struct heap_node *node; (node = heap_first(&heap)); previous = *node, left--) {
        EXPECT(node->deadline > previous.deadline ||
               (node->deadline == previous.deadline && node->sequence > previous.sequence));
        heap_remove(&heap, node);
    }
    EXPECT_INT(left, 0);
    heap_free(&heap);
}

struct word {
    struct table_entry entry;
    const char *text;
};

TEST(table, keeps_the_order_of_adding_unless_an_entry_is_moved) {
    struct word words[] = {{.text = "c"}, {.text = "a"}, {.text = "d"}, {.text = "b"}};
    struct table table = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        table_add(&table, &words[i].entry, words[i].text, 1);
    table_move_last(&table, &words[0].entry);
    table_remove(&table, &words[2].entry);
    EXPECT(TABLE_FIND_TEXT(&table, "c", struct word, entry) == &words[0]);
    EXPECT(!TABLE_FIND_TEXT(&table, "d", struct word, entry));
    const char *order = "";
    TABLE_EACH(&table, struct word, word, entry) {
        order = arena_printf(t->arena, "%s%s", order, word->text);
        table_remove(&table, &word->entry);
    }
    EXPECT_TEXT(order, "abc");
    EXPECT_INT(table_count(&table), 0);
}

TEST(repeats, tells_the_first_of_several_from_the_later_ones) {
    const char *names[] = {"b", "a", "b", "c", "b"};
    const enum repeat *repeats = FIND_REPEATS(t->arena, names, 5, text_compare_indirect);
    const enum repeat expected[] = {FIRST_OF_SEVERAL, NOT_REPEATED, LATER_OF_SEVERAL, NOT_REPEATED,
                                    LATER_OF_SEVERAL};
    EXPECT(memcmp(repeats, expected, sizeof(expected)) == 0);
}
