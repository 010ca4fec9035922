/* store/etcd/member.h: a voter's own etcd process. A thread starts it, keeps its output in a file
 * of bounded size, and starts it again whenever it ends.
 *
 *     FOLDER/etcd/data/       its data
 *     FOLDER/etcd/client:0    its only client endpoint, a socket that only this user can reach
 *     FOLDER/etcd.log         its output; and etcd.log.old, the output before that
 */
#pragma once

#include "store/quorum_record.h"

#define MEMBER_FOLDER_NAME "etcd"
#define MEMBER_SOCKET_NAME "client:0" /* etcd wants a port even of a Unix socket. */

struct member;

/* All is copied. */
struct member_options {
    const char *program, *folder;
    const struct quorum_record *record;
    const char *bind_host; /* Empty for every interface. */
    int peer_port;
    /* Called on the member's thread when it has lost its place in etcd and is not run again. */
    void (*lost)(void *context);
    void *context;
    const char *keyring_folder; /* With it, it can call members that have TLS. May be null. */
};

MUST_USE struct member *member_start(const struct member_options *options, struct err *err);
/* Lets it hand over etcd's leadership, and waits for its end. Takes NULL. */
void member_stop(struct member *member);

/* Whether the folder has a member's log, in which is every vote that it gave. */
bool member_has_log(const char *folder);
