#include "store/quorum_record.h"

#include "base/text.h"
#include "config/properties.h"
#include "config/setting.h"
#include "os/file.h"

#include <ctype.h>

#define FORMAT_VERSION "1"

enum { MAX_TEXT_BYTES = 4096, MAX_FILE_BYTES = 4 * MAX_TEXT_BYTES };

static bool interpret(const struct properties *found, struct arena *arena,
                      struct quorum_record *record, struct err *err) {
    const char *version = properties_get(found, "format.version");
    if (version && strcmp(version, FORMAT_VERSION) != 0)
        return fail(err, UNSUPPORTED_VERSION,
                    "it has format version %.20s but this Klamm reads only " FORMAT_VERSION
                    "; run a newer Klamm",
                    version);
    const char *back_end = properties_get(found, "back.end");
    *record = (struct quorum_record){
        .back_end = text_equal(back_end, "external") ? BACK_END_EXTERNAL : BACK_END_MEMBER,
        .name = arena_text(arena, properties_get(found, "name")),
        .token = arena_text(arena, properties_get(found, "token")),
        .members = arena_text(arena, properties_get(found, "members")),
        .is_founder = text_equal(properties_get(found, "is.founder"), "true"),
        .has_run = text_equal(properties_get(found, "has.run"), "true"),
        .has_tls = text_equal(properties_get(found, "has.tls"), "true"),
        .address = arena_text(arena, properties_get(found, "address")),
        .proposed_cluster_id = arena_text(arena, properties_get(found, "proposed.cluster.id")),
    };
    bool is_whole_member =
        text_equal(back_end, "member") && quorum_record_takes(record->name) &&
        (record->token || record->members
             ? quorum_record_takes(record->token) && quorum_record_takes(record->members) &&
                   members_find_url(record->members, record->name, arena)
             : true);
    return (version && (record->back_end == BACK_END_EXTERNAL || is_whole_member)) ||
           fail(err, CORRUPT_MESSAGE,
                "it is damaged; if the other voters are well, remove the folder that holds it, and "
                "this one will rejoin them");
}

bool quorum_record_read(const char *folder, struct arena *arena, struct quorum_record *record,
                        struct err *err) {
    const char *path = arena_printf(arena, "%s/" QUORUM_RECORD_NAME, folder);
    *record = (struct quorum_record){0};
    if (!file_exists(path))
        return true;
    struct buffer contents = {0};
    struct properties found = {0};
    bool ok = file_read_all(path, MAX_FILE_BYTES, &contents, err) &&
              properties_parse(&found, path, buffer_bytes(&contents), err) &&
              (interpret(&found, arena, record, err) || err_prefix(err, "cannot use %s", path));
    properties_free(&found);
    buffer_free(&contents);
    return ok;
}

bool quorum_record_write(const char *folder, const struct quorum_record *record, struct err *err) {
    struct buffer out = {0};
    buffer_printf(&out, "format.version=" FORMAT_VERSION "\nback.end=%s\n",
                  record->back_end == BACK_END_EXTERNAL ? "external" : "member");
    if (record->back_end == BACK_END_MEMBER)
        buffer_printf(&out, "name=%s\n", record->name);
    if (record->token)
        buffer_printf(&out, "token=%s\nmembers=%s\nis.founder=%s\nhas.run=%s\n", record->token,
                      record->members, record->is_founder ? "true" : "false",
                      record->has_run ? "true" : "false");
    if (record->has_tls)
        buffer_printf(&out, "has.tls=true\n");
    if (record->address)
        buffer_printf(&out, "address=%s\n", record->address);
    if (record->proposed_cluster_id)
        buffer_printf(&out, "proposed.cluster.id=%s\n", record->proposed_cluster_id);
    char *path = text_printf("%s/" QUORUM_RECORD_NAME, folder);
    bool ok = folder_create(folder, err) && file_replace(path, buffer_bytes(&out), SYNCED, err);
    free(path);
    buffer_free(&out);
    return ok;
}

enum back_end quorum_record_holder(const struct quorum_record *record) {
    return record->back_end == BACK_END_MEMBER && !record->token ? BACK_END_FILE : record->back_end;
}

const char *back_end_describe(enum back_end back_end) {
    return back_end == BACK_END_MEMBER     ? "an etcd that the voters run"
           : back_end == BACK_END_EXTERNAL ? "the etcd of metadata.etcd.endpoints"
                                           : "a journal file";
}

bool quorum_record_takes(const char *text) {
    size_t length = 0;
    for (; text && text[length]; length++)
        if (!isalnum((unsigned char)text[length]) && !strchr("-_.:,=/[]%", text[length]))
            return false;
    return length > 0 && length <= MAX_TEXT_BYTES;
}

const char *peer_url(bool has_tls, const char *address, struct arena *arena) {
    return arena_printf(arena, "%s://%s", has_tls ? "https" : "http", address);
}

const char *peer_url_address(const char *url) {
    const char *separator = url ? strstr(url, "://") : NULL;
    return separator ? separator + strlen("://") : "";
}

bool peer_url_has_tls(const char *url) { return url && text_starts_with(url, "https://"); }

const char *members_find_url(const char *members, const char *name, struct arena *arena) {
    struct text_list items = text_list_split(members, arena);
    for (size_t i = 0; i < items.count; i++)
        if (text_starts_with(items.items[i], name) && items.items[i][strlen(name)] == '=')
            return items.items[i] + strlen(name) + 1;
    return NULL;
}
