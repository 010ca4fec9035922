/* store/quorum_folder.h: a stopped voter's metadata folder as a whole, for restoring a backup. */
#pragma once

#include "base/err.h"

/* Whether it has a journal file or a part in an etcd, even a damaged one. */
bool quorum_folder_has_metadata(const char *folder);
/* Moves all that into a new folder, so that the voter is like one that has never run. */
MUST_USE bool quorum_folder_set_aside(const char *folder, const char *aside, struct err *err);
