/* connect/store/java_map.h: the file in which a standalone worker, Kafka's or ours, keeps offsets.
 *
 * It is Java's serialization (stream version 5) of a HashMap<byte[], byte[]>:
 *
 *     AC ED 00 05, then the description of the class HashMap
 *     load factor float, threshold int32
 *     77 08, bucket count int32, entry count int32
 *     each key and its value:  70 for null; or 75, the class byte[], size int32, the bytes
 *     78
 *
 * The class byte[] is described at its first use, and referred to by its handle after that. */
#pragma once

#include "base/buffer.h"
#include "connect/store/keyed_log.h"

void java_map_write(const struct keyed_record *records, size_t count, struct buffer *out);
/* An empty file is an empty map. Fails with CORRUPT_MESSAGE, perhaps after applying some. */
MUST_USE bool java_map_read(struct bytes file, keyed_log_apply *apply, void *context,
                            struct err *err);
