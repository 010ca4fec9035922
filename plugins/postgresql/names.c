#include "names.h"

#include <strings.h>

/* Returns what follows the part, or NULL if its quote is never closed. */
static const char *read_part(const char *text, struct pg_text *part) {
    if (*text != '"') {
        size_t size = strcspn(text, ".");
        pg_text_add_bytes(part, text, size);
        return text + size;
    }
    for (text++; *text; text++) {
        if (text[0] == '"' && text[1] != '"')
            return text + 1;
        text += *text == '"';
        pg_text_add_char(part, *text);
    }
    return NULL;
}

bool pg_name_parse(const char *text, klamm_arena *arena, struct pg_name *name) {
    *name = (struct pg_name){0};
    while (name->count < PG_COUNT_OF(name->parts)) {
        struct pg_text part = {arena};
        text = read_part(text, &part);
        if (!text || part.size == 0)
            return false;
        name->parts[name->count++] = part.data;
        if (*text != '.')
            return !*text;
        text++;
    }
    return false;
}

const char *pg_name_quote(const struct pg_name *name, klamm_arena *arena) {
    struct pg_text text = {arena};
    for (size_t i = 0; i < name->count; i++) {
        pg_text_add(&text, i > 0 ? "." : "");
        pg_text_add_name(&text, name->parts[i]);
    }
    return pg_text_get(&text);
}

klamm_error *pg_name_check(const char *what, const char *name) {
    size_t size = strlen(name);
    if (size > 0 && size <= PG_MAX_NAME_BYTES)
        return NULL;
    return klamm_fail("a %s's name takes 1 to %d bytes in PostgreSQL, and this has %zu: \"%s\"",
                      what, PG_MAX_NAME_BYTES, size, name);
}

struct pg_name pg_name_for_topic(const struct pg_name *format, const char *topic,
                                 klamm_arena *arena) {
    static const char placeholder[] = "${topic}";
    struct pg_name name = {.count = format->count};
    for (size_t i = 0; i < format->count; i++) {
        struct pg_text part = {arena};
        const char *rest = format->parts[i];
        for (const char *at; (at = strstr(rest, placeholder)); rest = at + strlen(placeholder)) {
            pg_text_add_bytes(&part, rest, (size_t)(at - rest));
            pg_text_add(&part, topic);
        }
        pg_text_add(&part, rest);
        name.parts[i] = pg_text_get(&part);
    }
    return name;
}

static void add_label_part(struct pg_text *label, const char *part) {
    for (; *part; part++) {
        if ((unsigned char)*part <= ' ' || strchr("%,.$", *part))
            pg_text_printf(label, "%%%02X", (unsigned char)*part);
        else
            pg_text_add_char(label, *part);
    }
}

const char *pg_label_of(const char *schema, const char *table, klamm_arena *arena) {
    struct pg_text label = {arena};
    add_label_part(&label, schema);
    pg_text_add_char(&label, '.');
    add_label_part(&label, table);
    return pg_text_get(&label);
}

bool pg_label_parse(const char *label, klamm_arena *arena, struct pg_name *name) {
    const char *dot = strchr(label, '.');
    if (!dot)
        return false;
    *name = (struct pg_name){{pg_percent_decode(arena, label, (size_t)(dot - label)),
                              pg_percent_decode(arena, dot + 1, strlen(dot + 1))},
                             2};
    return !pg_is_blank(name->parts[0]) && !pg_is_blank(name->parts[1]);
}

const char *pg_topic_of(const char *prefix, const char *table, klamm_arena *arena) {
    struct pg_text topic = {arena};
    pg_text_add(&topic, prefix);
    for (; *table; table++) {
        unsigned char c = (unsigned char)*table;
        bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
        if (is_letter || strchr("0123456789.-", c))
            pg_text_add_char(&topic, *table);
        else if (c < 0x80)
            pg_text_add_char(&topic, '_');
        else
            pg_text_printf(&topic, "%02x", c);
    }
    return pg_text_get(&topic);
}

const char *pg_table_kinds(struct pg_list types, klamm_arena *arena) {
    static const struct {
        const char *type;
        char kind;
    } known[] = {{"TABLE", 'r'},
                 {"PARTITIONED TABLE", 'p'},
                 {"VIEW", 'v'},
                 {"MATERIALIZED VIEW", 'm'},
                 {"FOREIGN TABLE", 'f'}};
    struct pg_text kinds = {arena};
    for (size_t i = 0; i < types.count; i++) {
        for (size_t j = 0; j < PG_COUNT_OF(known); j++) {
            if (strcasecmp(types.items[i], known[j].type) == 0)
                pg_text_add_char(&kinds, known[j].kind);
        }
    }
    return kinds.size == types.count ? kinds.data : NULL;
}
