/* cli/log.h: what the verbs of `klamm log` share. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "cli/command.h"

int command_log_dump(int argc, char **argv);
int command_log_verify(int argc, char **argv);

/* A partition's folder, or one file of any folder. */
struct log_target {
    const char *folder, *file_name;
};

typedef ARRAY(struct log_target) log_target_array;

/* Adds what a path stands for: a file, a partition's folder, or those in a data folder. */
MUST_USE bool log_targets_add(log_target_array *targets, const char *path, struct arena *arena,
                              struct err *err);

/* Appends bytes as text that can do nothing to a terminal, and from which they can be told. */
void log_append_escaped(struct buffer *out, struct bytes bytes);
