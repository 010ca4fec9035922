/* store/etcd/member_output.h: what one run of etcd prints. It is kept in a file as far as the disk
 * allows, and read for the reason of the run's end. Threads: one. */
#pragma once

#include "base/buffer.h"

struct member_output {
    bool was_removed;     /* The other members have said that it is no longer one of them. */
    char last_words[240]; /* Its first fatal error, or nothing. */

    char *path;
    int fd;
    int64_t file_bytes;
    struct buffer line;
};

void member_output_open(struct member_output *output, const char *folder);
/* The first two members stay. */
void member_output_close(struct member_output *output);
/* Takes what the pipe has. False once that has ended. */
bool member_output_drain(struct member_output *output, int pipe_fd);
