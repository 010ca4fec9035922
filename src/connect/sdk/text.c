#include "connect/data/unicode.h"
#include "connect/sdk/arena.h"

klamm_value klamm_string_value(klamm_bytes bytes, klamm_arena *arena) {
    struct bytes text =
        bytes.data ? unicode_repaired(private_bytes(bytes), &arena->arena) : NULL_BYTES;
    return klamm_bytes_value(KLAMM_STRING, text.data, text.size);
}
