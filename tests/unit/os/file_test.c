#include "os/file.h"
#include "support/test.h"

#include <unistd.h>

static const char *in_folder(struct test *t, const char *name) {
    return arena_printf(t->arena, "%s/%s", test_folder(t), name);
}

TEST(file, reading_stops_at_the_limit) {
    const char *path = in_folder(t, "file");
    struct buffer contents = {0};
    EXPECT_OK(file_replace(path, bytes_of_text("12345"), SYNCED, t->err));
    EXPECT_OK(file_read_all(path, 5, &contents, t->err));
    EXPECT_TEXT(buffer_text(&contents), "12345");
    EXPECT_ERROR(file_read_all(path, 4, &contents, t->err), KAFKA_STORAGE_ERROR,
                 "limit of 4 bytes");
    EXPECT_ERROR(file_read_all("/dev/zero", 4096, &contents, t->err), KAFKA_STORAGE_ERROR, "limit");
    buffer_free(&contents);
}

TEST(file, a_file_does_not_pass_for_a_folder) {
    EXPECT_OK(file_replace(in_folder(t, "taken"), EMPTY_BYTES, UNSYNCED, t->err));
    EXPECT_ERROR(folder_create(in_folder(t, "taken"), t->err), KAFKA_STORAGE_ERROR,
                 "taken: File exists");
}

TEST(file, removing_a_folder_follows_no_link_out_of_it) {
    EXPECT_OK(folder_create(in_folder(t, "doomed/inner"), t->err));
    EXPECT_OK(folder_create(in_folder(t, "precious/inner"), t->err));
    EXPECT(symlink(in_folder(t, "precious"), in_folder(t, "doomed/link")) == 0);
    EXPECT_OK(folder_remove(in_folder(t, "doomed"), t->err));
    EXPECT(!file_exists(in_folder(t, "doomed")));
    EXPECT(file_exists(in_folder(t, "precious/inner")));
}
