#include "connect/converters/json_parser.h"

#include "base/utf8.h"
#include "connect/converters/json_plain.h"
#include "connect/data/number.h"
#include "connect/data/unicode.h"

/* A struct takes two levels in a schema, as a map with other keys than strings does in a value. */
enum { MAX_NESTING = 2 * KLAMM_MAX_DEPTH + 4, MAX_NODES = 8 * 1024 * 1024 };

static int peek(const struct json_parser *parser) {
    return parser->at < parser->end ? *parser->at : -1;
}

static bool take(struct json_parser *parser, int character) {
    return peek(parser) == character && (parser->at++, true);
}

static bool take_word(struct json_parser *parser, const char *word) {
    size_t size = strlen(word);
    if ((size_t)(parser->end - parser->at) < size || memcmp(parser->at, word, size) != 0)
        return false;
    parser->at += size;
    return true;
}

static bool is_space(int character) {
    return character <= ' ' &&
           (character == ' ' || character == '\n' || character == '\r' || character == '\t');
}

static void skip_space(struct json_parser *parser) {
    while (is_space(peek(parser)))
        parser->at++;
}

static klamm_error *expected(const struct json_parser *parser, const char *what) {
    int found = peek(parser);
    size_t offset = (size_t)(parser->at - parser->start);
    if (found < 0)
        return klamm_fail("not JSON: the text ends where %s was expected", what);
    if (found <= ' ' || found > '~')
        return klamm_fail("not JSON: found 0x%02x at byte %zu; expected %s", found, offset, what);
    return klamm_fail("not JSON: found '%c' at byte %zu; expected %s", found, offset, what);
}

static bool take_hex(struct json_parser *parser, uint32_t *unit) {
    *unit = 0;
    for (int i = 0; i < 4; i++, parser->at++) {
        int digit = peek(parser), lower = digit | 0x20;
        if (!is_digit(digit) && (lower < 'a' || lower > 'f'))
            return false;
        *unit = *unit << 4 | (uint32_t)(is_digit(digit) ? digit - '0' : lower - 'a' + 10);
    }
    return true;
}

/* UTF-8 cannot hold half of a pair. */
static uint32_t join_surrogates(struct json_parser *parser, uint32_t high) {
    const uint8_t *start = parser->at;
    uint32_t low;
    if (high < 0xdc00 && take_word(parser, "\\u") && take_hex(parser, &low) && low >> 10 == 0x37)
        return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
    parser->at = start;
    return REPLACEMENT_CHARACTER;
}

static klamm_error *parse_escape(struct json_parser *parser) {
    static const char names[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    uint32_t character;
    if (take(parser, 'u')) {
        if (!take_hex(parser, &character))
            return expected(parser, "a hexadecimal digit");
        if (character >= 0xd800 && character <= 0xdfff)
            character = join_surrogates(parser, character);
    } else {
        const char *name = memchr(names, peek(parser), sizeof(names) - 1);
        if (!name)
            return expected(parser, "one of \"\\/bfnrtu after a backslash");
        character = (uint32_t)meanings[name - names];
        parser->at++;
    }
    unicode_write(character, &parser->unescaped);
    return NULL;
}

/* Stops at a quote, a backslash or a fault. */
static void skip_characters(struct json_parser *parser) {
    for (size_t size = 1; size > 0; parser->at += size) {
        parser->at = json_skip_plain(parser->at, parser->end);
        size = peek(parser) >= 0x80 ? utf8_character_size(json_parser_rest(parser)) : 0;
    }
}

static klamm_error *parse_string(struct json_parser *parser, struct bytes *text) {
    parser->unescaped.size = 0;
    for (;;) {
        const uint8_t *start = parser->at;
        skip_characters(parser);
        *text = (struct bytes){start, (size_t)(parser->at - start)};
        if (parser->unescaped.size == 0 && take(parser, '"'))
            return NULL;
        buffer_append(&parser->unescaped, text->data, text->size);
        if (take(parser, '"')) {
            *text = arena_bytes(parser->arena, buffer_bytes(&parser->unescaped));
            return NULL;
        }
        if (!take(parser, '\\'))
            return expected(parser, peek(parser) >= 0x80 ? "UTF-8" : "a closing quote");
        klamm_error *error = parse_escape(parser);
        if (error)
            return error;
    }
}

static bool take_digits(struct json_parser *parser) {
    const uint8_t *start = parser->at;
    while (is_digit(peek(parser)))
        parser->at++;
    return parser->at > start;
}

static klamm_error *parse_number(struct json_parser *parser, enum json_kind *kind) {
    bool is_negative = take(parser, '-');
    if (!take_digits(parser))
        return expected(parser, is_negative ? "a digit" : "a value");
    const uint8_t *end_of_whole = parser->at;
    if (take(parser, '.') && !take_digits(parser))
        return expected(parser, "a digit");
    if (take(parser, 'e') || take(parser, 'E')) {
        (void)(take(parser, '+') || take(parser, '-'));
        if (!take_digits(parser))
            return expected(parser, "a digit");
    }
    *kind = parser->at == end_of_whole ? JSON_KIND_INTEGER : JSON_KIND_FRACTION;
    return NULL;
}

static klamm_error *parse_value(struct json_parser *parser, int depth);

static klamm_error *parse_name(struct json_parser *parser, int depth) {
    skip_space(parser);
    if (peek(parser) != '"')
        return expected(parser, "a name in quotes");
    klamm_error *error = parse_value(parser, depth);
    skip_space(parser);
    return error || take(parser, ':') ? error : expected(parser, "':'");
}

static klamm_error *parse_list(struct json_parser *parser, struct json_node *list, int depth) {
    bool is_object = list->kind == JSON_KIND_OBJECT;
    int closer = is_object ? '}' : ']';
    if (depth > MAX_NESTING)
        return klamm_fail("JSON nests more than %d deep", MAX_NESTING);
    skip_space(parser);
    if (take(parser, closer))
        return NULL;
    do {
        klamm_error *error = is_object ? parse_name(parser, depth) : NULL;
        if (error || (error = parse_value(parser, depth)))
            return error;
        list->count++;
        skip_space(parser);
    } while (take(parser, ','));
    return take(parser, closer) ? NULL : expected(parser, is_object ? "',' or '}'" : "',' or ']'");
}

static klamm_error *parse_value(struct json_parser *parser, int depth) {
    size_t index = parser->nodes.count;
    if (UNLIKELY(index == MAX_NODES))
        return klamm_fail("JSON has more than %d names and values", MAX_NODES);
    if (UNLIKELY(index == parser->nodes.capacity))
        parser->nodes.items = array_make_room(parser->nodes.items, index, &parser->nodes.capacity,
                                              sizeof(struct json_node));
    parser->nodes.count++;
    skip_space(parser);
    struct json_node node = {JSON_KIND_NULL, .text.data = parser->at};
    klamm_error *error = NULL;
    if (take(parser, '"')) {
        node.kind = JSON_KIND_STRING;
        error = parse_string(parser, &node.text);
    } else if (take(parser, '{') || take(parser, '[')) {
        node.kind = *node.text.data == '{' ? JSON_KIND_OBJECT : JSON_KIND_ARRAY;
        error = parse_list(parser, &node, depth + 1);
    } else if (take_word(parser, "true") || take_word(parser, "false")) {
        node.kind = JSON_KIND_BOOLEAN;
    } else if (!take_word(parser, "null")) {
        error = parse_number(parser, &node.kind);
    }
    if (node.kind != JSON_KIND_STRING)
        node.text.size = (size_t)(parser->at - node.text.data);
    node.span = (uint32_t)(parser->nodes.count - index);
    parser->nodes.items[index] = node;
    return error;
}

klamm_error *json_parser_run(struct json_parser *parser, struct bytes text, struct arena *arena,
                             const struct json_node **root) {
    static const struct json_node null = {JSON_KIND_NULL, .span = 1};
    *root = &null;
    if (text.size > DATA_MAX_BYTES)
        return klamm_fail("JSON has %zu bytes; the limit is %zu", text.size, DATA_MAX_BYTES);
    parser->nodes.count = 0;
    parser->arena = arena;
    parser->start = parser->at = text.data;
    parser->end = text.data + text.size;
    take_word(parser, "\xef\xbb\xbf");
    skip_space(parser);
    if (peek(parser) < 0)
        return NULL;
    klamm_error *error = parse_value(parser, 0);
    if (error)
        return error;
    *root = parser->nodes.items;
    /* "12ab" and "nullable" are not a value with something after it. */
    int next = peek(parser);
    bool is_word = (*root)->kind < JSON_KIND_INTEGER && next >= '0' && next != '}' && next != ']';
    bool is_number = (*root)->kind == JSON_KIND_INTEGER || (*root)->kind == JSON_KIND_FRACTION;
    return is_word || (is_number && next >= 0 && !is_space(next)) ? expected(parser, "the end")
                                                                  : NULL;
}

struct bytes json_parser_rest(const struct json_parser *parser) {
    return (struct bytes){parser->at, (size_t)(parser->end - parser->at)};
}

void json_parser_free(struct json_parser *parser) {
    ARRAY_FREE(&parser->nodes);
    buffer_free(&parser->unescaped);
}

const struct json_node *json_node_member(const struct json_node *object, struct bytes name) {
    const struct json_node *found = NULL, *member = object + 1;
    for (size_t i = 0; object->kind == JSON_KIND_OBJECT && i < object->count; i++) {
        if (bytes_equal(member->text, name))
            found = member + 1;
        member = json_node_next(member + 1);
    }
    return found;
}

const char *json_node_description(const struct json_node *node) {
    static const char *const descriptions[] = {
        "null", "a boolean", "a whole number", "a fraction", "a string", "an array", "an object"};
    return descriptions[node->kind];
}
