#include "log/epochs.h"

#include "base/text.h"

#include <inttypes.h>

void epochs_free(struct epochs *epochs) { ARRAY_FREE(&epochs->starts); }

int32_t epochs_latest(const struct epochs *epochs) {
    size_t count = epochs->starts.count;
    return count > 0 ? epochs->starts.items[count - 1].leader_epoch : NO_EPOCH;
}

void epochs_assign(struct epochs *epochs, int32_t leader_epoch, int64_t start_offset) {
    if (leader_epoch <= epochs_latest(epochs))
        return;
    epochs_drop_back(epochs, start_offset);
    ARRAY_PUSH(&epochs->starts, (struct epoch_start){leader_epoch, start_offset});
}

static size_t count_started_by(const struct epoch_start *starts, size_t count, int64_t offset) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (starts[middle].start_offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void epochs_note_batch(struct epochs *epochs, const struct batch *batch, int64_t end_offset) {
    if (epochs_of_offset(epochs, batch->base_offset) == batch->leader_epoch)
        return;
    epochs_drop_back(epochs, end_offset);
    epochs_assign(epochs, batch->leader_epoch, batch->base_offset);
}

void epochs_drop_back(struct epochs *epochs, int64_t end_offset) {
    epochs->starts.count =
        count_started_by(epochs->starts.items, epochs->starts.count, end_offset - 1);
}

void epochs_drop_front(struct epochs *epochs, int64_t start_offset, int64_t end_offset) {
    start_offset = MIN(start_offset, end_offset - 1);
    size_t count = count_started_by(epochs->starts.items, epochs->starts.count, start_offset);
    if (count == 0)
        return;
    ARRAY_REMOVE(&epochs->starts, 0, count - 1);
    epochs->starts.items[0].start_offset = start_offset;
}

int32_t epoch_at(const struct epoch_start *starts, size_t count, int64_t offset) {
    count = count_started_by(starts, count, offset);
    return count > 0 ? starts[count - 1].leader_epoch : NO_EPOCH;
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

static bool next_number(char **rest, int64_t *number) {
    const char *word = strtok_r(NULL, " \t\r\n", rest);
    return word && text_to_i64(word, number) && *number >= 0;
}

bool epochs_parse(struct epochs *epochs, char *text) {
    int64_t version, count, epoch, offset;
    bool ok = next_number(&text, &version) && version == 0 && next_number(&text, &count);
    for (int64_t i = 0; ok && i < count; i++)
        if ((ok = next_number(&text, &epoch) && next_number(&text, &offset) && epoch <= INT32_MAX))
            epochs_assign(epochs, (int32_t)epoch, offset);
    if (!ok)
        epochs_free(epochs);
    return ok;
}
