/* connect/data/unicode.h: text in UTF-8, and what Java, which holds UTF-16, makes of it. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

enum { REPLACEMENT_CHARACTER = 0xfffd };

static inline void text_write(const char *text, struct buffer *out) {
    buffer_append(out, text, strlen(text));
}

/* Gives a copy of the contents in the arena, and frees the buffer. */
static inline struct bytes buffer_move_to(struct buffer *buffer, struct arena *arena) {
    struct bytes copy = arena_bytes(arena, buffer_bytes(buffer));
    buffer_free(buffer);
    return copy;
}

/* Takes the first character off a text that is not empty. Malformed bytes give the replacement
 * character, in the same runs as in Java. */
uint32_t unicode_take(struct bytes *text);
void unicode_write(uint32_t character, struct buffer *out);
bool unicode_is_valid(struct bytes text);
/* The text itself if it is UTF-8, or else a copy with replacement characters. */
struct bytes unicode_repaired(struct bytes text, struct arena *arena);
/* String.hashCode(). */
uint32_t unicode_hash(struct bytes text);

/* The two halves of a character above U+FFFF in UTF-16. */
static inline uint32_t high_surrogate(uint32_t character) { return 0xd7c0 + (character >> 10); }
static inline uint32_t low_surrogate(uint32_t character) { return 0xdc00 + (character & 0x3ff); }
