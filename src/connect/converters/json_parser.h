/* connect/converters/json_parser.h: JSON text as a flat run of nodes, in the order of the text.
 *
 * jansson cannot serve here: it rounds decimals to doubles, refuses integers beyond 64 bits and
 * allocates every node. As in Kafka, numbers may have leading zeros, and a byte order mark is
 * passed over. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "connect/data/check.h"

enum json_kind {
    JSON_KIND_NULL,
    JSON_KIND_BOOLEAN,
    JSON_KIND_INTEGER,
    JSON_KIND_FRACTION, /* A number with a point or an exponent. */
    JSON_KIND_STRING,
    JSON_KIND_ARRAY,
    JSON_KIND_OBJECT,
};

/* An array is followed by its items, and an object by a name and a value for each member. */
struct json_node {
    enum json_kind kind;
    uint32_t count;    /* Of items or members. */
    uint32_t span;     /* The nodes in it, with itself. */
    struct bytes text; /* As it was written; but of a string, what it stands for. */
};

/* A zeroed one is ready. It keeps its memory from one text to the next. */
struct json_parser {
    ARRAY(struct json_node) nodes;
    struct buffer unescaped;
    struct arena *arena;
    const uint8_t *start, *at, *end;
};

/* Parses the first value; blank text counts as null. The nodes last until the next call, and their
 * texts are in the input or the arena. */
MUST_USE klamm_error *json_parser_run(struct json_parser *parser, struct bytes text,
                                      struct arena *arena, const struct json_node **root);
/* What follows that value. */
struct bytes json_parser_rest(const struct json_parser *parser);
void json_parser_free(struct json_parser *parser);

static inline const struct json_node *json_node_next(const struct json_node *node) {
    return node + node->span;
}

static inline bool json_node_is(const struct json_node *node, enum json_kind kind) {
    return node && node->kind == kind;
}

/* The last member of that name; NULL if there is none or the node is not an object. */
const struct json_node *json_node_member(const struct json_node *object, struct bytes name);
/* As "an array". */
const char *json_node_description(const struct json_node *node);
