/* klamm log */
#include "cli/log.h"

#include "base/text.h"
#include "base/utf8.h"
#include "log/identity.h"

/* TOPIC-N, which leaves out the folders that a node has set aside. */
static bool names_a_partition(const char *name) {
    const char *dash = strrchr(name, '-');
    return dash && dash > name && dash[1] && !dash[1 + strspn(dash + 1, "0123456789")];
}

static bool holds_a_log(struct folder_listing listing) {
    int64_t offset;
    for (size_t i = 0; i < listing.count; i++)
        if (text_equal(listing.names[i], TOPIC_ID_FILE) ||
            text_equal(file_name_parse(listing.names[i], &offset), LOG_SUFFIX))
            return true;
    return false;
}

static bool add_folder(log_target_array *targets, const char *path, struct arena *arena,
                       struct err *err) {
    struct folder_listing listing;
    if (!folder_list(path, arena, &listing, err))
        return false;
    if (holds_a_log(listing)) {
        ARRAY_PUSH(targets, (struct log_target){path});
        return true;
    }
    bool is_data_folder = false;
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.names[i], *inner = arena_printf(arena, "%s/%s", path, name);
        bool is_partition = names_a_partition(name) && !file_is_regular(inner);
        if (is_partition)
            ARRAY_PUSH(targets, (struct log_target){inner});
        is_data_folder |= is_partition || text_equal(name, "klamm.properties");
    }
    return is_data_folder ||
           fail(err, INVALID_REQUEST,
                "%s has neither segments nor partitions; expected a folder of log.dirs, or a "
                "TOPIC-N folder in one",
                path);
}

bool log_targets_add(log_target_array *targets, const char *path, struct arena *arena,
                     struct err *err) {
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot open %s", path);
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    if (S_ISDIR(status.st_mode))
        return add_folder(targets, arena_text_n(arena, path, length), arena, err);
    const char *name = basename(path);
    if (text_ends_with(name, SNAPSHOT_SUFFIX) || text_ends_with(name, "checkpoint") ||
        text_ends_with(name, ".properties") || text_equal(name, TOPIC_ID_FILE) ||
        text_equal(name, START_OFFSET_FILE))
        return fail(err, INVALID_REQUEST, "%s is neither a segment nor an index; name its folder",
                    path);
    const char *folder = name > path ? arena_text_n(arena, path, (size_t)(name - path - 1)) : ".";
    ARRAY_PUSH(targets, (struct log_target){*folder ? folder : "/.", name});
    return true;
}

/* The C1 controls, and what is invisible, ends a line or turns the direction of writing. */
static bool is_hidden(const uint8_t *character, size_t size) {
    uint32_t code = character[0] & (0x7fu >> size);
    for (size_t i = 1; i < size; i++)
        code = code << 6 | (character[i] & 0x3f);
    return code < 0xa0 || code == 0xad || code == 0x61c || (code >= 0x200b && code <= 0x200f) ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2060 && code <= 0x206f) ||
           code == 0xfeff || (code >= 0xe0000 && code <= 0xe007f);
}

void log_append_escaped(struct buffer *out, struct bytes bytes) {
    static const char specials[] = "\"\\\n\r\t", letters[] = "\"\\nrt", hex[] = "0123456789abcdef";
    for (size_t i = 0, size; i < bytes.size; i += MAX(size, 1)) {
        uint8_t byte = bytes.data[i];
        const char *special = byte ? strchr(specials, byte) : NULL;
        size = utf8_character_size((struct bytes){bytes.data + i, bytes.size - i});
        if (size == 1 ? byte < ' ' || byte == 0x7f : size > 1 && is_hidden(bytes.data + i, size))
            size = 0;
        if (special)
            buffer_append(out, (char[]){'\\', letters[special - specials]}, 2);
        else if (size == 0)
            buffer_append(out, (char[]){'\\', 'x', hex[byte >> 4], hex[byte & 15]}, 4);
        else
            buffer_append(out, bytes.data + i, size);
    }
}

int command_log(int argc, char **argv) {
    static const struct command verbs[] = {
        {"dump", command_log_dump, "Print the batches and records of segments, or an index."},
        {"verify", command_log_verify, "Check segments and their indexes."},
        {0},
    };
    return command_dispatch("klamm log",
                            "Reads the files of partitions, Klamm's or Kafka's. It changes and "
                            "locks\nnothing, so their node may be running.",
                            verbs, argc, argv);
}
