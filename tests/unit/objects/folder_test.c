#include "fixture.h"
#include "os/file.h"

#include <stdio.h>

#define NEVER INT64_MAX

static const char *path_of(struct test *t, const char *name) {
    return arena_printf(t->arena, "%s/%s", test_folder(t), name);
}

static struct object_store *folder_store(struct test *t, const char *more) {
    return store_of(t, arena_printf(t->arena,
                                    CLASS_KEY "any.where.FileSystemRemoteStorageManager\n"
                                              "log.dirs=%s\nrsm.config.storage.root=%s\n%s",
                                    test_folder(t), path_of(t, "root"), more));
}

static bool put(struct test *t, struct object_store *store, const char *key) {
    struct object_source source = {(const uint8_t *)"text", .size_bytes = 4};
    return object_store_put(store, key, source, NEVER, t->err);
}

static bool get(struct test *t, struct object_store *store, const char *key) {
    char text[4] = "";
    bool ok = object_store_get(store, key, 1, 3, (uint8_t *)text, NEVER, t->err);
    EXPECT_TEXT(text, ok ? "ext" : "");
    return ok;
}

static const char *list(struct test *t, struct object_store *store, const char *folder) {
    struct text_list keys;
    return object_store_list(store, folder, t->arena, &keys, NEVER, t->err)
               ? text_list_join(keys, t->arena)
               : NULL;
}

TEST(folder, an_object_is_a_file_below_the_prefix_and_cluster) {
    struct object_store *store = folder_store(t, "rsm.config.key.prefix=a/b-");
    EXPECT_TEXT(object_store_name(store), path_of(t, "root/a/b-"));
    EXPECT_OK(put(t, store, "t/p/1.log"));
    EXPECT(file_is_regular(path_of(t, "root/a/b-cluster/t/p/1.log")));
    EXPECT_OK(get(t, store, "t/p/1.log"));
    EXPECT_ERROR(get(t, store, "t/p/2.log"), OBJECT_NOT_FOUND, "reading t/p/2.log in /");
}

TEST(folder, an_unfinished_put_is_listed_and_deleted_and_empty_folders_go) {
    struct object_store *store = folder_store(t, "");
    EXPECT_OK(put(t, store, "t/p/1"));
    EXPECT_OK(file_replace(path_of(t, "root/cluster/t/p/1~"), EMPTY_BYTES, UNSYNCED, t->err));
    EXPECT_OK(file_replace(path_of(t, "root/cluster/t/p/0~"), EMPTY_BYTES, UNSYNCED, t->err));
    EXPECT_TEXT(list(t, store, "t/"), "t/p/0,t/p/1");
    EXPECT_ERROR(get(t, store, "t/p/0"), OBJECT_NOT_FOUND, "no such object");
    EXPECT_OK(object_store_delete(store, "t/p/0", NEVER, t->err));
    EXPECT_OK(object_store_delete(store, "t/p/1", NEVER, t->err));
    EXPECT(!file_exists(path_of(t, "root/cluster/t")));
    EXPECT_TEXT(list(t, store, ""), "");
}

static void expect_outage(struct test *t, struct object_store *store) {
    EXPECT_ERROR(get(t, store, "t/1"), KAFKA_STORAGE_ERROR, "is it mounted?");
    EXPECT_ERROR(put(t, store, "t/2"), KAFKA_STORAGE_ERROR, "is it mounted?");
    EXPECT_ERROR(list(t, store, "t/"), KAFKA_STORAGE_ERROR, "is it mounted?");
    EXPECT_ERROR(object_store_delete(store, "t/1", NEVER, t->err), KAFKA_STORAGE_ERROR, "mounted");
}

TEST(folder, a_root_that_is_gone_or_left_empty_is_a_failure_until_it_returns) {
    struct object_store *store = folder_store(t, "");
    EXPECT_OK(put(t, store, "t/1"));
    EXPECT_INT(rename(path_of(t, "root"), path_of(t, "away")), 0);
    expect_outage(t, store);
    EXPECT_OK(folder_create(path_of(t, "root"), t->err));
    expect_outage(t, store);
    EXPECT_INT(rename(path_of(t, "away"), path_of(t, "root")), 0);
    EXPECT_OK(get(t, store, "t/1"));
}

TEST(folder, a_restart_does_not_take_an_unmounted_root_for_a_new_one) {
    EXPECT_OK(put(t, folder_store(t, ""), "t/1"));
    EXPECT_INT(rename(path_of(t, "root"), path_of(t, "away")), 0);
    expect_outage(t, folder_store(t, ""));
    EXPECT(!file_exists(path_of(t, "root")));
    EXPECT_OK(folder_create(path_of(t, "root"), t->err));
    expect_outage(t, folder_store(t, ""));
    EXPECT_INT(rename(path_of(t, "away"), path_of(t, "root")), 0);
    EXPECT_OK(get(t, folder_store(t, ""), "t/1"));
    EXPECT_OK(put(t, folder_store(t, "rsm.config.key.prefix=another/"), "t/1"));
}

TEST(object_store, nothing_outside_the_cluster_can_be_named) {
    static const char *const keys[] = {"", "..", "../a", "a/../b", "/a", "a/", "a//b", "a/.", "a~"};
    struct object_store *store = folder_store(t, "");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        EXPECT_ERROR(object_store_delete(store, keys[i], NEVER, t->err), KAFKA_STORAGE_ERROR,
                     "not a key");
    EXPECT_ERROR(list(t, store, "../"), KAFKA_STORAGE_ERROR, "not a folder");
    EXPECT_ERROR(list(t, store, "a"), KAFKA_STORAGE_ERROR, "not a folder");
    EXPECT_ERROR(folder_store(t, "rsm.config.key.prefix=a/../"), INVALID_CONFIG, "other than '.'");
    EXPECT_OK(put(t, store, ".../..a"));
}

TEST(object_store, mistaken_settings_are_named) {
    EXPECT_ERROR(store_of(t, ""), INVALID_CONFIG, "needs remote.log.storage.manager.class.name");
    EXPECT_ERROR(store_of(t, CLASS_KEY "com.Gcs"), INVALID_CONFIG, "'com.Gcs'; expected S3Remote");
    EXPECT_ERROR(store_of(t, CLASS_KEY "FileSystemRemoteStorageManager"), INVALID_CONFIG,
                 "needs rsm.config.storage.root");
    EXPECT_OK(folder_store(t, "rsm.config.chunk.size=5"));
    EXPECT_CONTAINS(test_logged(t), "rsm.config.chunk.size does nothing");
    EXPECT(!strstr(test_logged(t), "storage.root does nothing"));
}

TEST(object_store, calls_fail_after_their_deadline_or_an_interruption) {
    struct object_store *store = folder_store(t, "");
    EXPECT_ERROR(object_store_delete(store, "a", 0, t->err), REQUEST_TIMED_OUT, "timed out");
    object_store_interrupt(store);
    EXPECT_ERROR(put(t, store, "a"), KAFKA_STORAGE_ERROR, "interrupted");
}
