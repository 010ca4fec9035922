/* Loads an arbitrary snapshot of remote log metadata, with its checksums put right. */
#include "fuzz.h"

#include "base/text.h"
#include "os/file.h"
#include "protocol/crc.h"
#include "tier/metadata/snapshot.h"

#include <sys/mman.h>

enum { FILE_HEADER_BYTES = 12, FRAME_HEADER_BYTES = 8 };

static void mend_checksums(uint8_t *file, size_t size) {
    uint32_t checksum = 0;
    for (size_t at = FILE_HEADER_BYTES; at + FRAME_HEADER_BYTES <= size;) {
        size_t start = at + FRAME_HEADER_BYTES, length = (uint32_t)load_i32(file + at);
        length = MIN(length, size - start);
        checksum = crc32c_extend(checksum, file + start, length);
        store_i32(file + at + sizeof(int32_t), (int32_t)checksum);
        at = start + length;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct err err;
    uint8_t *file = memory_copy(data, size);
    mend_checksums(file, size);
    int fd = memfd_create("snapshot", 0);
    ASSERT(fd >= 0 && file_write_at(fd, 0, file, size, &err));
    char *path = text_printf("/proc/self/fd/%d", fd);
    struct inventory *inventory = inventory_load(path, 1, &err);
    if (inventory) {
        TABLE_EACH(&inventory->ledgers, struct ledger, ledger, entry) {
            ASSERT(ledger->by_id.count == ledger->log.segments.count);
            TREE_EACH(&ledger->log.segments, struct remote_segment, segment)
                ASSERT(remote_segment_check(segment, &err));
        }
    }
    inventory_free(inventory);
    file_close(fd);
    free(path);
    free(file);
    return 0;
}

void fuzz_seeds(void (*add)(struct bytes seed)) {
    struct inventory *inventory = inventory_new((struct uuid){{1}}, 1);
    for (uint8_t i = 0; i < 4; i++) {
        struct remote_segment *segment = remote_segment_new(1);
        segment->id.bytes[0] = i;
        segment->end_offset = i;
        struct remote_partition partition = {"t", {{2}}, i % 2};
        inventory_put_take(inventory, inventory_find_or_add(inventory, partition), segment);
    }
    char folder[] = "/tmp/klamm-fuzz-XXXXXX";
    ASSERT(mkdtemp(folder));
    char *path = text_printf("%s/" SNAPSHOT_FILE_NAME, folder);
    struct buffer seed = {0};
    struct err err;
    ASSERT(inventory_save(inventory, path, &err) && file_read_all(path, MIB, &seed, &err) &&
           folder_remove(folder, &err));
    add(buffer_bytes(&seed));
    buffer_free(&seed);
    free(path);
    inventory_free(inventory);
}
