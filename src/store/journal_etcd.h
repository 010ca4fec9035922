/* store/journal_etcd.h: the journal of a cluster that has several voters, or that is told to use an
 * existing etcd. store/etcd/layout.h describes its keys. Failures and threads are the journal's. */
#pragma once

#include "base/arena.h"
#include "store/etcd/gateway.h"
#include "store/journal.h"

/* The gateway and the texts are borrowed. */
struct journal_etcd_options {
    struct gateway *gateway;
    const char *prefix;
    /* Compacting reaches every key in etcd, so it is only for one that nothing else uses. */
    bool may_compact;
    /* Called before reading or claiming. It yields the id of the cluster that the journal must
     * belong to, or NULL with the failure that the call is to end in. */
    const char *(*await_cluster)(void *context, struct err *err);
    void *context;
};

/* Touches nothing. */
struct journal *journal_etcd_new(const struct journal_etcd_options *options);
/* Takes NULL. */
void journal_etcd_free(struct journal *journal);

struct journal_summary {
    const char *cluster_id; /* NULL if there is no journal. */
    int64_t sequence;
};

MUST_USE bool journal_etcd_inspect(struct gateway *gateway, const char *prefix, struct arena *arena,
                                   struct journal_summary *summary, struct err *err);
/* Makes one whose snapshot has those records, unless there is one already. Either is a success:
 * inspecting tells whose it is. */
MUST_USE bool journal_etcd_create(struct gateway *gateway, const char *prefix,
                                  struct journal_summary summary, struct bytes records,
                                  struct err *err);
