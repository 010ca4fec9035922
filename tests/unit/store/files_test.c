#include "os/file.h"
#include "store/backup_file.h"
#include "store/etcd/member_output.h"
#include "store/quorum_record.h"
#include "support/test.h"

#include <fcntl.h>

static const char *put_file(struct test *t, const char *name, struct bytes contents) {
    const char *path = arena_printf(t->arena, "%s/%s", test_folder(t), name);
    EXPECT_OK(file_replace(path, contents, UNSYNCED, t->err));
    return path;
}

static struct bytes a_backup(struct test *t) {
    struct buffer file = {0};
    backup_file_encode(&(struct backup){1, 2, 3, bytes_of_text("records")}, &file);
    struct bytes copy = arena_bytes(t->arena, buffer_bytes(&file));
    buffer_free(&file);
    return copy;
}

TEST(backup_file, any_damage_or_cut_is_refused) {
    struct bytes whole = a_backup(t);
    struct backup backup;
    EXPECT_OK(backup_file_decode(whole, &backup, t->err));
    EXPECT(backup.sequence == 1 && backup.taken_at_ms == 2 && backup.restored_at_ms == 3);
    EXPECT(bytes_equal(backup.records, bytes_of_text("records")));
    for (size_t at = 0; at < whole.size; at++) {
        uint8_t *damaged = arena_copy(t->arena, whole.data, whole.size);
        damaged[at] ^= 2;
        EXPECT(!backup_file_decode((struct bytes){damaged, whole.size}, &backup, t->err));
        EXPECT_INT(t->err->code, at >= 8 && at < 12 ? UNSUPPORTED_VERSION : CORRUPT_MESSAGE);
        EXPECT(!backup_file_decode((struct bytes){whole.data, at}, &backup, t->err));
    }
}

TEST(backup_file, replaces_only_an_empty_file_or_a_backup) {
    const char *path = put_file(t, "backup", EMPTY_BYTES);
    EXPECT_OK(backup_file_write(path, a_backup(t), t->err));
    EXPECT_OK(backup_file_write(path, a_backup(t), t->err));
    put_file(t, "backup", bytes_of_text("node.id=1\n"));
    EXPECT_ERROR(backup_file_write(path, a_backup(t), t->err), KAFKA_STORAGE_ERROR, "name another");
}

static bool read_record(struct test *t, const char *text) {
    put_file(t, QUORUM_RECORD_NAME, bytes_of_text(text));
    return quorum_record_read(test_folder(t), t->arena, &(struct quorum_record){0}, t->err);
}

TEST(quorum_record, reads_as_it_was_written) {
    struct quorum_record read, written = {BACK_END_MEMBER, "a", "t", "a=http://[::1]:1", true};
    EXPECT_OK(quorum_record_read(test_folder(t), t->arena, &read, t->err));
    EXPECT_INT(quorum_record_holder(&read), BACK_END_FILE);
    EXPECT_OK(quorum_record_write(test_folder(t), &written, t->err) &&
              quorum_record_read(test_folder(t), t->arena, &read, t->err));
    EXPECT_INT(quorum_record_holder(&read), BACK_END_MEMBER);
    EXPECT_TEXT(members_find_url(read.members, read.name, t->arena), "http://[::1]:1");
    EXPECT(read.is_founder && !read.has_run);
}

TEST(quorum_record, a_damaged_or_newer_one_is_refused) {
    EXPECT_ERROR(read_record(t, ""), CORRUPT_MESSAGE, "damaged");
    EXPECT_ERROR(read_record(t, "format.version=2"), UNSUPPORTED_VERSION, "format version 2");
    EXPECT_ERROR(read_record(t, "format.version=1\nback.end=member\nname=a\ntoken=t\nmembers=b=c"),
                 CORRUPT_MESSAGE, QUORUM_RECORD_NAME);
}

static int64_t size_of(struct test *t, const char *name) {
    int fd = file_open(arena_printf(t->arena, "%s/%s", test_folder(t), name), O_RDONLY, t->err);
    int64_t size = 0;
    EXPECT_OK(fd >= 0 && file_size(fd, &size, t->err));
    file_close(fd);
    return size;
}

TEST(member_output, is_bounded_and_yields_the_reason_of_the_end) {
    struct buffer text = {0};
    while (text.size < 3 * MIB)
        buffer_printf(&text, "{\"level\":\"warn\",\"msg\":\"%0200d\"}\n", 0);
    buffer_printf(&text, "{\"level\":\"fatal\",\"msg\":\"failed\",\"error\":\"no room\"}\ntrace");
    int fd = file_open(put_file(t, "printed", buffer_bytes(&text)), O_RDONLY, t->err);
    buffer_free(&text);
    struct member_output output;
    member_output_open(&output, test_folder(t));
    while (member_output_drain(&output, fd))
        continue;
    member_output_close(&output);
    file_close(fd);
    EXPECT_TEXT(output.last_words, "no room");
    EXPECT(!output.was_removed);
    EXPECT(size_of(t, "etcd.log") <= MIB && size_of(t, "etcd.log.old") <= MIB);
}
