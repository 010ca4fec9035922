#include "os/file.h"
#include "store/etcd/keyring.h"
#include "support/test.h"

static struct keyring *open_in(struct test *t, const char *name) {
    struct keyring *keyring =
        keyring_open(arena_printf(t->arena, "%s/%s", test_folder(t), name), 3, t->err);
    EXPECT_OK(keyring != NULL);
    return keyring;
}

static struct bytes public_key_in(struct test *t, const char *name) {
    struct keyring *keyring = open_in(t, name);
    struct bytes key = arena_bytes(t->arena, keyring_public_key(keyring));
    keyring_close(keyring);
    return key;
}

static int count_trusted(struct test *t, const struct keyring *keyring) {
    EXPECT_OK(keyring_write_certificates(keyring, "fe80::1%lo", t->err));
    struct buffer file = {0};
    const char *path = arena_printf(t->arena, "%s/" KEYRING_TRUSTED_NAME, keyring_folder(keyring));
    EXPECT_OK(file_read_all(path, 1 << 20, &file, t->err));
    int count = 0;
    for (const char *at = buffer_text(&file); (at = strstr(at, "BEGIN CERTIFICATE")); at++)
        count++;
    buffer_free(&file);
    return count;
}

TEST(keyring, a_key_is_kept_and_a_damaged_one_is_not_replaced_unasked) {
    EXPECT(bytes_equal(public_key_in(t, "a"), public_key_in(t, "a")));
    EXPECT(!bytes_equal(public_key_in(t, "a"), public_key_in(t, "b")));
    const char *folder = arena_printf(t->arena, "%s/a", test_folder(t));
    const char *path =
        arena_printf(t->arena, "%s/" KEYRING_FOLDER_NAME "/" KEYRING_KEY_NAME, folder);
    EXPECT_OK(file_replace(path, EMPTY_BYTES, UNSYNCED, t->err));
    EXPECT(!keyring_open(folder, 3, t->err));
    EXPECT(strstr(t->err->message, "remove it"));
}

TEST(keyring, only_a_new_or_withdrawn_key_is_a_change) {
    struct keyring *keyring = open_in(t, "own");
    EXPECT(!keyring_trust(keyring, 0, keyring_public_key(keyring)));
    EXPECT(!keyring_trust(keyring, 1, EMPTY_BYTES));
    EXPECT_INT(count_trusted(t, keyring), 1);
    EXPECT(keyring_trust(keyring, 1, public_key_in(t, "first")));
    EXPECT(!keyring_trust(keyring, 1, public_key_in(t, "first")));
    EXPECT(keyring_trust(keyring, 1, public_key_in(t, "second")));
    EXPECT_INT(count_trusted(t, keyring), 2);
    keyring_close(keyring);

    keyring = open_in(t, "own");
    EXPECT(!keyring_trust(keyring, 1, public_key_in(t, "second")));
    EXPECT(keyring_trust(keyring, 1, EMPTY_BYTES));
    EXPECT_INT(count_trusted(t, keyring), 1);
    keyring_close(keyring);

    keyring = open_in(t, "own");
    EXPECT_INT(count_trusted(t, keyring), 1);
    keyring_close(keyring);
}

TEST(keyring, a_key_that_is_cut_short_is_not_trusted) {
    struct keyring *keyring = open_in(t, "own");
    struct bytes key = public_key_in(t, "other");
    for (size_t size = 0; size < key.size; size++)
        EXPECT(!keyring_trust(keyring, 1, (struct bytes){key.data, size}));
    EXPECT_INT(count_trusted(t, keyring), 1);
    keyring_close(keyring);
}
