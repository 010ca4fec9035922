#include "tier/store/backend.h"

#include "os/file.h"

bool source_read(const struct object_source *source, int64_t position, void *into, size_t size,
                 struct err *err) {
    if (!source->data)
        return file_read_at(source->fd, source->position + position, into, size, err) ||
               err_prefix(err, "reading the source");
    memcpy(into, source->data + position, size);
    return true;
}
