/* connect/store/source_offsets.h: how far each source has come.
 *
 * The records are Kafka's: the key is the JSON ["CONNECTOR",{PARTITION}], and the value a flat JSON
 * object, or null. Java writes a partition's members in the order of a hash table, and compaction
 * compares bytes. So partitions are matched whatever their order, and a key that is stored already
 * is written again in the same bytes. Threads: any. */
#pragma once

#include "connect/json.h"
#include "connect/store/keyed_log.h"

struct source_offsets;

struct source_offsets *source_offsets_new_take(struct keyed_log *log);
/* It does not catch up. That could wait for a transaction which this worker's own task, once it has
 * started, will end. */
MUST_USE bool source_offsets_start(struct source_offsets *store, struct err *err);
/* Takes NULL. */
void source_offsets_free(struct source_offsets *store);

/* Call it before reading or writing what another worker may have written. */
MUST_USE bool source_offsets_catch_up(struct source_offsets *store, struct patience patience,
                                      struct err *err);
/* A new value, or NULL. */
json_t *source_offsets_get(struct source_offsets *store, const char *connector,
                           const json_t *partition);
/* A new array of {"partition":...,"offset":...}. */
json_t *source_offsets_list(struct source_offsets *store, const char *connector);
/* Takes such an array, in which a null or missing offset removes the partition's. A transaction, if
 * there is one, is committed with them. */
MUST_USE bool source_offsets_write(struct source_offsets *store, const char *connector,
                                   const json_t *entries, struct producer *transaction,
                                   struct patience patience, struct err *err);
