#include "server/change_set.h"
#include "support/test.h"

enum { MARK_COUNT = 1000 };

struct reader_of_many {
    struct change_set set;
    struct loop *loop;
    struct change_mark marks[MARK_COUNT];
    struct list lists[MARK_COUNT]; /* Each stands for a partition. */
    int wake_count, visit_count;
};

static void woken(struct waiter *waiter) {
    CONTAINER_OF(waiter, struct reader_of_many, set.waiter)->wake_count++;
}

static void visit(struct change_mark *mark) {
    CONTAINER_OF(mark->set, struct reader_of_many, set)->visit_count++;
}

static void free_loop(void *loop) { loop_free(loop); }

static struct reader_of_many *reader_new(struct test *t, bool wants_watermarks) {
    struct reader_of_many *reader = ARENA_NEW(t->arena, struct reader_of_many);
    reader->loop = loop_new();
    arena_defer(t->arena, free_loop, reader->loop);
    waiter_init(&reader->set.waiter, reader->loop, woken);
    reader->set.wants_watermarks = wants_watermarks;
    for (int i = 0; i < MARK_COUNT; i++) {
        reader->marks[i].set = &reader->set;
        list_append(&reader->lists[i], &reader->marks[i].link);
    }
    return reader;
}

static void change(struct reader_of_many *reader, int index, enum change kind) {
    struct wake_list wake_list = {0};
    change_marks_raise(&reader->lists[index], kind, &wake_list);
    wake_list_send(&wake_list);
}

static int wakes(struct reader_of_many *reader) {
    reader->wake_count = 0;
    loop_stop(reader->loop);
    loop_run(reader->loop);
    return reader->wake_count;
}

static int visits(struct reader_of_many *reader) {
    reader->visit_count = 0;
    change_set_listen(&reader->set);
    change_set_drain(&reader->set, visit);
    return reader->visit_count;
}

TEST(change_set, only_what_has_changed_is_visited_and_once) {
    struct reader_of_many *reader = reader_new(t, false);
    change(reader, 7, CHANGE_OF_SUBSTANCE);
    change(reader, 7, CHANGE_OF_SUBSTANCE);
    change(reader, 900, CHANGE_OF_WATERMARK);
    EXPECT_INT(wakes(reader), 0);
    EXPECT_INT(visits(reader), 2);
    EXPECT_INT(visits(reader), 0);
}

TEST(change_set, a_change_between_reading_and_waiting_is_not_missed) {
    struct reader_of_many *reader = reader_new(t, false);
    EXPECT_INT(visits(reader), 0);
    change(reader, 7, CHANGE_OF_SUBSTANCE);
    change_set_wait(&reader->set);
    EXPECT_INT(wakes(reader), 1);
}

TEST(change_set, a_watermark_wakes_only_a_reader_that_wants_it) {
    for (int wants = 0; wants < 2; wants++) {
        struct reader_of_many *reader = reader_new(t, wants);
        change_set_wait(&reader->set);
        change(reader, 7, CHANGE_OF_WATERMARK);
        EXPECT_INT(wakes(reader), wants);
        change(reader, 7, CHANGE_OF_SUBSTANCE);
        EXPECT_INT(wakes(reader), !wants);
    }
}
