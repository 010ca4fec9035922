#include "log/snapshot.h"

#define MAX_FILE_BYTES GIB

struct snapshot snapshot_before(struct snapshot latest, struct fallbacks fallbacks,
                                int64_t offset) {
    if (latest.offset <= offset)
        return latest;
    struct snapshot best = {0};
    for (size_t i = 0; i < COUNT_OF(fallbacks.items); i++)
        if (fallbacks.items[i].offset <= offset && fallbacks.items[i].offset > best.offset)
            best = fallbacks.items[i];
    return best;
}

struct fallbacks fallbacks_choose(struct snapshot latest, struct fallbacks old,
                                  int64_t high_watermark, int64_t end_offset) {
    struct fallbacks chosen = {0};
    if (high_watermark >= end_offset)
        return chosen;
    chosen.items[0] = snapshot_before(latest, old, high_watermark);
    struct snapshot next = old.items[1].offset > high_watermark ? old.items[1] : latest;
    if (next.offset > high_watermark && next.offset < end_offset)
        chosen.items[1] = next;
    return chosen;
}

bool fallbacks_have_file(struct fallbacks fallbacks, int64_t offset) {
    return snapshot_is_file(fallbacks.items[0], offset) ||
           snapshot_is_file(fallbacks.items[1], offset);
}

bool snapshot_read(const struct directory *directory, int64_t offset, struct producers *producers,
                   struct err *err) {
    struct file_name name = file_name_of(offset, SNAPSHOT_SUFFIX);
    struct buffer contents = {0};
    struct stat status;
    bool ok =
        directory_stat(directory, name.text, &status, err) &&
        directory_read(directory, name.text, MAX_FILE_BYTES, &contents, err) &&
        producers_decode(producers, buffer_bytes(&contents), status_modified_ms(&status), err);
    buffer_free(&contents);
    return ok;
}
