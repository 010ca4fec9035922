#include "tier/store/s3/profile.h"

#include "base/text.h"
#include "config/setting.h"
#include "os/file.h"

#include <ctype.h>

enum { MAX_FILE_BYTES = 4 * 1024 * 1024, MAX_SETTINGS = 1000 };

const char *aws_variable(const char *name, struct arena *arena) {
    const char *value = getenv(name);
    value = value ? text_trimmed(value, strlen(value), arena) : "";
    return value[0] ? value : NULL;
}

static const char *path_of(const char *variable, const char *usual, struct arena *arena) {
    const char *path = aws_variable(variable, arena), *home = aws_variable("HOME", arena);
    path = path ? path : usual;
    if (!text_starts_with(path, "~/"))
        return path;
    return home ? arena_printf(arena, "%s%s", home, path + 1) : NULL;
}

struct profile_files profile_files_find(struct arena *arena) {
    const char *name = aws_variable("AWS_PROFILE", arena);
    return (struct profile_files){
        name ? name : "default", name != NULL, path_of("AWS_CONFIG_FILE", "~/.aws/config", arena),
        path_of("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", arena)};
}

/* The config file has "[profile NAME]", or "[default]"; the other has "[NAME]". */
static bool heads_profile(const char *line, const char *name, bool is_config_file,
                          struct arena *arena) {
    const char *title = text_trimmed(line + 1, strcspn(line + 1, "]"), arena);
    size_t word = strlen("profile");
    if (is_config_file && text_starts_with(title, "profile") && isblank((uint8_t)title[word]))
        return text_equal(title + word + strspn(title + word, " \t"), name);
    return text_equal(title, name) && (!is_config_file || text_equal(name, "default"));
}

/* Returns whether it had a value. */
static bool add_setting(const char *line, struct properties *settings, struct arena *arena) {
    size_t equals = strcspn(line, "="), end = equals;
    if (!line[equals])
        return true;
    while (line[end] &&
           !(isblank((uint8_t)line[end]) && line[end + 1] && strchr("#;", line[end + 1]) != NULL))
        end++;
    char *key = text_trimmed(line, equals, arena);
    const char *value = text_trimmed(line + equals + 1, end - equals - 1, arena);
    for (char *next = key; *next; next++)
        *next = (char)tolower((uint8_t)*next);
    if (value[0] && settings->entries.count < MAX_SETTINGS)
        properties_set(settings, key, value);
    return value[0];
}

bool profile_parse(struct bytes contents, const char *name, bool is_config_file,
                   struct properties *settings) {
    struct buffer text = {0};
    struct arena arena = {0};
    text_decode(contents, &text);
    bool is_found = false, is_inside = false;
    /* What is indented below a key with no value, such as "s3 =", belongs to that key. */
    size_t group_indent = SIZE_MAX;
    for (char *rest = buffer_text(&text), *line; (line = strsep(&rest, "\r\n"));) {
        size_t indent = strspn(line, " \t");
        line += indent;
        if (line[0] == '[') {
            is_inside = heads_profile(line, name, is_config_file, &arena);
            is_found |= is_inside;
            group_indent = SIZE_MAX;
        } else if (is_inside && line[0] && !strchr("#;", line[0]) && indent <= group_indent) {
            group_indent = add_setting(line, settings, &arena) ? SIZE_MAX : indent;
        }
    }
    arena_free(&arena);
    buffer_free(&text);
    return is_found;
}

bool profile_read(const struct profile_files *files, struct properties *settings, struct err *err) {
    const char *const paths[] = {files->config_path, files->credentials_path};
    bool ok = true, is_found = false;
    for (size_t i = 0; ok && i < COUNT_OF(paths); i++) {
        struct buffer contents = {0};
        if (paths[i] && file_is_regular(paths[i]))
            ok = file_read_all(paths[i], MAX_FILE_BYTES, &contents, err);
        is_found |= ok && profile_parse(buffer_bytes(&contents), files->name, i == 0, settings);
        buffer_free(&contents);
    }
    if (!ok)
        err->code = INVALID_CONFIG;
    return ok && (is_found || !files->is_named ||
                  fail(err, INVALID_CONFIG,
                       "AWS_PROFILE is '%.100s', but neither AWS's config file nor its credentials "
                       "file has that profile",
                       files->name));
}
