/* store/quorum_record.h: what a voter's disk says about its part in etcd. The file is
 * FOLDER/quorum.properties; a voter that has only ever used a journal file has none.
 *
 *     format.version=1
 *     back.end=member           or `external`, and then at most one line follows:
 *     proposed.cluster.id=...   with which it has tried to found a cluster in that etcd
 *     name=klamm-1-...          its member's, made anew for each empty disk
 *     token=...                 these four once it has a place in an etcd
 *     address=HOST:PORT         its member's, as its own settings spelt it then
 *     members=NAME=URL,...      as they were when it got that place
 *     is.founder=true
 *     has.run=true              once its member has written a log, and so may have voted
 *     has.tls=true              while its member listens by https, whatever `members` says
 */
#pragma once

#include "base/arena.h"
#include "base/err.h"

#define QUORUM_RECORD_NAME "quorum.properties"

enum back_end { BACK_END_FILE, BACK_END_MEMBER, BACK_END_EXTERNAL };

struct quorum_record {
    enum back_end back_end;
    const char *name, *token, *members;
    bool is_founder, has_run, has_tls;
    const char *address, *proposed_cluster_id;
};

/* With no file it gives a zeroed record. */
MUST_USE bool quorum_record_read(const char *folder, struct arena *arena,
                                 struct quorum_record *record, struct err *err);
MUST_USE bool quorum_record_write(const char *folder, const struct quorum_record *record,
                                  struct err *err);

/* Where the metadata is by this record. A member with no place in an etcd has bound it to none. */
enum back_end quorum_record_holder(const struct quorum_record *record);
/* For messages: "a journal file". */
const char *back_end_describe(enum back_end back_end);

/* Whether a name, token or list of members from another node may be stored and given to etcd. */
bool quorum_record_takes(const char *text);
/* A member's URL from its HOST:PORT, and the other way round. */
const char *peer_url(bool has_tls, const char *address, struct arena *arena);
const char *peer_url_address(const char *url);
bool peer_url_has_tls(const char *url);
/* The URL that a list of members has for that name, or NULL. */
const char *members_find_url(const char *members, const char *name, struct arena *arena);
