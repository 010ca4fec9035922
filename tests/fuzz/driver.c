/* Runs a fuzz target on seeded mutations of its seeds. Given a folder, it writes the seeds there
 * instead, as a starting corpus for libFuzzer. */
#include "fuzz.h"

#include "base/array.h"
#include "base/rng.h"
#include "base/text.h"
#include "os/file.h"

#include <stdio.h>

enum { MAX_MUTATIONS = 4 };

__attribute__((weak)) int fuzz_run_count = 30000;

static ARRAY(struct bytes) seeds;

static void add_seed(struct bytes seed) { ARRAY_PUSH(&seeds, bytes_copy(seed)); }

static void mutate(struct buffer *input, struct rng *rng) {
    static const uint8_t edges[] = {0, 1, 2, 0x7f, 0x80, 0xfe, 0xff, '\\', '\n'};
    if (input->size == 0)
        return;
    size_t at = rng_below(rng, input->size), tail = input->size - at;
    size_t length = 1 + rng_below(rng, MIN(tail, 8));
    switch (rng_below(rng, 6)) {
    case 0: input->data[at] ^= (uint8_t)(1 << rng_below(rng, 8)); break;
    case 1: input->data[at] = edges[rng_below(rng, COUNT_OF(edges))]; break;
    case 2: memset(input->data + at, edges[rng_below(rng, COUNT_OF(edges))], length); break;
    case 3: input->size = at; break;
    case 4: /* Removes a run. */
        memmove(input->data + at, input->data + at + length, tail - length);
        input->size -= length;
        break;
    default: /* Repeats a run. */
        buffer_extend(input, length);
        memmove(input->data + at + length, input->data + at, tail);
    }
}

static void run_mutations(void) {
    struct rng rng = rng_from_seed(1);
    struct buffer input = {0};
    for (size_t run = 0; run < (size_t)fuzz_run_count; run++) {
        struct bytes seed = seeds.items[run % seeds.count];
        input.size = 0;
        buffer_append(&input, seed.data, seed.size);
        for (uint64_t n = run < seeds.count ? 0 : 1 + rng_below(&rng, MAX_MUTATIONS); n > 0; n--)
            mutate(&input, &rng);
        uint8_t *exact = memory_copy(input.data, input.size); /* So that ASan sees an overrun. */
        LLVMFuzzerTestOneInput(exact, input.size);
        free(exact);
    }
    buffer_free(&input);
    printf("%d inputs from %zu seeds\n", fuzz_run_count, seeds.count);
}

static bool write_seeds(const char *folder, struct err *err) {
    bool ok = folder_create(folder, err);
    for (size_t i = 0; ok && i < seeds.count; i++) {
        char *path = text_printf("%s/seed-%zu", folder, i);
        ok = file_replace(path, seeds.items[i], UNSYNCED, err);
        free(path);
    }
    return ok;
}

int main(int argc, char **argv) {
    fuzz_seeds(add_seed);
    ASSERT(seeds.count > 0);
    struct err err;
    if (argc < 2) {
        run_mutations();
    } else if (!write_seeds(argv[1], &err)) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    return 0;
}
