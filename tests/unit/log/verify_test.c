/* Beside a running node. tests/blackbox/test_log_cli.py has each kind of fault. */
#include "fixture.h"

#include "base/text.h"
#include "log/verify.h"

struct node {
    struct fixture *f;
    int compactions_left;
};

static void write_two_segments(struct fixture *f) {
    struct test *t = f->t;
    APPEND(f, "a=1 b=1"), APPEND(f, "a=2"), roll(f);
    APPEND(f, "b=2"), APPEND(f, "a=3"), roll(f);
    APPEND(f, "c=1");
    EXPECT_OK(log_checkpoint(f->log, t->err));
}

/* Once the folder has been listed, and before its first segment is read. */
static void compact_meanwhile(void *context, const char *path) {
    struct node *node = context;
    if (node->compactions_left == 0 || !text_equal(path, path_of(node->f, 0, ".index")))
        return;
    node->compactions_left--;
    disk.before_open = NULL;
    clean(node->f);
    write_two_segments(node->f);
    disk.before_open = compact_meanwhile;
}

static struct fixture *dirty_log(struct test *t) {
    struct fixture *f = fixture_new(t);
    f->config.compacts = true;
    f->config.deletes = false;
    reopen(f);
    write_two_segments(f);
    return f;
}

static struct verdict verify_while_compacting(struct fixture *f, int count) {
    struct node node = {f, count};
    disk = (struct disk){.before_open = compact_meanwhile, .context = &node};
    struct verdict verdict = log_verify(f->path, NULL);
    disk = (struct disk){0};
    return verdict;
}

TEST(verify, reads_what_has_replaced_a_segment) {
    struct fixture *f = dirty_log(t);
    struct verdict verdict = verify_while_compacting(f, 1), at_rest = log_verify_at_rest(f->path);
    EXPECT(verdict.faults.count == 0 && !verdict.is_partial);
    EXPECT_INT(verdict.record_count, at_rest.record_count);
    verdict_free(&verdict), verdict_free(&at_rest);
}

TEST(verify, segments_that_are_replaced_in_every_pass_are_no_fault_and_hide_none) {
    struct fixture *f = dirty_log(t);
    const char *bad_path = path_of(f, 1000, ".snapshot");
    write_file(f, bad_path, bytes_of_text("this is no snapshot"));
    struct verdict verdict = verify_while_compacting(f, 100);
    EXPECT(verdict.is_partial);
    EXPECT_INT(verdict.faults.count, 1);
    EXPECT_TEXT(verdict.faults.items->path, bad_path);
    verdict_free(&verdict);
}
