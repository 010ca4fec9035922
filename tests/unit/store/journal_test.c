#include "os/file.h"
#include "store/journal_file.h"
#include "support/test.h"

#include <inttypes.h>

enum { SEAL_BYTES = 21 };

static bool note_entry(void *trace, int64_t sequence, bool is_snapshot, struct bytes records,
                       struct err *err) {
    (void)is_snapshot, (void)err;
    buffer_printf(trace, "%" PRId64 ":%.*s ", sequence, (int)records.size, records.data);
    return true;
}

static struct journal *open_journal(struct test *t, const char **contents) {
    struct buffer trace = {0};
    struct journal *journal = journal_file_new(test_folder(t));
    if (!journal_load(journal, -1, note_entry, &trace, t->err)) {
        journal_file_free(journal);
        journal = NULL;
    }
    *contents = arena_text(t->arena, buffer_text(&trace));
    buffer_free(&trace);
    return journal;
}

/* NULL if it cannot be opened. */
static const char *contents_of(struct test *t) {
    const char *contents;
    struct journal *journal = open_journal(t, &contents);
    journal_file_free(journal);
    return journal ? contents : NULL;
}

static void append(struct test *t, int64_t sequence, const char *text) {
    struct journal *journal = open_journal(t, &(const char *){0});
    EXPECT_OK(journal && journal_append(journal, sequence, bytes_of_text(text), t->err));
    journal_file_free(journal);
}

static const char *path_of(struct test *t) {
    return arena_printf(t->arena, "%s/journal", test_folder(t));
}

static struct bytes read_file(struct test *t) {
    struct buffer file = {0};
    EXPECT_OK(file_read_all(path_of(t), MIB, &file, t->err));
    struct bytes copy = arena_bytes(t->arena, buffer_bytes(&file));
    buffer_free(&file);
    return copy;
}

static void write_file(struct test *t, struct bytes file) {
    EXPECT_OK(file_replace(path_of(t), file, UNSYNCED, t->err));
}

static struct bytes journal_with_one_entry(struct test *t) {
    EXPECT_OK(journal_file_create(test_folder(t), 0, bytes_of_text("base"), t->err));
    append(t, 1, "one");
    return read_file(t);
}

TEST(journal, a_snapshot_stands_for_the_entries_before_it) {
    journal_with_one_entry(t);
    const char *contents;
    struct journal *journal = open_journal(t, &contents);
    EXPECT_TEXT(contents, "0:base 1:one ");
    EXPECT_OK(journal_append(journal, 2, bytes_of_text("two"), t->err));
    EXPECT(journal_wants_snapshot(journal, 50) && !journal_wants_snapshot(journal, 500));
    EXPECT_OK(journal_snapshot(journal, bytes_of_text("all"), t->err));
    EXPECT(!journal_wants_snapshot(journal, 1));
    EXPECT_OK(journal_append(journal, 3, bytes_of_text("three"), t->err));
    journal_file_free(journal);
    EXPECT_TEXT(contents_of(t), "2:all 3:three ");
}

TEST(journal, a_snapshot_that_fails_loses_nothing) {
    journal_with_one_entry(t);
    struct journal *journal = open_journal(t, &(const char *){0});
    EXPECT_OK(journal_append(journal, 2, bytes_of_text("two"), t->err));
    EXPECT_OK(folder_create(arena_printf(t->arena, "%s.tmp", path_of(t)), t->err));
    EXPECT(!journal_snapshot(journal, bytes_of_text("all"), t->err));
    EXPECT_OK(journal_append(journal, 3, bytes_of_text("three"), t->err));
    journal_file_free(journal);
    EXPECT_TEXT(contents_of(t), "0:base 1:one 2:two 3:three ");
}

TEST(journal, an_entry_torn_at_any_byte_is_passed_over_and_cut_by_the_next_append) {
    size_t committed_size = journal_with_one_entry(t).size - SEAL_BYTES;
    append(t, 2, "a longer second entry");
    struct bytes whole = read_file(t);
    for (size_t size = committed_size; size < whole.size - SEAL_BYTES; size++) {
        write_file(t, (struct bytes){whole.data, size});
        EXPECT_TEXT(contents_of(t), "0:base 1:one ");
        EXPECT_INT(read_file(t).size, size);
        append(t, 2, "2");
        EXPECT_TEXT(contents_of(t), "0:base 1:one 2:2 ");
    }
    EXPECT_CONTAINS(test_logged(t), "that a crash left unfinished");
}

TEST(journal, damage_to_any_committed_byte_is_refused_even_in_the_last_entry) {
    journal_with_one_entry(t);
    append(t, 2, "two");
    struct bytes whole = read_file(t);
    for (size_t position = 0; position < whole.size - SEAL_BYTES; position++) {
        uint8_t *damaged = arena_copy(t->arena, whole.data, whole.size);
        damaged[position] ^= 0x10;
        write_file(t, (struct bytes){damaged, whole.size});
        EXPECT(!contents_of(t));
        EXPECT_CONTAINS(t->err->message, path_of(t));
    }
}

TEST(journal, a_newer_format_is_named) {
    struct bytes file = journal_with_one_entry(t);
    store_i32((uint8_t *)file.data + 8, 2);
    write_file(t, file);
    EXPECT_ERROR(contents_of(t), UNSUPPORTED_VERSION, "format version 2");
}
