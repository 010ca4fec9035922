#include "store/quorum_folder.h"

#include "os/file.h"
#include "store/etcd/member.h"
#include "store/journal_file.h"

#include <errno.h>
#include <stdio.h>

bool quorum_folder_has_metadata(const char *folder) {
    struct arena arena = {0};
    struct quorum_record record;
    bool has = journal_file_exists(folder) || member_has_log(folder) ||
               !quorum_record_read(folder, &arena, &record, &(struct err){0}) ||
               quorum_record_holder(&record) != BACK_END_FILE;
    arena_free(&arena);
    return has;
}

bool quorum_folder_set_aside(const char *folder, const char *aside, struct err *err) {
    /* The record goes last, since it is what keeps the others from being misused. */
    static const char *const names[] = {JOURNAL_FILE_NAME, MEMBER_FOLDER_NAME, QUORUM_RECORD_NAME};
    struct arena arena = {0};
    bool ok = folder_create(aside, err);
    for (size_t i = 0; ok && i < COUNT_OF(names); i++) {
        const char *path = arena_printf(&arena, "%s/%s", folder, names[i]);
        ok = rename(path, arena_printf(&arena, "%s/%s", aside, names[i])) == 0 || errno == ENOENT ||
             fail_errno(err, KAFKA_STORAGE_ERROR, "cannot move %s", path);
    }
    arena_free(&arena);
    return ok && folder_sync(aside, err) && folder_sync(folder, err);
}
