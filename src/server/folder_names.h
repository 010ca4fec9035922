/* server/folder_names.h: what a data folder holds besides its identity.
 *
 *     TOPIC-N              a partition
 *     TOPIC-N.ID-future    a copy of one that is being moved here
 *     TOPIC-N.ID-delete    one that is gone from this broker or folder, until it has been removed
 *     TOPIC-N.ID-stray     one that the metadata does not explain; it is the operator's to remove
 *     TOPIC-N.ID-damaged   one that was copied again from its leader; likewise
 *
 * Anything else, such as lost+found, is left alone. */
#pragma once

#include "base/arena.h"
#include "base/err.h"
#include "base/uuid.h"

#define FUTURE_MARK "-future"
#define DELETE_MARK "-delete"
#define STRAY_MARK "-stray"
#define DAMAGED_MARK "-damaged"

struct partition_folder_name {
    char text[256];
};

struct partition_folder_name partition_folder_name(const char *topic, int32_t index);
/* Whether that entry of a data folder is a partition's. `topic` and `index` may be NULL. */
bool partition_folder_is_at(const char *folder, const char *name, struct arena *arena,
                            const char **topic, int32_t *index);
/* On the heap, with a new ID. */
char *marked_folder_path(const char *folder, const char *name, const char *mark, struct rng *rng);
bool folder_is_marked(const char *name, const char *mark);

/* A copy has this file from its creation until its original has gone. If a crash leaves the two
 * under one name, the copy is the later. Its lines are version=0, partition and from.directory.id.
 */
#define MOVE_FILE "klamm.move"

struct move_note {
    struct partition_folder_name partition;
    struct uuid source_id;
};

MUST_USE bool move_note_write(const char *folder, const struct move_note *note, struct err *err);
/* False if there is none that can be read. */
MUST_USE bool move_note_read(const char *folder, struct move_note *note);
