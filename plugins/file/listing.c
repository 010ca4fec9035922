#include "file.h"

#include <ctype.h>
#include <glob.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool is_escape(const char *text) {
    return text[0] == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
}

const char *file_name_encode(const char *path, klamm_arena *arena) {
    size_t length = strlen(path);
    klamm_bytes bytes = {(const uint8_t *)path, length};
    bool is_utf8 = klamm_string_value(bytes, arena).as.bytes.data == bytes.data;
    char *name = klamm_allocate(arena, 3 * length + 1, 1), *end = name;
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = bytes.data[i];
        if (byte == ',' || byte < ' ' || (byte == ' ' && (i == 0 || i == length - 1)) ||
            (byte >= 0x80 && !is_utf8) || is_escape(path + i) ||
            (byte == '$' && path[i + 1] == '{'))
            end += snprintf(end, sizeof("%00"), "%%%02X", byte);
        else
            *end++ = path[i];
    }
    return name;
}

const char *file_name_decode(const char *name, klamm_arena *arena) {
    char *path = klamm_allocate(arena, strlen(name) + 1, 1), *end = path;
    while (*name) {
        bool is_escaped = is_escape(name);
        *end++ = (char)(is_escaped ? strtol((char[]){name[1], name[2], '\0'}, NULL, 16) : *name);
        name += is_escaped ? 3 : 1;
    }
    return path;
}

static int compare_texts(const void *a, const void *b) { return strcmp(a, b); }

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void keep_in_arena(void *name) { (void)name; }

/* A plain path is listed even while nothing is there, and its task waits for it. */
static klamm_error *add_path(struct listing *listing, void **seen, const char *path, bool is_plain,
                             klamm_arena *arena) {
    struct stat status = {0};
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    if (!is_file && !is_plain)
        return NULL;
    const char *name = file_name_encode(path, arena);
    if (tfind(name, seen, compare_texts))
        return NULL;
    if (listing->count == MAX_FILES)
        return klamm_fail("`files` names more than %d files", MAX_FILES);
    if (!tsearch(name, seen, compare_texts))
        abort();
    listing->names[listing->count] = name;
    listing->sizes[listing->count++] = is_file ? (uint64_t)status.st_size : 0;
    return NULL;
}

/* A task's settings show its files, so even the names of those outside are kept from it. */
static bool may_list(struct listing *listing, const klamm_config *config, const char *path,
                     klamm_arena *arena) {
    klamm_error *refusal = klamm_config_check_path(config, path);
    if (!refusal)
        return true;
    if (listing->refused_count++ == 0)
        listing->first_refusal = klamm_printf(arena, "%s", klamm_error_message(refusal));
    klamm_error_free(refusal);
    return false;
}

static klamm_error *add_matches(struct listing *listing, void **seen, const char *pattern,
                                const klamm_config *config, klamm_arena *arena) {
    glob_t found = {0};
    int status = glob(pattern, GLOB_NOSORT, NULL, &found);
    klamm_error *error = status == 0 || status == GLOB_NOMATCH
                             ? NULL
                             : klamm_fail_for_now("cannot look for %s", pattern);
    if (status == 0)
        qsort((void *)found.gl_pathv, found.gl_pathc, sizeof(*found.gl_pathv), compare_paths);
    for (size_t i = 0; status == 0 && !error && i < found.gl_pathc; i++)
        if (may_list(listing, config, found.gl_pathv[i], arena))
            error = add_path(listing, seen, found.gl_pathv[i], false, arena);
    globfree(&found);
    return error;
}

klamm_error *listing_read(const klamm_config *config, klamm_arena *arena, struct listing *listing) {
    *listing = (struct listing){klamm_allocate(arena, MAX_FILES, sizeof(*listing->names)),
                                klamm_allocate(arena, MAX_FILES, sizeof(*listing->sizes))};
    size_t count;
    const char *const *patterns = klamm_config_list(config, "files", arena, &count);
    void *seen = NULL;
    klamm_error *error = NULL;
    for (size_t i = 0; !error && i < count; i++)
        error = strpbrk(patterns[i], "*?[")
                    ? add_matches(listing, &seen, patterns[i], config, arena)
                    : add_path(listing, &seen, patterns[i], true, arena);
    tdestroy(seen, keep_in_arena);
    return error;
}
