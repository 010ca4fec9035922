#include "server/folder_names.h"

#include "base/text.h"
#include "config/properties.h"
#include "metadata/topic_name.h"
#include "os/file.h"

#include <stdio.h>

struct partition_folder_name partition_folder_name(const char *topic, int32_t index) {
    struct partition_folder_name name;
    int length = snprintf(name.text, sizeof(name.text), "%s-%d", topic, index);
    ASSERT(length > 0 && (size_t)length < sizeof(name.text));
    return name;
}

static bool parse_name(const char *name, struct arena *arena, const char **topic, int32_t *index) {
    const char *dash = strrchr(name, '-');
    int32_t number;
    if (!dash || !text_to_i32(dash + 1, &number))
        return false;
    const char *prefix = arena_text_n(arena, name, (size_t)(dash - name));
    struct err err;
    if (!topic_name_check(prefix, &err) ||
        !text_equal(partition_folder_name(prefix, number).text, name))
        return false;
    if (topic && index)
        *topic = prefix, *index = number;
    return true;
}

bool partition_folder_is_at(const char *folder, const char *name, struct arena *arena,
                            const char **topic, int32_t *index) {
    return parse_name(name, arena, topic, index) &&
           !file_is_regular(arena_printf(arena, "%s/%s", folder, name));
}

/* The partition's name is cut so that the whole stays within a file name's limit. */
char *marked_folder_path(const char *folder, const char *name, const char *mark, struct rng *rng) {
    return text_printf("%s/%.200s.%s%s", folder, name, uuid_format(uuid_random(rng)).text, mark);
}

/* Only a name that the above could have made: a topic may well end in "-delete". */
bool folder_is_marked(const char *name, const char *mark) {
    struct uuid_text id = {{0}};
    size_t length = strlen(name), tail_length = 1 + (sizeof(id.text) - 1) + strlen(mark);
    if (length <= tail_length || !text_ends_with(name, mark) || name[length - tail_length] != '.')
        return false;
    memcpy(id.text, name + length - tail_length + 1, sizeof(id.text) - 1);
    return uuid_parse(id.text, &(struct uuid){{0}});
}

bool move_note_write(const char *folder, const struct move_note *note, struct err *err) {
    char *path = text_printf("%s/" MOVE_FILE, folder);
    char *text = text_printf("version=0\npartition=%s\nfrom.directory.id=%s\n",
                             note->partition.text, uuid_format(note->source_id).text);
    bool ok = file_replace(path, bytes_of_text(text), SYNCED, err);
    free(text);
    free(path);
    return ok;
}

bool move_note_read(const char *folder, struct move_note *note) {
    char *path = text_printf("%s/" MOVE_FILE, folder);
    struct buffer contents = {0};
    struct properties keys = {0};
    struct err ignored;
    bool ok = file_read_all(path, 4 * KIB, &contents, &ignored) &&
              properties_parse(&keys, path, buffer_bytes(&contents), &ignored);
    const char *name = properties_get(&keys, "partition"),
               *id = properties_get(&keys, "from.directory.id");
    ok = ok && text_equal(properties_get(&keys, "version"), "0") && name && id &&
         uuid_parse(id, &note->source_id);
    snprintf(note->partition.text, sizeof(note->partition.text), "%s", ok ? name : "");
    properties_free(&keys);
    buffer_free(&contents);
    free(path);
    return ok;
}
