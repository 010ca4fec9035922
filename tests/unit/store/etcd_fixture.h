/* A real etcd of one member, for one test, and journals that reach it through a faulty relay. */
#pragma once

#include "store/journal_etcd.h"
#include "support/test.h"

#define PREFIX "/test"
#define CLUSTER_ID "the-cluster"

enum fault { NO_FAULT, LOSE_REQUESTS, LOSE_REPLIES, LOSE_ONE_REPLY };

struct etcd_fixture {
    struct test *t;
    struct gateway *gateway; /* Goes round the relay. */
    struct relay *relay;
};

/* With a journal whose snapshot is "base", at entry 0. */
struct etcd_fixture *etcd_with_journal(struct test *t);
/* As another process would have it. It lasts as long as the test. */
struct journal *new_journal(struct etcd_fixture *f);
/* The fault strikes transactions, once that many more have passed. */
void set_fault(struct etcd_fixture *f, enum fault fault, int after_count);
/* Sends etcd the last request that was lost. */
void deliver_lost_request(struct etcd_fixture *f);

/* Repeats a call for as long as a busy machine makes it time out. */
#define PATIENTLY(t, call)                                                                         \
    __extension__({                                                                                \
        bool succeeded;                                                                            \
        for (int left = 100;                                                                       \
             !(succeeded = (call)) && (t)->err->code == REQUEST_TIMED_OUT && left > 0;)            \
            left--;                                                                                \
        succeeded;                                                                                 \
    })
