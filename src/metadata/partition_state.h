/* metadata/partition_state.h: a partition's state from its record, for metadata/replay.c. */
#pragma once

#include "metadata/image.h"
#include "schema/metadata_record.h"

/* One allocation. Fails with CORRUPT_MESSAGE if the record contradicts itself. */
MUST_USE struct partition_state *partition_state_new(const struct partition_record *record,
                                                     struct err *err);
