/* tier/store/s3/xml.h: a reply's XML as a tree of elements. Attributes are dropped. */
#pragma once

#include "base/arena.h"

struct xml {
    const char *name;
    const char *text; /* Empty if it has children. */
    struct xml *children, *next;
};

/* NULL unless it is well formed, has no DOCTYPE and is within limits that no real reply nears. */
const struct xml *xml_parse(struct bytes document, struct arena *arena);
/* These take NULL. The last two give the first child of that name, or NULL, and its text, or "". */
bool xml_is(const struct xml *element, const char *name);
const struct xml *xml_child(const struct xml *parent, const char *name);
NEVER_NULL const char *xml_text(const struct xml *parent, const char *name);

NEVER_NULL char *xml_escape(const char *text, struct arena *arena);
