/* console/turnstile.h: bounds how many requests ask the cluster at once, and so the memory that
 * they take from the broker. Each gets a client of its own, so a changed password or ACL counts
 * from the next page on. Threads: any. */
#pragma once

#include "base/list.h"
#include "config/properties.h"

#include <klamm/admin.h>
#include <pthread.h>

struct turnstile {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct list turns;
    int room;
    bool is_shut;
};

struct turn {
    struct link link;
    klamm_admin *admin;
};

void turnstile_init(struct turnstile *turnstile, int room);
void turnstile_destroy(struct turnstile *turnstile);
/* Fails the calls of those who are inside, and lets in no more. */
void turnstile_shut(struct turnstile *turnstile);

MUST_USE bool turnstile_enter(struct turnstile *turnstile, struct turn *turn,
                              const struct properties *client, int64_t deadline_ms,
                              struct err *err);
void turnstile_leave(struct turnstile *turnstile, struct turn *turn);
