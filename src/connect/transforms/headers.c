/* InsertHeader, DropHeaders and HeaderFrom. */
#include "connect/converters/header_text.h"
#include "connect/transforms/members.h"

/* Gives the record a copy of its headers with more at the end, and returns the first of those. */
static klamm_header *extend_headers(struct job *job, size_t extra) {
    klamm_record *record = job->record;
    size_t count = record->header_count;
    klamm_header *headers = klamm_allocate(job->arena, count + extra, sizeof(*headers));
    if (count > 0)
        memcpy(headers, record->headers, count * sizeof(*headers));
    record->headers = headers;
    record->header_count += extra;
    return headers + count;
}

struct insert_header {
    struct transform base;
    klamm_header header;
};

static const klamm_key insert_header_keys[] = {
    {"header", KLAMM_KEY_STRING, NULL, "The header's name.", KLAMM_KEY_REQUIRED},
    {"value.literal", KLAMM_KEY_STRING, NULL, "Its value, which must be given but may be empty."},
};

static bool insert_header_configure(struct insert_header *insert, const klamm_config *config) {
    struct bytes literal = bytes_of_text(klamm_config_text(config, "value.literal"));
    insert->header.key = public_bytes(bytes_of_text(klamm_config_text(config, "header")));
    insert->header.data = header_text_read(literal, insert->base.arena);
    return literal.data || transform_reject(&insert->base, "value.literal", "it must be given");
}

static klamm_error *insert_header_apply(struct insert_header *insert, struct job *job) {
    *extend_headers(job, 1) = insert->header;
    return NULL;
}

DEFINE_TRANSFORM(insert_header, "InsertHeader");

struct drop_headers {
    struct transform base;
    struct names headers;
};

static const klamm_key drop_headers_keys[] = {
    {"headers", KLAMM_KEY_LIST, NULL, "The names of the headers to drop.", KLAMM_KEY_REQUIRED},
};

static bool drop_headers_configure(struct drop_headers *drop, const klamm_config *config) {
    return names_require(&drop->headers, &drop->base, config, "headers");
}

static klamm_error *drop_headers_apply(struct drop_headers *drop, struct job *job) {
    klamm_record *record = job->record;
    klamm_header *kept = klamm_allocate(job->arena, record->header_count, sizeof(*kept));
    size_t count = 0;
    for (size_t i = 0; i < record->header_count; i++) {
        if (!names_hold(&drop->headers, private_bytes(record->headers[i].key)))
            kept[count++] = record->headers[i];
    }
    record->headers = kept;
    record->header_count = count;
    return NULL;
}

DEFINE_TRANSFORM(drop_headers, "DropHeaders");

struct header_from {
    struct transform base;
    struct names fields, headers;
    bool is_move;
};

static const klamm_key header_from_keys[] = {
    {"fields", KLAMM_KEY_LIST, NULL, "The fields that become headers.", KLAMM_KEY_REQUIRED},
    {"headers", KLAMM_KEY_LIST, NULL, "The header for each of them.", KLAMM_KEY_REQUIRED},
    {"operation", KLAMM_KEY_STRING, NULL, "Whether the fields go or stay.", KLAMM_KEY_REQUIRED,
     "move,copy"},
    DEFAULTS_KEY,
};

static bool header_from_configure(struct header_from *from, const klamm_config *config) {
    from->is_move = strcmp(klamm_config_text(config, "operation"), "move") == 0;
    if (!names_require(&from->fields, &from->base, config, "fields") ||
        !names_require(&from->headers, &from->base, config, "headers"))
        return false;
    return from->headers.count == from->fields.count ||
           transform_reject(&from->base, "headers", "it has %zu names, but fields has %zu",
                            from->headers.count, from->fields.count);
}

static klamm_error *header_from_apply(struct header_from *from, struct job *job) {
    struct members members;
    struct member *selected;
    klamm_error *error;
    if ((error = members_open(&members, job)) ||
        (error = members_select(&members, &from->fields, &selected)))
        return error;
    klamm_header *headers = extend_headers(job, from->headers.count);
    for (size_t i = 0; i < from->headers.count; i++)
        headers[i] = (klamm_header){public_bytes(bytes_of_text(from->headers.items[i])),
                                    {selected[i].schema, selected[i].value}};
    if (!from->is_move && members.is_struct)
        return NULL;
    size_t count = members.count;
    members.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!from->is_move || !names_hold(&from->fields, members.items[i].name))
            members.items[members.count++] = members.items[i];
    }
    return members_close(&members, job->data);
}

DEFINE_KEY_AND_VALUE_TRANSFORMS(header_from, "HeaderFrom");
