/* log/inspect.c: what can be told of a partition's folder without opening its log. */
#include "log/log.h"

#include "base/text.h"
#include "log/checkpoint.h"
#include "log/identity.h"

bool log_read_topic_id(const char *path, struct uuid *topic_id, struct err *err) {
    struct directory directory = directory_at(path);
    return identity_read_topic_id(&directory, topic_id, err);
}

static bool matches(const struct directory *directory, const struct folder_listing *listing,
                    const struct checkpoint *checkpoint) {
    int32_t count = 0;
    for (size_t i = 0; i < listing->count; i++) {
        int64_t offset;
        struct stat status;
        struct err ignored;
        if (!text_equal(file_name_parse(listing->names[i], &offset), LOG_SUFFIX))
            continue;
        if (count == checkpoint->segment_count ||
            checkpoint->segments[count].base_offset != offset ||
            !directory_stat(directory, listing->names[i], &status, &ignored) ||
            status.st_size != checkpoint->segments[count].size_bytes)
            return false;
        count++;
    }
    return count == checkpoint->segment_count && !checkpoint->is_truncation;
}

bool log_is_at_rest(const char *path) {
    struct directory directory = directory_at(path);
    struct arena arena = {0};
    struct folder_listing listing;
    struct checkpoint checkpoint;
    struct err ignored;
    bool is_at_rest = folder_list(path, &arena, &listing, &ignored);
    bool is_unused =
        is_at_rest && listing.count == 1 && text_equal(listing.names[0], TOPIC_ID_FILE);
    is_at_rest =
        is_unused || (is_at_rest && checkpoint_read(&directory, &arena, &checkpoint, &ignored) &&
                      matches(&directory, &listing, &checkpoint));
    arena_free(&arena);
    return is_at_rest;
}
