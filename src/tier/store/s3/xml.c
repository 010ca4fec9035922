#include "tier/store/s3/xml.h"

#include "base/buffer.h"
#include "base/text.h"
#include "tier/store/s3/libraries.h"

#include <ctype.h>

enum { MAX_DEPTH = 16, MAX_ELEMENTS = 500 * 1000 };

struct reader {
    XML_Parser parser;
    struct arena *arena;
    struct xml *open[MAX_DEPTH];
    struct xml **tails[MAX_DEPTH + 1]; /* Where the next element of each depth goes. */
    int depth, element_count;
    struct buffer text;
    bool is_refused; /* Expat may make further calls after it has been stopped. */
};

static void refuse(struct reader *reader) {
    reader->is_refused = true;
    s3_libraries()->XML_StopParser(reader->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes) {
    (void)attributes;
    struct reader *reader = context;
    if (reader->depth == MAX_DEPTH || ++reader->element_count > MAX_ELEMENTS)
        refuse(reader);
    if (reader->is_refused)
        return;
    struct xml *element = ARENA_NEW(reader->arena, struct xml);
    *element = (struct xml){arena_text(reader->arena, name), ""};
    *reader->tails[reader->depth] = element;
    reader->tails[reader->depth] = &element->next;
    reader->open[reader->depth++] = element;
    reader->tails[reader->depth] = &element->children;
    reader->text.size = 0;
}

static void on_end(void *context, const char *name) {
    (void)name;
    struct reader *reader = context;
    if (reader->is_refused)
        return;
    struct xml *element = reader->open[--reader->depth];
    if (!element->children)
        element->text = arena_text(reader->arena, buffer_text(&reader->text));
}

static void on_text(void *context, const char *text, int length) {
    buffer_append(&((struct reader *)context)->text, text, (size_t)length);
}

static void on_doctype(void *context, const char *name, const char *system_id,
                       const char *public_id, int has_subset) {
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    refuse(context);
}

const struct xml *xml_parse(struct bytes document, struct arena *arena) {
    /* A server that is slow to complete an upload sends spaces meanwhile. */
    while (document.size > 0 && isspace(document.data[0]))
        document = (struct bytes){document.data + 1, document.size - 1};
    if (document.size == 0 || document.size > INT32_MAX)
        return NULL;
    const struct s3_libraries *expat = s3_libraries();
    struct xml *root = NULL;
    struct reader reader = {expat->XML_ParserCreate(NULL), arena, .tails = {&root}};
    ASSERT(reader.parser);
    expat->XML_SetUserData(reader.parser, &reader);
    expat->XML_SetElementHandler(reader.parser, on_start, on_end);
    expat->XML_SetCharacterDataHandler(reader.parser, on_text);
    expat->XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
    enum XML_Status status =
        expat->XML_Parse(reader.parser, (const char *)document.data, (int)document.size, XML_TRUE);
    expat->XML_ParserFree(reader.parser);
    buffer_free(&reader.text);
    return status == XML_STATUS_OK ? root : NULL;
}

bool xml_is(const struct xml *element, const char *name) {
    return element && text_equal(element->name, name);
}

const struct xml *xml_child(const struct xml *parent, const char *name) {
    const struct xml *child = parent ? parent->children : NULL;
    while (child && !xml_is(child, name))
        child = child->next;
    return child;
}

const char *xml_text(const struct xml *parent, const char *name) {
    const struct xml *child = xml_child(parent, name);
    return child ? child->text : "";
}

char *xml_escape(const char *text, struct arena *arena) {
    char *escaped = arena_zeroed(arena, strlen(text) + 1, strlen("&amp;")), *next = escaped;
    for (; *text; text++) {
        const char plain[] = {*text, '\0'};
        next = stpcpy(next, *text == '&'   ? "&amp;"
                            : *text == '<' ? "&lt;"
                            : *text == '>' ? "&gt;"
                                           : plain);
    }
    return escaped;
}
