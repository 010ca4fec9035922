/* cli/output.h: tables for people and JSON for programs, on standard output. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/err.h"
#include "base/size_text.h"
#include "config/json.h"
#include "placement/skew.h"

/* Cells in reading order; the first row is the heading. */
struct text_table {
    size_t column_count;
    ARRAY(const char *) cells;
    struct arena arena;
};

PRINTF_LIKE(2, 3) void text_table_add(struct text_table *table, const char *format, ...);
/* A table with these headings, which end with NULL. */
struct text_table text_table_with(const char *const *headings);
/* One cell of brokers' ids, or a dash for none. */
void text_table_add_ids(struct text_table *table, const int32_t *ids, size_t count);
/* Prints it in aligned columns, then releases it. */
void text_table_print_and_free(struct text_table *table);

json_t *output_json_skew(struct skew skew);
json_t *output_json_ids(const int32_t *ids, size_t count);
/* Sets KEY to the bytes if they are null or UTF-8, and otherwise KEY_base64. */
void output_json_set_bytes(json_t *object, const char *key, struct bytes bytes);
/* Both write one line. */
void output_json_append_take(struct buffer *out, json_t *value);
void output_json_print_take(json_t *value);
/* For --ready-file. It appears whole. */
MUST_USE bool output_ready_file_take(const char *path, json_t *value, struct err *err);
