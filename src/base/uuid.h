/* base/uuid.h: the 128-bit ids of topics, folders and clusters, printed as Kafka prints them: 22
 * characters of URL-safe base64. All zeroes means "none". */
#pragma once

#include "base/bytes.h"
#include "base/rng.h"

struct uuid {
    uint8_t bytes[16];
};

/* Returned by value, so that `uuid_format(id).text` can be an argument. */
struct uuid_text {
    char text[23];
};

/* Never one of Kafka's reserved ids, nor one whose text starts with a dash like a flag. */
struct uuid uuid_random(struct rng *rng);
struct uuid_text uuid_format(struct uuid uuid);
MUST_USE bool uuid_parse(const char *text, struct uuid *uuid);

static inline int uuid_compare(struct uuid a, struct uuid b) {
    return memcmp(a.bytes, b.bytes, sizeof(a.bytes));
}

static inline bool uuid_equal(struct uuid a, struct uuid b) { return uuid_compare(a, b) == 0; }
static inline bool uuid_is_zero(struct uuid uuid) { return uuid_equal(uuid, (struct uuid){{0}}); }

static inline struct bytes uuids_as_bytes(const struct uuid *ids, int64_t count) {
    return count > 0 ? (struct bytes){(const uint8_t *)ids, (size_t)count * sizeof(*ids)}
                     : EMPTY_BYTES;
}
