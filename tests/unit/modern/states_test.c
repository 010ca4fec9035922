#include "group/share/states.h"
#include "support/test.h"

struct fixture {
    struct test *t;
    struct share_states *states;
    struct decision decision;
};

static void fixture_free(void *subject) {
    struct fixture *f = subject;
    share_states_free(f->states);
    decision_free(&f->decision);
}

static struct fixture *fixture_new(struct test *t) {
    struct fixture *f = ARENA_NEW(t->arena, struct fixture);
    *f = (struct fixture){t, share_states_new(), {.rng = t->rng, .max_batch_bytes = 1000}};
    arena_defer(t->arena, fixture_free, f);
    return f;
}

static struct share_state_response ask(struct fixture *f, struct share_state_request_item item) {
    struct test *t = f->t;
    struct share_state_response out;
    item.topic_id.bytes[0] = 1;
    share_states_decide(f->states, &(struct image){0}, &(struct share_state_request){"g", &item, 1},
                        &out, t->arena, &f->decision);
    struct bytes key, value;
    for (size_t position = 0; decision_next_record(&f->decision, &position, &key, &value);)
        EXPECT_OK(share_states_replay(f->states, key, value, t->err));
    decision_clear_records(&f->decision);
    return out;
}

#define ASK(f, ...) ask(f, (struct share_state_request_item){__VA_ARGS__}).results[0]

TEST(states, the_first_opening_fixes_the_start) {
    struct fixture *f = fixture_new(t);
    EXPECT_INT(ASK(f, SHARE_OPEN, .start_offset = 7).start_offset, 7);
    EXPECT_INT(ASK(f, SHARE_OPEN, .leader_epoch = 1, .start_offset = 90).start_offset, 7);
}

TEST(states, a_deposed_leader_a_reset_and_a_late_write_are_all_kept_out) {
    struct fixture *f = fixture_new(t);
    int32_t epoch = ASK(f, SHARE_OPEN).state_epoch;
    EXPECT_INT(ASK(f, SHARE_WRITE, .state_epoch = epoch, .snapshot_epoch = 2, .start_offset = 20)
                   .error_code,
               NO_ERROR);
    EXPECT_INT(ASK(f, SHARE_WRITE, .state_epoch = epoch, .snapshot_epoch = 1, .start_offset = 10)
                   .error_code,
               NO_ERROR);
    EXPECT_INT(ASK(f, SHARE_OPEN, .leader_epoch = 1).start_offset, 20);
    EXPECT_INT(ASK(f, SHARE_WRITE, .state_epoch = epoch, .snapshot_epoch = 3).error_code,
               FENCED_LEADER_EPOCH);
    EXPECT_INT(ASK(f, SHARE_OPEN).error_code, FENCED_LEADER_EPOCH);
    EXPECT_INT(ASK(f, SHARE_RESET, .start_offset = 5).error_code, NO_ERROR);
    EXPECT_INT(ASK(f, SHARE_WRITE, .leader_epoch = 1, .state_epoch = epoch, .snapshot_epoch = 3)
                   .error_code,
               FENCED_STATE_EPOCH);
    EXPECT_INT(ASK(f, SHARE_LIST).start_offset, 5);
}

TEST(states, a_window_too_large_for_a_batch_is_refused_and_the_last_one_stands) {
    struct fixture *f = fixture_new(t);
    struct share_state_request_batch batches[100] = {{3, 5, .delivery_state = 2}};
    int32_t epoch = ASK(f, SHARE_OPEN).state_epoch;
    EXPECT_INT(ASK(f, SHARE_WRITE, .state_epoch = epoch, .snapshot_epoch = 1, .batches = batches,
                   .batch_count = 1)
                   .error_code,
               NO_ERROR);
    EXPECT_INT(ASK(f, SHARE_WRITE, .state_epoch = epoch, .snapshot_epoch = 2, .batches = batches,
                   .batch_count = 100)
                   .error_code,
               MESSAGE_TOO_LARGE);
    EXPECT_INT(ASK(f, SHARE_LIST).finished_count, 3);
    EXPECT_INT(ASK(f, SHARE_DELETE).error_code, NO_ERROR);
    EXPECT_INT(ask(f, (struct share_state_request_item){SHARE_LIST}).result_count, 0);
}
