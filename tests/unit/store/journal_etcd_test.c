#include "etcd_fixture.h"
#include "protocol/crc.h"
#include "store/etcd/layout.h"

#include <inttypes.h>

enum { LARGE_BYTES = 2 * CHUNK_BYTES + 1000 };

/* Three chunks of one letter. */
static struct bytes large(struct test *t, char letter) {
    uint8_t *data = arena_alloc(t->arena, LARGE_BYTES);
    memset(data, letter, LARGE_BYTES);
    return (struct bytes){data, LARGE_BYTES};
}

/* A snapshot shows as SEQUENCE=RECORDS, an entry as SEQUENCE:RECORDS, and a large one as LETTER*.
 */
static bool note_entry(void *trace, int64_t sequence, bool is_snapshot, struct bytes records,
                       struct err *err) {
    (void)err;
    bool is_large =
        records.size == LARGE_BYTES && memcmp(records.data, records.data + 1, LARGE_BYTES - 1) == 0;
    buffer_printf(trace, "%" PRId64 "%c%.*s%s ", sequence, is_snapshot ? '=' : ':',
                  is_large ? 1 : (int)records.size, records.data, is_large ? "*" : "");
    return true;
}

/* NULL on failure. */
static const char *load(struct test *t, struct journal *journal, int64_t sequence) {
    struct buffer trace = {0};
    bool ok =
        PATIENTLY(t, (trace.size = 0, journal_load(journal, sequence, note_entry, &trace, t->err)));
    const char *text = ok ? arena_text(t->arena, buffer_text(&trace)) : NULL;
    buffer_free(&trace);
    return text;
}

static const char *contents_of(struct etcd_fixture *f) { return load(f->t, new_journal(f), -1); }

static struct journal *take_over(struct etcd_fixture *f, int32_t controller_id) {
    struct test *t = f->t;
    struct journal *journal = new_journal(f);
    struct journal_head head;
    EXPECT_OK(PATIENTLY(t, journal_read_head(journal, &head, t->err)));
    EXPECT_OK(PATIENTLY(t, journal_claim(journal, head.epoch, controller_id, t->err)));
    EXPECT_OK(load(t, journal, -1));
    return journal;
}

static bool append(struct test *t, struct journal *journal, int64_t sequence, const char *text) {
    return PATIENTLY(t, journal_append(journal, sequence, bytes_of_text(text), t->err));
}

static bool snapshot(struct test *t, struct journal *journal, struct bytes records) {
    return PATIENTLY(t, journal_snapshot(journal, records, t->err));
}

static struct key_values keys_under(struct etcd_fixture *f, const char *start) {
    struct test *t = f->t;
    struct key_range range = {start, arena_printf(t->arena, "%s~", start), .size_bytes = 4 * MIB};
    struct key_values found;
    EXPECT_OK(PATIENTLY(t, keys_read(f->gateway, range, t->arena, &found, t->err)));
    return found;
}

/* A null value deletes the key. */
static void overwrite(struct etcd_fixture *f, const char *key, struct bytes value) {
    struct test *t = f->t;
    struct key_change change = {0};
    const char *next = arena_printf(t->arena, "%s!", key);
    EXPECT_OK(PATIENTLY(
        t,
        (value.data ? key_change_put(&change, key, value) : key_change_delete(&change, key, next),
         key_change_commit(&change, f->gateway, &(struct key_outcome){0}, t->err))));
}

TEST(journal_etcd, a_snapshot_stands_for_the_entries_before_it) {
    struct etcd_fixture *f = etcd_with_journal(t);
    struct journal *journal = take_over(f, 7);
    EXPECT_OK(append(t, journal, 1, "one") && append(t, journal, 2, "") &&
              append(t, journal, 3, "three"));
    EXPECT_TEXT(contents_of(f), "0=base 1:one 2: 3:three ");
    EXPECT_TEXT(load(t, new_journal(f), 2), "3:three ");
    EXPECT(journal_wants_snapshot(journal, 500) && !journal_wants_snapshot(journal, 5000));

    EXPECT_OK(snapshot(t, journal, bytes_of_text("all")));
    EXPECT(!journal_wants_snapshot(journal, 1));
    EXPECT_OK(append(t, journal, 4, "four"));
    EXPECT_TEXT(load(t, new_journal(f), 2), "3=all 4:four ");
    EXPECT_TEXT(load(t, new_journal(f), 3), "4:four ");
    EXPECT_TEXT(load(t, new_journal(f), 4), "");
    EXPECT_INT(keys_under(f, PREFIX "/entry/").count, 1);
    EXPECT_ERROR(load(t, new_journal(f), 5), CORRUPT_MESSAGE, "etcd has lost data");

    struct journal_head head;
    EXPECT_OK(PATIENTLY(t, journal_read_head(new_journal(f), &head, t->err)));
    EXPECT(head.sequence == 4 && head.epoch == 1 && head.controller_id == 7);
}

TEST(journal_etcd, the_first_to_create_it_decides_its_cluster) {
    struct etcd_fixture *f = etcd_with_journal(t);
    struct journal_summary other = {"another", 5}, found;
    EXPECT_OK(PATIENTLY(t, journal_etcd_create(f->gateway, PREFIX, other, large(t, 'x'), t->err)));
    EXPECT_OK(PATIENTLY(t, journal_etcd_inspect(f->gateway, PREFIX, t->arena, &found, t->err)));
    EXPECT_TEXT(found.cluster_id, CLUSTER_ID);
    EXPECT_TEXT(contents_of(f), "0=base ");
    EXPECT_OK(PATIENTLY(t, journal_etcd_inspect(f->gateway, "/tes", t->arena, &found, t->err)));
    EXPECT(!found.cluster_id);
}

TEST(journal_etcd, only_the_latest_claim_can_write) {
    struct etcd_fixture *f = etcd_with_journal(t);
    struct journal *first = take_over(f, 1);
    EXPECT_OK(append(t, first, 1, "one"));
    struct journal *second = take_over(f, 2);
    EXPECT_ERROR(append(t, first, 2, "stale"), NOT_CONTROLLER, "controller 2 holds the journal");
    EXPECT_ERROR(snapshot(t, first, bytes_of_text("stale")), NOT_CONTROLLER, "in epoch 2");
    EXPECT_OK(append(t, second, 2, "same"));
    EXPECT_ERROR(append(t, first, 2, "same"), NOT_CONTROLLER, "ends at entry 2");
    /* Not even a namesake of the winner may take its claim for its own. */
    struct journal *namesake = new_journal(f);
    EXPECT_ERROR(PATIENTLY(t, journal_claim(namesake, 1, 2, t->err)), NOT_CONTROLLER, "epoch 2");
    EXPECT_TEXT(contents_of(f), "0=base 1:one 2:same ");
}

TEST(journal_etcd, a_write_whose_reply_was_lost_is_recognised_and_not_made_twice) {
    struct etcd_fixture *f = etcd_with_journal(t);
    set_fault(f, LOSE_ONE_REPLY, 0);
    struct journal *journal = take_over(f, 1);
    set_fault(f, LOSE_ONE_REPLY, 0);
    EXPECT_OK(append(t, journal, 1, "one"));

    set_fault(f, LOSE_REPLIES, 3);
    EXPECT(!journal_append(journal, 2, large(t, 'a'), t->err));
    EXPECT_INT(t->err->code, REQUEST_TIMED_OUT);
    set_fault(f, NO_FAULT, 0);
    EXPECT_OK(PATIENTLY(t, journal_append(journal, 2, large(t, 'a'), t->err)));
    EXPECT_OK(append(t, journal, 3, "three"));
    EXPECT_TEXT(contents_of(f), "0=base 1:one 2:a* 3:three ");

    set_fault(f, LOSE_ONE_REPLY, 1);
    EXPECT_OK(snapshot(t, journal, bytes_of_text("all")) && append(t, journal, 4, "four"));
    EXPECT_TEXT(contents_of(f), "3=all 4:four ");
}

TEST(journal_etcd, chunks_of_a_deposed_writer_never_show_and_go_with_the_next_snapshot) {
    struct etcd_fixture *f = etcd_with_journal(t);
    struct journal *first = take_over(f, 1);
    set_fault(f, LOSE_REQUESTS, 2);
    EXPECT(!journal_append(first, 1, large(t, 'a'), t->err));
    set_fault(f, NO_FAULT, 0);
    EXPECT_TEXT(contents_of(f), "0=base ");

    struct journal *second = take_over(f, 2);
    EXPECT_OK(PATIENTLY(t, journal_append(second, 1, large(t, 'b'), t->err)));
    deliver_lost_request(f);
    EXPECT_ERROR(PATIENTLY(t, journal_append(first, 1, large(t, 'a'), t->err)), NOT_CONTROLLER, "");
    EXPECT_TEXT(contents_of(f), "0=base 1:b* ");
    EXPECT_OK(snapshot(t, second, large(t, 's')));
    EXPECT_TEXT(contents_of(f), "1=s* ");
    EXPECT_INT(keys_under(f, PREFIX "/chunk/").count, 3);
}

TEST(journal_etcd, a_snapshot_that_arrives_late_harms_nothing) {
    struct etcd_fixture *f = etcd_with_journal(t);
    struct journal *journal = take_over(f, 1);
    EXPECT_OK(append(t, journal, 1, "one"));
    set_fault(f, LOSE_REQUESTS, 1);
    EXPECT(!journal_snapshot(journal, bytes_of_text("late"), t->err));
    set_fault(f, NO_FAULT, 0);
    EXPECT_TEXT(contents_of(f), "0=base 1:one ");
    EXPECT_OK(snapshot(t, journal, bytes_of_text("all")));
    deliver_lost_request(f);
    EXPECT_OK(append(t, journal, 2, "two"));
    EXPECT_TEXT(contents_of(f), "1=all 2:two ");
}

struct overtaken {
    struct test *t;
    struct journal *writer;
    struct buffer trace;
};

static bool snapshot_meanwhile(void *context, int64_t sequence, bool is_snapshot,
                               struct bytes records, struct err *err) {
    struct overtaken *load = context;
    struct test *t = load->t;
    if (sequence == 0)
        EXPECT_OK(snapshot(t, load->writer, bytes_of_text("all")) &&
                  append(t, load->writer, 3, "three"));
    return note_entry(&load->trace, sequence, is_snapshot, records, err);
}

TEST(journal_etcd, a_load_that_a_snapshot_overtakes_goes_on_from_that_snapshot) {
    struct etcd_fixture *f = etcd_with_journal(t);
    struct overtaken overtaken = {t, take_over(f, 1)};
    EXPECT_OK(append(t, overtaken.writer, 1, "one") && append(t, overtaken.writer, 2, "two"));
    struct journal *reader = new_journal(f);
    EXPECT_OK(PATIENTLY(t, journal_load(reader, -1, snapshot_meanwhile, &overtaken, t->err)));
    EXPECT_TEXT(buffer_text(&overtaken.trace), "0=base 2=all 3:three ");
    buffer_free(&overtaken.trace);
}

TEST(journal_etcd, more_entries_than_one_read_holds_come_in_order) {
    struct etcd_fixture *f = etcd_with_journal(t);
    struct journal *journal = take_over(f, 1);
    const char *expected = "0=base ";
    for (int i = 1; i <= 130; i++) {
        EXPECT_OK(append(t, journal, i, "e"));
        expected = arena_printf(t->arena, "%s%d:e ", expected, i);
    }
    EXPECT_TEXT(contents_of(f), expected);
}

TEST(journal_etcd, damage_to_any_key_is_refused) {
    struct etcd_fixture *f = etcd_with_journal(t);
    struct journal *journal = take_over(f, 1);
    EXPECT_OK(append(t, journal, 1, "one") && append(t, journal, 2, "two"));
    struct key_values all = keys_under(f, PREFIX "/");
    EXPECT_INT(all.count, 7);
    for (size_t i = 0; i < all.count; i++) {
        struct key_value key = all.items[i];
        uint8_t *damaged = arena_copy(t->arena, key.value.data, key.value.size);
        damaged[key.value.size - 2] ^= 1;
        overwrite(f, key.key, (struct bytes){damaged, key.value.size});
        EXPECT_ERROR(contents_of(f), CORRUPT_MESSAGE, "damaged");
        overwrite(f, key.key, NULL_BYTES);
        EXPECT_ERROR(contents_of(f), CORRUPT_MESSAGE, key.key);
        overwrite(f, key.key, key.value);
    }
    EXPECT_TEXT(contents_of(f), "0=base 1:one 2:two ");

    uint8_t newer[6] = {0, 0, 0, 0, 0, 1};
    store_i32(newer, (int32_t)crc32c(newer + 4, 2));
    overwrite(f, PREFIX "/state/head", (struct bytes){newer, sizeof(newer)});
    EXPECT_ERROR(contents_of(f), UNSUPPORTED_VERSION, "format version 1");
}
