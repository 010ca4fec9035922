/* Reads the syntax of java.util.Properties: a key ends at '=', ':' or space; '#' and '!' start a
 * comment line; a backslash escapes a character or, at the end of a line, joins the next one. */
#include "config/properties.h"

#include "base/buffer.h"
#include "base/text.h"
#include "base/utf8.h"

#include <ctype.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SPACES " \t\f"

enum { REPLACEMENT_CHARACTER = 0xfffd };

static void append_character(struct buffer *out, uint32_t code) {
    static const uint8_t lead_bits[] = {0x00, 0xc0, 0xe0, 0xf0};
    if (code >= 0xd800 && code <= 0xdfff)
        code = REPLACEMENT_CHARACTER;
    int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *buffer_extend(out, 1) = (uint8_t)(lead_bits[extra] | code >> (6 * extra));
    while (extra-- > 0)
        *buffer_extend(out, 1) = (uint8_t)(0x80 | (code >> (6 * extra) & 0x3f));
}

/* Turns `*first` into the character that it makes with `second`, if they are a UTF-16 pair. */
static bool join_surrogates(uint32_t *first, uint32_t second) {
    if ((*first & 0xfc00) != 0xd800 || (second & 0xfc00) != 0xdc00)
        return false;
    *first = 0x10000 + ((*first & 0x3ff) << 10 | (second & 0x3ff));
    return true;
}

static uint32_t utf16_unit(struct bytes contents, size_t position) {
    const uint8_t *unit = contents.data + position;
    bool is_big_endian = contents.data[0] == 0xfe;
    return (uint32_t)(unit[!is_big_endian] << 8 | unit[is_big_endian]);
}

static bool is_utf16(struct bytes contents) {
    return contents.size >= 2 && contents.size % 2 == 0 &&
           (memcmp(contents.data, "\xff\xfe", 2) == 0 || memcmp(contents.data, "\xfe\xff", 2) == 0);
}

static void convert_to_utf8(struct bytes contents, struct buffer *out) {
    if (is_utf16(contents)) {
        for (size_t i = 0; i < contents.size; i += 2) {
            uint32_t code = utf16_unit(contents, i);
            if (i + 2 < contents.size && join_surrogates(&code, utf16_unit(contents, i + 2)))
                i += 2;
            append_character(out, code);
        }
        return;
    }
    for (size_t i = 0, length; i < contents.size; i += MAX(length, 1)) {
        length = utf8_character_size((struct bytes){contents.data + i, contents.size - i});
        if (length > 0)
            buffer_append(out, contents.data + i, length);
        else
            append_character(out, contents.data[i]);
    }
}

void text_decode(struct bytes contents, struct buffer *out) {
    convert_to_utf8(contents, out);
    if (text_starts_with(buffer_text(out), BYTE_ORDER_MARK))
        buffer_drop_front(out, strlen(BYTE_ORDER_MARK));
}

struct parser {
    const char *next;
    int line_number; /* Of `next`. */
    struct buffer line, key, value;
};

static bool is_space(char c) { return c == ' ' || c == '\t' || c == '\f'; }

/* Returns the length of the next line, which starts at `*start` once its indentation is skipped. */
static size_t take_line(struct parser *parser, const char **start) {
    *start = parser->next + strspn(parser->next, SPACES);
    size_t length = strcspn(*start, "\r\n");
    const char *end = *start + length;
    parser->next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
    parser->line_number++;
    return length;
}

/* Cuts a backslash that joins the next line off `*length`. Java reads a backslash and a stray space
 * as an escaped space; before an indented line, what was meant is plain. */
static bool cut_continuation(const char *line, size_t *length, const char *next_line) {
    size_t end = *length, backslashes = 0;
    size_t indentation = strspn(next_line, SPACES);
    if (indentation > 0 && !strchr("\r\n", next_line[indentation])) {
        while (end > 0 && is_space(line[end - 1]))
            end--;
    }
    while (backslashes < end && line[end - 1 - backslashes] == '\\')
        backslashes++;
    if (backslashes % 2 == 1)
        *length = end - 1;
    return backslashes % 2 == 1;
}

/* The next line with those that continue it, or "" for a comment. */
static const char *take_logical_line(struct parser *parser) {
    if (text_starts_with(parser->next, BYTE_ORDER_MARK)) /* Also where files were concatenated. */
        parser->next += strlen(BYTE_ORDER_MARK);
    parser->line.size = 0;
    for (bool continues = true; continues;) {
        const char *start;
        size_t length = take_line(parser, &start);
        if (parser->line.size == 0 && (*start == '#' || *start == '!'))
            break;
        continues = cut_continuation(start, &length, parser->next);
        buffer_append(&parser->line, start, length);
    }
    return buffer_text(&parser->line);
}

static bool read_unicode_escape(const char *text, uint32_t *code) {
    if (!text_starts_with(text, "\\u"))
        return false;
    char digits[5] = "";
    for (int i = 0; i < 4; i++) {
        if (!isxdigit((unsigned char)text[2 + i]))
            return false;
        digits[i] = text[2 + i];
    }
    *code = (uint32_t)strtoul(digits, NULL, 16);
    return true;
}

/* Reads up to the first unescaped character of `stops`, and drops unescaped space before it. */
static bool unescape(const char **text, const char *stops, struct buffer *out, struct err *err) {
    static const char letters[] = "tnrf", controls[] = "\t\n\r\f";
    const char *next = *text;
    size_t kept = out->size = 0;
    while (!strchr(stops, *next)) {
        bool is_padding = is_space(*next);
        uint32_t code, second;
        if (next[0] != '\\' || next[1] == '\0') {
            buffer_append(out, next++, 1);
        } else if (next[1] != 'u') {
            const char *letter = strchr(letters, next[1]);
            buffer_append(out, letter ? &controls[letter - letters] : &next[1], 1);
            next += 2;
        } else if (read_unicode_escape(next, &code) && code != 0) {
            next += 6;
            if (read_unicode_escape(next, &second) && join_surrogates(&code, second))
                next += 6;
            append_character(out, code);
        } else {
            return fail(
                err, INVALID_CONFIG,
                "\\u needs four hexadecimal digits, not all zero; write a backslash as \\\\");
        }
        if (!is_padding)
            kept = out->size;
    }
    out->size = kept;
    *text = next;
    return true;
}

static bool parse_entry(struct parser *parser, const char *line, const char *origin,
                        struct properties *properties, struct err *err) {
    if (!unescape(&line, "=:" SPACES, &parser->key, err))
        return false;
    line += strspn(line, SPACES);
    if (*line == '=' || *line == ':')
        line += 1 + strspn(line + 1, SPACES);
    if (!unescape(&line, "", &parser->value, err))
        return false;
    if (parser->key.size > PROPERTIES_MAX_KEY_BYTES)
        return fail(err, INVALID_CONFIG, "the key is %zu bytes long; the limit is %d",
                    parser->key.size, PROPERTIES_MAX_KEY_BYTES);
    properties_put(properties, (struct property){.key = buffer_text(&parser->key),
                                                 .value = buffer_text(&parser->value),
                                                 .origin = origin});
    if (properties->entries.count > PROPERTIES_MAX_KEYS)
        return fail(err, INVALID_CONFIG, "there are more than %d keys", PROPERTIES_MAX_KEYS);
    return true;
}

bool properties_parse(struct properties *properties, const char *file_name, struct bytes contents,
                      struct err *err) {
    if (contents.size > PROPERTIES_MAX_FILE_BYTES)
        return fail(err, INVALID_CONFIG, "%s is longer than the limit of %d bytes", file_name,
                    PROPERTIES_MAX_FILE_BYTES);
    struct buffer text = {0};
    convert_to_utf8(contents, &text);
    struct parser parser = {.next = buffer_text(&text), .line_number = 1};
    bool ok = strlen(parser.next) == text.size ||
              fail(err, INVALID_CONFIG, "%s holds a zero byte, so it is not text; save it as UTF-8",
                   file_name);
    while (ok && *parser.next) {
        int line_number = parser.line_number;
        const char *line = take_logical_line(&parser);
        if (*line == '\0')
            continue;
        char *origin = text_printf("%s:%d", file_name, line_number);
        ok = parse_entry(&parser, line, origin, properties, err) || err_prefix(err, "%s", origin);
        free(origin);
    }
    buffer_free(&parser.line);
    buffer_free(&parser.key);
    buffer_free(&parser.value);
    buffer_free(&text);
    return ok;
}
