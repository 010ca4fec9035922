#include "group/share/window.h"

#include <inttypes.h>

void window_free(struct window *window) { ARRAY_FREE(&window->runs); }

static int64_t end_offset(const struct window *window) {
    return window->runs.count > 0 ? window->runs.items[window->runs.count - 1].span.last + 1
                                  : window->start_offset;
}

static bool is_finished(const struct run *run) {
    return run->state == RECORD_ACKNOWLEDGED || run->state == RECORD_ARCHIVED;
}

static bool is_untouched(const struct run *run) {
    return run->state == RECORD_AVAILABLE && run->delivery_count == 0;
}

static void append_run(run_array *runs, struct run run) {
    struct run *last = runs->count > 0 ? &runs->items[runs->count - 1] : NULL;
    if (last && last->span.last + 1 == run.span.first && last->state == run.state &&
        last->delivery_count == run.delivery_count && last->holder == run.holder &&
        last->locked_until_ms == run.locked_until_ms)
        last->span.last = run.span.last;
    else
        ARRAY_PUSH(runs, run);
}

/* Adds the run that comes next. */
static void extend(struct window *window, struct run run) {
    if (window->runs.count == 0 && is_finished(&run))
        window->start_offset = run.span.last + 1;
    else
        append_run(&window->runs, run);
}

void window_restore(struct window *window, struct offset_span span, int state,
                    int16_t delivery_count) {
    int64_t end = end_offset(window);
    span.first = MAX(span.first, end);
    if (span.last < span.first || span.last == INT64_MAX)
        return;
    if (span.first > end)
        extend(window, (struct run){{end, span.first - 1}});
    bool is_known = state == RECORD_ACKNOWLEDGED || state == RECORD_ARCHIVED;
    extend(window, (struct run){span, is_known ? (enum record_state)state : RECORD_AVAILABLE,
                                (int16_t)MAX(delivery_count, 0)});
}

struct run run_as_stored(struct run run) {
    if (run.state != RECORD_ACQUIRED)
        return run;
    return (struct run){run.span, RECORD_AVAILABLE, (int16_t)(run.delivery_count - 1)};
}

static int64_t limit_offset(const struct window *window, int32_t max_locks) {
    return add_saturating(window->start_offset, max_locks);
}

int64_t window_next_offset(const struct window *window, int32_t max_locks) {
    struct run next = {{end_offset(window)}};
    for (size_t i = window->runs.count; i-- > 0;)
        if (window->runs.items[i].state == RECORD_AVAILABLE)
            next = window->runs.items[i];
    return is_untouched(&next) && next.span.first >= limit_offset(window, max_locks)
               ? -1
               : next.span.first;
}

int64_t window_next_expiry_ms(const struct window *window) {
    int64_t earliest_ms = INT64_MAX;
    for (size_t i = 0; i < window->runs.count; i++)
        if (window->runs.items[i].state == RECORD_ACQUIRED)
            earliest_ms = MIN(earliest_ms, window->runs.items[i].locked_until_ms);
    return earliest_ms;
}

/* A change is one pass that takes pieces of the old window in order, and puts them in a new one. */
struct pass {
    const struct window *old;
    size_t index;
    struct window fresh;
};

static struct pass pass_begin(const struct window *window) {
    return (struct pass){window, .fresh = {window->start_offset, .version = window->version}};
}

/* The next piece, up to `last`. The caller puts it, or a part from its start, before asking again.
 */
static bool peek(struct pass *pass, int64_t last, struct run *piece) {
    const run_array *runs = &pass->old->runs;
    int64_t first = end_offset(&pass->fresh);
    while (pass->index < runs->count && runs->items[pass->index].span.last < first)
        pass->index++;
    *piece = pass->index < runs->count ? runs->items[pass->index] : (struct run){{first, last}};
    piece->span = (struct offset_span){first, MIN(piece->span.last, last)};
    return first <= last;
}

static void keep_through(struct pass *pass, int64_t last) {
    for (struct run piece; peek(pass, last, &piece);)
        extend(&pass->fresh, piece);
}

static void put_as(struct pass *pass, struct run piece, enum record_state state) {
    extend(&pass->fresh, (struct run){piece.span, state, piece.delivery_count});
    pass->fresh.version++;
}

static void put_released(struct pass *pass, struct run piece, const struct lock_terms *terms) {
    put_as(pass, piece,
           piece.delivery_count >= terms->delivery_limit ? RECORD_ARCHIVED : RECORD_AVAILABLE);
}

static void archive_through(struct pass *pass, int64_t last) {
    for (struct run piece; peek(pass, last, &piece);) {
        if (piece.state == RECORD_AVAILABLE)
            put_as(pass, piece, RECORD_ARCHIVED);
        else
            extend(&pass->fresh, piece);
    }
}

static void pass_end(struct pass *pass, struct window *window) {
    keep_through(pass, end_offset(window) - 1);
    window_free(window);
    *window = pass->fresh;
}

struct taking {
    struct pass pass;
    const struct claim *claim;
    const struct lock_terms *terms;
    run_array *acquired;
    int64_t count;
    bool is_done;
};

/* How many offsets of an available piece to take, from its start. */
static int64_t allowance(struct taking *taking, const struct run *piece) {
    const struct lock_terms *terms = taking->terms;
    if (terms->delivery_limit > 2 && piece->delivery_count >= terms->delivery_limit - 1) {
        taking->is_done = true;
        return taking->count == 0;
    }
    int64_t length = piece->span.last - piece->span.first + 1;
    int64_t room = is_untouched(piece)
                       ? limit_offset(&taking->pass.fresh, terms->max_locks) - piece->span.first
                       : length;
    if (taking->claim->is_exact)
        room = MIN(room, taking->claim->max_records - taking->count);
    else if (room > 0)
        room = length;
    taking->is_done = room < length;
    return MIN(MAX(room, 0), length);
}

static void take_batch(struct taking *taking, struct offset_span batch) {
    for (struct run piece; !taking->is_done && peek(&taking->pass, batch.last, &piece);) {
        if (piece.state == RECORD_AVAILABLE) {
            int64_t count = allowance(taking, &piece);
            if (count == 0)
                return;
            piece = (struct run){{piece.span.first, piece.span.first + count - 1},
                                 RECORD_ACQUIRED,
                                 (int16_t)MIN(piece.delivery_count + 1, INT16_MAX),
                                 taking->terms->holder,
                                 taking->terms->now_ms + taking->terms->lock_ms};
            append_run(taking->acquired, piece);
            taking->count += count;
        }
        extend(&taking->pass.fresh, piece);
    }
}

int64_t window_acquire(struct window *window, const struct claim *claim,
                       const struct lock_terms *terms, run_array *acquired) {
    struct taking taking = {pass_begin(window), claim, terms, acquired};
    keep_through(&taking.pass, claim->read_offset - 1);
    for (struct offset_span batch; !taking.is_done && taking.count < claim->max_records &&
                                   claim->next_batch(claim->context, &batch);) {
        archive_through(&taking.pass, batch.first - 1);
        take_batch(&taking, batch);
    }
    pass_end(&taking.pass, window);
    return taking.count;
}

static bool check_form(const struct acknowledgement *ack, int64_t previous_last,
                       const struct lock_terms *terms, struct err *err) {
    struct offset_span span = ack->span;
    if (span.first <= previous_last || span.last < span.first)
        return fail(err, INVALID_REQUEST,
                    "acknowledgements must be of offsets from 0 up, in order and apart");
    if (ack->type_count != 1 &&
        (ack->type_count == 0 || ack->type_count - 1 != span.last - span.first))
        return fail(err, INVALID_REQUEST,
                    "offsets %" PRId64 " to %" PRId64
                    " have %d types; expected one, or one for each",
                    span.first, span.last, ack->type_count);
    for (int32_t i = 0; i < ack->type_count; i++)
        if (ack->types[i] < ACK_GAP || ack->types[i] > (terms->may_renew ? ACK_RENEW : ACK_REJECT))
            return fail(err, INVALID_REQUEST,
                        "acknowledge type %d is none that this request may have", ack->types[i]);
    return true;
}

static void put_acknowledged(struct pass *pass, struct run piece, int type,
                             const struct lock_terms *terms) {
    if (type == ACK_RENEW) {
        piece.locked_until_ms = terms->now_ms + terms->lock_ms;
        extend(&pass->fresh, piece);
    } else if (type == ACK_RELEASE) {
        put_released(pass, piece, terms);
    } else {
        put_as(pass, piece, type == ACK_ACCEPT ? RECORD_ACKNOWLEDGED : RECORD_ARCHIVED);
    }
}

/* As in Kafka, offsets before the start are passed over, whatever became of them. */
static bool apply(struct pass *pass, const struct acknowledgement *ack,
                  const struct lock_terms *terms, struct err *err) {
    if (ack->span.last >= end_offset(pass->old))
        return fail(err, pass->old->runs.count == 0 ? INVALID_RECORD_STATE : INVALID_REQUEST,
                    "offset %" PRId64 " has not been delivered", ack->span.last);
    keep_through(pass, ack->span.first - 1);
    for (struct run piece; peek(pass, ack->span.last, &piece);) {
        if (piece.state != RECORD_ACQUIRED || piece.holder != terms->holder ||
            piece.locked_until_ms <= terms->now_ms)
            return fail(err, INVALID_RECORD_STATE,
                        "this member does not hold offset %" PRId64 "; its lock may have run out",
                        piece.span.first);
        if (ack->type_count > 1)
            piece.span.last = piece.span.first;
        put_acknowledged(pass, piece,
                         ack->types[ack->type_count > 1 ? piece.span.first - ack->span.first : 0],
                         terms);
    }
    return true;
}

bool window_acknowledge(struct window *window, const struct acknowledgement *acks, int32_t count,
                        const struct lock_terms *terms, struct err *err) {
    for (int32_t i = 0; i < count; i++)
        if (!check_form(&acks[i], i > 0 ? acks[i - 1].span.last : -1, terms, err))
            return false;
    struct pass pass = pass_begin(window);
    for (int32_t i = 0; i < count; i++) {
        if (!apply(&pass, &acks[i], terms, err)) {
            window_free(&pass.fresh);
            return false;
        }
    }
    pass_end(&pass, window);
    return true;
}

void window_release(struct window *window, const struct lock_terms *terms) {
    struct pass pass = pass_begin(window);
    for (struct run piece; peek(&pass, end_offset(window) - 1, &piece);) {
        if (piece.state == RECORD_ACQUIRED &&
            (piece.holder == terms->holder || piece.locked_until_ms <= terms->now_ms))
            put_released(&pass, piece, terms);
        else
            extend(&pass.fresh, piece);
    }
    pass_end(&pass, window);
}

void window_skip_to(struct window *window, int64_t offset) {
    if (offset <= window->start_offset)
        return;
    struct pass pass = pass_begin(window);
    archive_through(&pass, offset - 1);
    pass_end(&pass, window);
}
