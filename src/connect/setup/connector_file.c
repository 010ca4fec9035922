#include "connect/setup/connector_file.h"

#include "base/text.h"

static json_t *parse_properties(const char *path, struct bytes contents, struct err *err) {
    struct properties properties = {0};
    json_t *settings =
        properties_parse(&properties, path, contents, err) ? json_of_properties(&properties) : NULL;
    properties_free(&properties);
    return settings;
}

json_t *connector_file_parse(const char *path, struct bytes contents, struct err *err) {
    struct buffer decoded = {0};
    text_decode(contents, &decoded);
    const char *text = buffer_text(&decoded);
    bool is_json = text[strspn(text, " \t\r\n")] == '{' || text_ends_with(path, ".json");
    json_t *parsed = is_json ? json_read(contents, err) : parse_properties(path, contents, err);
    buffer_free(&decoded);
    if (!parsed && is_json)
        err_set(err, INVALID_CONFIG, "%s is not JSON: %s", path, err->message);
    if (!parsed || json_is_object(json_object_get(parsed, "config")))
        return parsed;
    return json_pack("{sO* so}", "name", json_object_get(parsed, "name"), "config", parsed);
}
