#include "log/epochs.h"

#include <inttypes.h>

void epochs_free(struct epochs *epochs) { ARRAY_FREE(&epochs->starts); }

int32_t epochs_latest(const struct epochs *epochs) {
    size_t count = epochs->starts.count;
    return count > 0 ? epochs->starts.items[count - 1].leader_epoch : NO_EPOCH;
}

void epochs_assign(struct epochs *epochs, int32_t leader_epoch, int64_t start_offset) {
    if (leader_epoch <= epochs_latest(epochs))
        return;
    while (epochs->starts.count > 0 &&
           epochs->starts.items[epochs->starts.count - 1].start_offset >= start_offset)
        epochs->starts.count--;
    ARRAY_PUSH(&epochs->starts, (struct epoch_start){leader_epoch, start_offset});
}

/* From the back, since most questions are about the latest. */
static size_t count_started_by(const struct epochs *epochs, int64_t offset) {
    size_t count = epochs->starts.count;
    while (count > 0 && epochs->starts.items[count - 1].start_offset > offset)
        count--;
    return count;
}

void epochs_drop_front(struct epochs *epochs, int64_t start_offset) {
    size_t count = count_started_by(epochs, start_offset);
    if (count == 0)
        return;
    ARRAY_REMOVE(&epochs->starts, 0, count - 1);
    epochs->starts.items[0].start_offset = start_offset;
}

int32_t epochs_of_offset(const struct epochs *epochs, int64_t offset) {
    size_t count = count_started_by(epochs, offset);
    return count > 0 ? epochs->starts.items[count - 1].leader_epoch : NO_EPOCH;
}

struct epoch_end epochs_end(const struct epochs *epochs, int32_t leader_epoch, int64_t end_offset) {
    if (leader_epoch == NO_EPOCH || leader_epoch > epochs_latest(epochs))
        return (struct epoch_end){NO_EPOCH, -1};
    for (size_t i = epochs->starts.count; i > 0; i--) {
        struct epoch_start start = epochs->starts.items[i - 1];
        if (start.leader_epoch <= leader_epoch)
            return (struct epoch_end){start.leader_epoch, end_offset};
        end_offset = start.start_offset;
    }
    return (struct epoch_end){leader_epoch, end_offset}; /* It is older than any that we know. */
}

void epochs_format(const struct epochs *epochs, struct buffer *out) {
    buffer_printf(out, "0\n%zu\n", epochs->starts.count);
    for (size_t i = 0; i < epochs->starts.count; i++)
        buffer_printf(out, "%d %" PRId64 "\n", epochs->starts.items[i].leader_epoch,
                      epochs->starts.items[i].start_offset);
}
