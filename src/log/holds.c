#include "log/holds.h"

void holds_add(hold_array *holds, struct hold hold) {
    if (holds->count < MAX_HOLDS)
        ARRAY_PUSH(holds, hold);
    else
        holds->items[holds->count - 1].marker_offset = hold.marker_offset;
}

static size_t count_below(const hold_array *holds, int64_t offset) {
    size_t count = 0;
    while (count < holds->count && holds->items[count].marker_offset < offset)
        count++;
    return count;
}

int64_t holds_first_offset(const hold_array *holds, int64_t high_watermark) {
    size_t released = count_below(holds, high_watermark);
    return released < holds->count ? holds->items[released].first_offset : INT64_MAX;
}

void holds_release(hold_array *holds, int64_t high_watermark) {
    size_t released = count_below(holds, high_watermark);
    if (released == 0)
        return;
    ARRAY_REMOVE(holds, 0, released);
    if (holds->count == 0)
        ARRAY_FREE(holds);
}

/* One that the cut goes through may stand for several, of which some are left. */
void holds_cut(hold_array *holds, int64_t open_offset, int64_t end_offset) {
    size_t kept = count_below(holds, end_offset);
    if (kept < holds->count && holds->items[kept].first_offset < end_offset)
        holds->items[kept++].marker_offset = end_offset - 1;
    holds->count = kept;
    if (open_offset < end_offset &&
        (kept == 0 || holds->items[kept - 1].marker_offset < end_offset - 1))
        holds_add(holds, (struct hold){open_offset, end_offset - 1});
}
