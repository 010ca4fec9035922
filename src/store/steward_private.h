/* store/steward_private.h: shared by steward.c, which is what other threads call, steward_open.c,
 * which makes the checks at start-up, steward_run.c, which is the thread, and steward_tls.c. */
#pragma once

#include "base/buffer.h"
#include "base/uuid.h"
#include "os/thread.h"
#include "store/census.h"
#include "store/etcd/gateway.h"
#include "store/etcd/keyring.h"
#include "store/etcd/member.h"
#include "store/steward.h"

/* Another voter's request for a place in etcd. */
struct application {
    char *name; /* NULL for a free slot. */
    int64_t asked_ms;
    char *members, *refusal; /* The outcome, once there is one. */
};

struct steward {
    const struct quorum_options *options;
    enum back_end back_end;
    const char *program, *prefix, *bind_host, *own_host;
    struct uuid_text run_name; /* For a voter that has no member. */
    int peer_port;
    bool wants_tls; /* On the peer port. */
    int folder_fd;
    char socket_path[64];
    struct gateway *journal_gateway; /* For the journal's caller. */
    struct journal *journal;
    pthread_t thread;
    bool has_thread;

    /* The thread's, once it runs. */
    struct gateway *gateway;
    struct census_taker *census_taker;
    struct member *member;
    bool is_member_stale; /* It was started with other keys, or another URL, than it should have. */
    int sponsor;
    int64_t rejoin_ms, rejoin_pause_ms; /* When it last could, or next may, apply again. */
    struct buffer file_records;

    /* Under the mutex. The thread alone changes the first five, so it reads them freely. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct keyring *keyring;     /* Null if it has never wanted TLS. */
    struct quorum_record record; /* As on disk. */
    char *cluster_id;            /* Never changes once it is set. */
    int64_t file_sequence, backup_sequence;
    bool is_open; /* The journal is there, and is this cluster's. */
    bool is_stopping, has_lost_place, has_work;
    struct err failure;
    char *rumoured_cluster_id;
    struct application applications[MAX_VOTERS];
};

/* These two want the mutex held. */
void steward_describe(const struct steward *steward, struct arena *arena,
                      struct voter_status_response *out);
/* Waits for `changed`; false once that time has come. */
bool steward_wait(struct steward *steward, int64_t until_ms);

/* Writes the record, and only then lets other voters see it. */
MUST_USE bool steward_record(struct steward *steward, struct quorum_record record, struct err *err);
/* Gives up the member's data and name, as if the disk were new. No member may be running. */
MUST_USE bool steward_start_over(struct steward *steward, struct err *err);
/* A journal_etcd_options.await_cluster. */
const char *steward_await_cluster(void *context, struct err *err);
void *steward_run(void *argument);
void application_clear(struct application *application);

MUST_USE bool steward_open_keyring(struct steward *steward, struct err *err);
void steward_learn_keys(struct steward *steward, const struct census *census);
MUST_USE bool steward_write_certificates(const struct steward *steward, struct arena *arena,
                                         struct err *err);
/* To https or back, if the settings ask for that. The member is then stale. */
MUST_USE bool steward_move_member(struct steward *steward, const struct census *census,
                                  struct arena *arena, struct err *err);
