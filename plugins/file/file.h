/* file.h: FileStreamSource and FileStreamSink, and what their files share. */
#pragma once

#include <klamm/connector.h>

enum { MAX_FILES = 10000 };

extern const klamm_source_class file_source;
extern const klamm_sink_class file_sink;

/* "WHAT PATH: the text of errno". */
klamm_error *file_failure(const char *what, const char *path);

/* As open(), within the worker's connector.allowed.paths. An error begins with `what`. */
klamm_error *file_open_allowed(const klamm_config *config, const char *what, const char *path,
                               int flags, int *fd);
/* For a class's `check`. The path may be null. */
void file_check_allowed(klamm_config *config, const char *key, const char *path);

/* listing.c */

struct listing {
    const char **names; /* As file_name_encode() gives them. */
    uint64_t *sizes;
    size_t count;
    size_t refused_count; /* Of matches that lead outside connector.allowed.paths. */
    const char *first_refusal;
};

/* The files that the setting `files` names now, in its order and each once. */
klamm_error *listing_read(const klamm_config *config, klamm_arena *arena, struct listing *listing);

/* A path as it can stand in a task's list: with %XX for a comma, a space at either end, and
 * whatever else would not come through a setting as it is. Most paths stay as they are. */
const char *file_name_encode(const char *path, klamm_arena *arena);
const char *file_name_decode(const char *name, klamm_arena *arena);
