#include "cli/output.h"

#include "base/base64.h"
#include "base/utf8.h"
#include "os/file.h"

#include <stdio.h>

enum { MAX_COLUMNS = 16, MAX_ALIGNED_WIDTH = 64 };

void text_table_add(struct text_table *table, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *cell = arena_vprintf(&table->arena, format, arguments);
    va_end(arguments);
    for (char *letter = cell; *letter; letter++) {
        if ((uint8_t)*letter < ' ' || *letter == 0x7f)
            *letter = '?';
    }
    ARRAY_PUSH(&table->cells, cell);
}

struct text_table text_table_with(const char *const *headings) {
    struct text_table table = {0};
    while (headings[table.column_count])
        text_table_add(&table, "%s", headings[table.column_count++]);
    return table;
}

void text_table_add_ids(struct text_table *table, const int32_t *ids, size_t count) {
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&text, "%s%d", i > 0 ? "," : "", ids[i]);
    text_table_add(table, "%s", count > 0 ? buffer_text(&text) : "-");
    buffer_free(&text);
}

json_t *output_json_skew(struct skew skew) {
    return json_pack("{sI sI sI sf}", "least", (json_int_t)skew.least, "most",
                     (json_int_t)skew.most, "spread", (json_int_t)skew_spread(skew),
                     "most_over_mean", skew_ratio(skew));
}

json_t *output_json_ids(const int32_t *ids, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_integer(ids[i]));
    return array;
}

void text_table_print_and_free(struct text_table *table) {
    size_t columns = table->column_count, widths[MAX_COLUMNS] = {0};
    ASSERT(columns > 0 && columns <= MAX_COLUMNS && table->cells.count % columns == 0);
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t width = strlen(table->cells.items[i]);
        widths[i % columns] = MAX(widths[i % columns], MIN(width, MAX_ALIGNED_WIDTH));
    }
    for (size_t i = 0; i < table->cells.count; i++) {
        if (i % columns == columns - 1)
            printf("%s\n", table->cells.items[i]);
        else
            printf("%-*s  ", (int)widths[i % columns], table->cells.items[i]);
    }
    ARRAY_FREE(&table->cells);
    arena_free(&table->arena);
}

static json_t *base64_string(struct bytes bytes) {
    struct buffer text = {0};
    base64_encode(bytes, &text);
    json_t *string = json_string(buffer_text(&text));
    buffer_free(&text);
    return string;
}

void output_json_set_bytes(json_t *object, const char *key, struct bytes bytes) {
    json_t *value = bytes.data ? json_stringn((const char *)bytes.data, bytes.size) : json_null();
    char name[32];
    snprintf(name, sizeof(name), "%s%s", key, value ? "" : "_base64");
    json_object_set_new(object, name, value ? value : base64_string(bytes));
}

void output_json_append_take(struct buffer *out, json_t *value) {
    json_append(out, value, 0);
    buffer_append(out, "\n", 1);
    json_decref(value);
}

void output_json_print_take(json_t *value) {
    struct buffer line = {0};
    output_json_append_take(&line, value);
    fputs(buffer_text(&line), stdout);
    buffer_free(&line);
}

bool output_ready_file_take(const char *path, json_t *value, struct err *err) {
    char *text = json_dumps(value, JSON_INDENT(2));
    ASSERT(text);
    bool ok = file_replace(path, bytes_of_text(text), UNSYNCED, err);
    free(text);
    json_decref(value);
    return ok || err_prefix(err, "--ready-file");
}
