/* metadata/credentials.h: users' SCRAM credentials in the image. They hold no password, but one
 * could be guessed against them, so the metadata and its backups are to be kept private. */
#pragma once

#include "base/buffer.h"
#include "metadata/image.h"
#include "schema/metadata_record.h"

enum { MAX_CREDENTIALS = 200 * 1000, MAX_SALT_BYTES = 1024 };

struct credential {
    struct shared shared;
    struct credential_record record; /* It points into what follows. */
    uint8_t storage[];
};

/* NULL if there is none. */
const struct credential_record *image_find_credential(const struct image *image, const char *user,
                                                      int8_t mechanism);
/* For metadata/replay.c and record.c. */
MUST_USE bool replay_credential(struct image *image, const void *body, struct err *err);
void credentials_write_snapshot(const struct image *image, struct buffer *out);
