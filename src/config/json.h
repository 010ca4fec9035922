/* config/json.h: what everyone who writes JSON with jansson needs. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* A JSON string, with U+FFFD for bytes that are not UTF-8; null for NULL. */
json_t *json_of_text(const char *text);
/* Without spaces. `flags` are jansson's. */
void json_append(struct buffer *out, const json_t *value, size_t flags);
