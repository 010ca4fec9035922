/* tier/blocks.h: memory for chunks, which replies may hold after the cache has let go. Large blocks
 * are used again, since fresh pages cost more than filling them does. Threads: any. */
#pragma once

#include "base/buffer.h"
#include "log/descriptor.h"
#include "os/thread.h"

enum { MAX_SPARE_BLOCKS = 8 };

/* It outlives its blocks. */
struct block_pool {
    pthread_mutex_t mutex;
    struct block *spares[MAX_SPARE_BLOCKS];
    int spare_count;
};

/* Hold one through its descriptor, whose memory is the buffer's. */
struct block {
    struct descriptor descriptor;
    struct buffer buffer;
    struct block_pool *pool;
};

/* How much memory a block for so many bytes takes. */
int64_t block_capacity(int64_t size_bytes);
/* Its buffer is empty, and must not be made to grow. */
NEVER_NULL struct block *block_new(struct block_pool *pool, int64_t size_bytes);
void block_pool_free_spares(struct block_pool *pool);
