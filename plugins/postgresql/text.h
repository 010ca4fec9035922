/* postgresql/text.h: text that grows in an arena, for statements and their parameters. */
#pragma once

#include <klamm/connector.h>

#define PG_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Start from {arena}. */
struct pg_text {
    klamm_arena *arena;
    char *data;
    size_t size, capacity;
};

/* Adds `size` bytes for the caller to fill in. */
char *pg_text_extend(struct pg_text *text, size_t size);
void pg_text_add_bytes(struct pg_text *text, const void *data, size_t size);
void pg_text_add_char(struct pg_text *text, char c);
void pg_text_add(struct pg_text *text, const char *more);
KLAMM_PRINTF(2) void pg_text_printf(struct pg_text *text, const char *format, ...);
/* As a quoted identifier. */
void pg_text_add_name(struct pg_text *text, const char *name);
/* Terminated, and never NULL. */
const char *pg_text_get(const struct pg_text *text);

char *pg_copy(klamm_arena *arena, const char *data, size_t size);
/* Undoes %XX. NULL if one is malformed or stands for a zero byte. */
char *pg_percent_decode(klamm_arena *arena, const char *data, size_t size);
/* -1 for what is no hexadecimal digit. */
int pg_hex_digit(char c);
/* The whole text, in decimal. */
bool pg_parse_integer(const char *text, int64_t *number);

static inline bool pg_equal(const char *a, const char *b) { return strcmp(a, b) == 0; }
static inline bool pg_is_blank(const char *text) { return !text || !*text; }
static inline bool pg_starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

struct pg_list {
    const char *const *items;
    size_t count;
};

struct pg_list pg_list_of(const klamm_config *config, const char *key, klamm_arena *arena);
bool pg_list_has(struct pg_list list, const char *item);
