#include "log/snapshot.h"

#define MAX_FILE_BYTES GIB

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
