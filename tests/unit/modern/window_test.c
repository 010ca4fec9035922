#include "group/share/window.h"
#include "support/test.h"

#include <inttypes.h>

enum { A = 1, B = 2, LOCK_MS = 1000 };

struct fixture {
    struct test *t;
    struct window window;
    struct lock_terms terms;
    const struct offset_span *batches; /* The log. */
    size_t batch_count, next;
    bool is_exact;
};

static void free_window(void *window) { window_free(window); }

static struct fixture *with_log(struct test *t, const struct offset_span *batches, size_t count) {
    struct fixture *f = ARENA_NEW(t->arena, struct fixture);
    *f = (struct fixture){
        t, .terms = {.lock_ms = LOCK_MS, .delivery_limit = 5, .max_locks = 100, .may_renew = true},
        .batches = batches, .batch_count = count};
    arena_defer(t->arena, free_window, &f->window);
    return f;
}

#define WITH_LOG(t, ...)                                                                           \
    with_log(t, (struct offset_span[]){__VA_ARGS__},                                               \
             COUNT_OF(((struct offset_span[]){__VA_ARGS__})))

static bool next_batch(void *context, struct offset_span *span) {
    struct fixture *f = context;
    if (f->next == f->batch_count)
        return false;
    *span = f->batches[f->next++];
    return true;
}

static run_array acquire(struct fixture *f, uint64_t holder, int32_t max_records) {
    run_array acquired = {0};
    struct claim claim = {window_next_offset(&f->window, f->terms.max_locks), next_batch, f,
                          max_records, f->is_exact};
    f->next = 0;
    while (f->next < f->batch_count && f->batches[f->next].last < claim.read_offset)
        f->next++;
    f->terms.holder = holder;
    if (claim.read_offset >= 0)
        window_acquire(&f->window, &claim, &f->terms, &acquired);
    return acquired;
}

/* Such as "0-4#1 7-7#2", with delivery counts. */
static const char *fetch(struct fixture *f, uint64_t holder, int32_t max_records) {
    run_array acquired = acquire(f, holder, max_records);
    const char *text = "";
    for (size_t i = 0; i < acquired.count; i++)
        text = arena_printf(f->t->arena, "%s%s%" PRId64 "-%" PRId64 "#%d", text, i > 0 ? " " : "",
                            acquired.items[i].span.first, acquired.items[i].span.last,
                            acquired.items[i].delivery_count);
    ARRAY_FREE(&acquired);
    return text;
}

static bool ack(struct fixture *f, uint64_t holder, int64_t first, int64_t last, int8_t type) {
    f->terms.holder = holder;
    return window_acknowledge(&f->window, &(struct acknowledgement){{first, last}, &type, 1}, 1,
                              &f->terms, f->t->err);
}

static void advance_ms(struct fixture *f, int64_t duration_ms) {
    f->terms.now_ms += duration_ms;
    f->terms.holder = 0;
    window_release(&f->window, &f->terms);
}

TEST(window, hands_out_whole_batches_unless_asked_to_be_exact) {
    struct fixture *f = WITH_LOG(t, {0, 9}, {10, 19}, {20, 29});
    EXPECT_TEXT(fetch(f, A, 12), "0-19#1");
    f->is_exact = true;
    EXPECT_TEXT(fetch(f, B, 3), "20-22#1");
    EXPECT_TEXT(fetch(f, A, 100), "23-29#1");
    EXPECT_TEXT(fetch(f, A, 100), "");
}

TEST(window, the_start_follows_the_oldest_unfinished_record) {
    struct fixture *f = WITH_LOG(t, {0, 9});
    EXPECT_TEXT(fetch(f, A, 10), "0-9#1");
    EXPECT_OK(ack(f, A, 3, 9, ACK_ACCEPT));
    EXPECT_OK(ack(f, A, 0, 0, ACK_REJECT));
    EXPECT_INT(f->window.start_offset, 1);
    EXPECT_OK(ack(f, A, 1, 2, ACK_RELEASE));
    EXPECT_TEXT(fetch(f, B, 10), "1-2#2");
    EXPECT_OK(ack(f, B, 1, 2, ACK_ACCEPT));
    EXPECT_INT(f->window.start_offset, 10);
    EXPECT_INT(f->window.runs.count, 0);
}

TEST(window, an_acknowledgement_that_is_wrong_in_part_changes_nothing) {
    struct fixture *f = WITH_LOG(t, {0, 4}, {5, 9});
    EXPECT_TEXT(fetch(f, A, 1), "0-4#1");
    EXPECT_TEXT(fetch(f, B, 1), "5-9#1");
    EXPECT_ERROR(ack(f, A, 0, 5, ACK_ACCEPT), INVALID_RECORD_STATE, "offset 5");
    EXPECT_ERROR(ack(f, B, 5, INT64_MAX, ACK_ACCEPT), INVALID_REQUEST, "has not been delivered");
    EXPECT_ERROR(ack(f, A, 4, 0, ACK_ACCEPT), INVALID_REQUEST, "in order");
    EXPECT_ERROR(ack(f, A, 0, 4, 5), INVALID_REQUEST, "type 5");
    EXPECT_INT(f->window.version, 0);
}

TEST(window, a_lock_lasts_its_time_from_its_last_renewal) {
    struct fixture *f = WITH_LOG(t, {0, 1});
    EXPECT_TEXT(fetch(f, A, 2), "0-1#1");
    advance_ms(f, LOCK_MS - 1);
    EXPECT_OK(ack(f, A, 1, 1, ACK_RENEW));
    f->terms.now_ms++; /* Before its timer has fired. */
    EXPECT_ERROR(ack(f, A, 0, 0, ACK_ACCEPT), INVALID_RECORD_STATE, "lock");
    advance_ms(f, 0);
    EXPECT_TEXT(fetch(f, B, 2), "0-0#2");
    EXPECT_INT(window_next_expiry_ms(&f->window), 2 * LOCK_MS - 1);
}

TEST(window, a_last_delivery_goes_alone_and_then_the_record_is_given_up) {
    struct fixture *f = WITH_LOG(t, {0, 2});
    f->terms.delivery_limit = 3;
    EXPECT_TEXT(fetch(f, A, 3), "0-2#1");
    advance_ms(f, LOCK_MS);
    EXPECT_TEXT(fetch(f, A, 3), "0-2#2");
    advance_ms(f, LOCK_MS);
    EXPECT_TEXT(fetch(f, A, 3), "0-0#3");
    advance_ms(f, LOCK_MS);
    EXPECT_INT(f->window.start_offset, 1);
}

TEST(window, offsets_that_the_log_lacks_are_passed_over) {
    struct fixture *f = WITH_LOG(t, {5000000, 5000001}, {5000050, 5000050});
    EXPECT_TEXT(fetch(f, A, 10), "5000000-5000001#1 5000050-5000050#1");
    window_skip_to(&f->window, 6000000);
    EXPECT_INT(f->window.start_offset, 5000000);
    advance_ms(f, LOCK_MS);
    window_skip_to(&f->window, 6000000);
    EXPECT_INT(f->window.start_offset, 6000000);
}

TEST(window, delivery_stops_at_the_limit_of_locks) {
    struct fixture *f = WITH_LOG(t, {0, 59}, {60, 119}, {120, 179});
    EXPECT_TEXT(fetch(f, A, 500), "0-119#1");
    EXPECT_OK(ack(f, A, 1, 119, ACK_ACCEPT));
    EXPECT_INT(window_next_offset(&f->window, 100), -1);
    EXPECT_OK(ack(f, A, 0, 0, ACK_ACCEPT));
    EXPECT_TEXT(fetch(f, A, 500), "120-179#1");
}

enum { LOG_END = 300 };

/* What the members have seen of one record. */
struct seen {
    uint64_t holder;
    int64_t until_ms;
    int deliveries;
    bool is_finished;
};

static void fail_over(struct fixture *f, struct seen *seen) {
    struct window loaded = {f->window.start_offset};
    for (size_t i = 0; i < f->window.runs.count; i++) {
        struct run run = run_as_stored(f->window.runs.items[i]);
        if (run.state != RECORD_AVAILABLE || run.delivery_count > 0)
            window_restore(&loaded, run.span, (int)run.state, run.delivery_count);
    }
    window_free(&f->window);
    f->window = loaded;
    for (int64_t offset = 0; offset < LOG_END; offset++) {
        seen[offset].deliveries -= seen[offset].until_ms > f->terms.now_ms;
        seen[offset].until_ms = 0;
    }
}

static void fetch_and_check(struct fixture *f, uint64_t holder, struct seen *seen) {
    f->is_exact = rng_below(f->t->rng, 2);
    run_array acquired = acquire(f, holder, 1 + (int32_t)rng_below(f->t->rng, 20));
    for (const struct run *run = acquired.items; run && run < acquired.items + acquired.count;
         run++) {
        for (int64_t offset = run->span.first; offset <= run->span.last; offset++) {
            EXPECT(!seen[offset].is_finished && seen[offset].until_ms <= f->terms.now_ms);
            EXPECT_INT(run->delivery_count, seen[offset].deliveries + 1);
            EXPECT(run->delivery_count <= f->terms.delivery_limit);
            seen[offset] = (struct seen){holder, f->terms.now_ms + LOCK_MS, run->delivery_count};
        }
    }
    ARRAY_FREE(&acquired);
}

static void ack_and_check(struct fixture *f, uint64_t holder, struct seen *seen) {
    int64_t offset = f->window.start_offset + (int64_t)rng_below(f->t->rng, 12);
    int8_t type = (int8_t)(ACK_ACCEPT + rng_below(f->t->rng, 4));
    bool holds = offset < LOG_END && seen[offset].holder == holder &&
                 seen[offset].until_ms > f->terms.now_ms;
    EXPECT_INT(ack(f, holder, offset, offset, type), holds);
    if (!holds)
        return;
    seen[offset].until_ms = type == ACK_RENEW ? f->terms.now_ms + LOCK_MS : 0;
    seen[offset].is_finished = type == ACK_ACCEPT || type == ACK_REJECT;
}

TEST(window, every_record_is_finished_or_given_up_and_never_has_two_holders) {
    for (int round = 0; round < 30; round++) {
        struct offset_span batches[LOG_END];
        struct fixture *f = with_log(t, batches, 0);
        for (int64_t first = 0; first < LOG_END; first = batches[f->batch_count++].last + 1) {
            int64_t last = first + (int64_t)rng_below(t->rng, 8);
            batches[f->batch_count] = (struct offset_span){first, MIN(last, LOG_END - 1)};
        }
        struct seen seen[LOG_END] = {{0}};
        for (int step = 0; f->window.start_offset < LOG_END; step++) {
            EXPECT(step < 100 * 1000);
            uint64_t holder = A + rng_below(t->rng, 2), choice = rng_below(t->rng, 100);
            if (choice < 15)
                fetch_and_check(f, holder, seen);
            else if (choice < 94)
                ack_and_check(f, holder, seen);
            else if (choice < 99)
                advance_ms(f, (int64_t)rng_below(t->rng, LOCK_MS / 2));
            else
                fail_over(f, seen);
        }
        for (int64_t offset = 0; offset < LOG_END; offset++)
            EXPECT(seen[offset].is_finished || seen[offset].deliveries == f->terms.delivery_limit);
    }
}
