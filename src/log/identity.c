#include "log/identity.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

enum { MAX_FILE_BYTES = 4096, MAX_VALUE_BYTES = 32 };

static bool parse_value(const char *text, const char *key, char value[MAX_VALUE_BYTES]) {
    char found[MAX_VALUE_BYTES];
    int end = 0;
    return sscanf(text, "version: 0 %31[a-z_]: %31s %n", found, value, &end) == 2 &&
           text[end] == '\0' && text_equal(found, key);
}

bool identity_read_topic_id(const struct directory *directory, struct uuid *topic_id,
                            struct err *err) {
    struct buffer contents = {0};
    char value[MAX_VALUE_BYTES];
    *topic_id = (struct uuid){{0}};
    bool ok = directory_read(directory, TOPIC_ID_FILE, MAX_FILE_BYTES, &contents, err);
    if (!ok)
        ok = errno == ENOENT;
    else if (*buffer_text(&contents) && !(parse_value(buffer_text(&contents), "topic_id", value) &&
                                          uuid_parse(value, topic_id)))
        ok = fail(err, CORRUPT_MESSAGE,
                  "%s/" TOPIC_ID_FILE " should have the lines \"version: 0\" and \"topic_id: ID\". "
                  "If the folder holds this topic's data, remove the file to have it written again",
                  directory->path);
    buffer_free(&contents);
    return ok;
}

bool identity_write_topic_id(const struct directory *directory, struct uuid topic_id,
                             struct err *err) {
    char text[64];
    int size = snprintf(text, sizeof(text), "version: 0\ntopic_id: %s", uuid_format(topic_id).text);
    int fd = directory_open(directory, TOPIC_ID_FILE, O_WRONLY | O_CREAT | O_TRUNC, err);
    bool ok = fd >= 0 && (file_write_at(fd, 0, text, (size_t)size, err) ||
                          directory_blame(directory, TOPIC_ID_FILE, err));
    file_close(fd);
    return ok;
}

static bool parse_start_offsets(const char *text, struct start_offsets *offsets) {
    char local[MAX_VALUE_BYTES], tiered[MAX_VALUE_BYTES];
    int end = 0;
    bool has_tier =
        sscanf(text, "version: 1 offset: %31s tiered_offset: %31s %n", local, tiered, &end) == 2 &&
        text[end] == '\0';
    return (has_tier || parse_value(text, "offset", local)) &&
           text_to_i64(local, &offsets->local) &&
           text_to_i64(has_tier ? tiered : local, &offsets->tiered) && offsets->tiered >= 0 &&
           offsets->tiered <= offsets->local && offsets->local <= INT64_MAX / 2;
}

bool identity_read_start_offsets(const struct directory *directory, struct start_offsets *offsets,
                                 struct err *err) {
    struct buffer contents = {0};
    bool ok = directory_read(directory, START_OFFSET_FILE, MAX_FILE_BYTES, &contents, err);
    if (ok && !parse_start_offsets(buffer_text(&contents), offsets))
        ok =
            fail(err, CORRUPT_MESSAGE,
                 "%s/" START_OFFSET_FILE " should have the lines \"version: 0\" and \"offset: N\". "
                 "Correct it, or remove it to serve every record that is still on disk",
                 directory->path);
    buffer_free(&contents);
    return ok;
}

bool identity_write_start_offsets(const struct directory *directory, struct start_offsets offsets,
                                  struct err *err) {
    char text[128];
    if (offsets.tiered == offsets.local)
        snprintf(text, sizeof(text), "version: 0\noffset: %" PRId64 "\n", offsets.local);
    else
        snprintf(text, sizeof(text),
                 "version: 1\noffset: %" PRId64 "\ntiered_offset: %" PRId64 "\n", offsets.local,
                 offsets.tiered);
    return directory_replace(directory, START_OFFSET_FILE, bytes_of_text(text), SYNCED, err);
}
