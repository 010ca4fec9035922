#include "tier/blocks.h"

#include "tier/manifest.h"

static void block_free(struct block *block) {
    buffer_free(&block->buffer);
    free(block);
}

static void block_release(void *value) {
    struct block *block = value;
    struct block_pool *pool = block->pool;
    mutex_lock(&pool->mutex);
    bool is_kept = block->buffer.capacity == CHUNK_BYTES && pool->spare_count < MAX_SPARE_BLOCKS;
    if (is_kept)
        pool->spares[pool->spare_count++] = block;
    mutex_unlock(&pool->mutex);
    if (!is_kept)
        block_free(block);
}

static struct block *take_spare(struct block_pool *pool) {
    mutex_lock(&pool->mutex);
    struct block *block = pool->spare_count > 0 ? pool->spares[--pool->spare_count] : NULL;
    mutex_unlock(&pool->mutex);
    return block;
}

int64_t block_capacity(int64_t size_bytes) {
    return size_bytes > CHUNK_BYTES / 2 ? MAX(size_bytes, CHUNK_BYTES) : size_bytes;
}

struct block *block_new(struct block_pool *pool, int64_t size_bytes) {
    size_t capacity = (size_t)block_capacity(size_bytes);
    struct block *block = capacity == CHUNK_BYTES ? take_spare(pool) : NULL;
    uint8_t *data = block ? block->buffer.data : memory_alloc(capacity);
    block = block ? block : NEW(struct block);
    *block = (struct block){{.fd = -1, .memory = data}, {.data = data, .capacity = capacity}, pool};
    shared_init(&block->descriptor.shared, block_release);
    return block;
}

void block_pool_free_spares(struct block_pool *pool) {
    for (struct block *block; (block = take_spare(pool));)
        block_free(block);
}
