/* store/journal_file.h: the journal of a cluster that has one voter. The lock on the data folder
 * keeps other writers out, so its epoch is not stored. */
#pragma once

#include "store/journal.h"

#define JOURNAL_FILE_NAME "journal"

bool journal_file_exists(const char *folder);
/* Makes one whose snapshot has those records and that number. */
MUST_USE bool journal_file_create(const char *folder, int64_t sequence, struct bytes records,
                                  struct err *err);
/* Renames it to journal.retired, which nothing reads, once etcd has taken its place. */
MUST_USE bool journal_file_retire(const char *folder, struct err *err);
/* Touches nothing. Loading changes nothing on disk either: an entry that a crash left unfinished is
 * passed over, and cut off by the next append; any other damage fails. */
struct journal *journal_file_new(const char *folder);
/* Takes NULL. */
void journal_file_free(struct journal *journal);
