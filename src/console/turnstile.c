#include "console/turnstile.h"

#include "admin/operation.h"
#include "console/entry.h"
#include "os/thread.h"

void turnstile_init(struct turnstile *turnstile, int room) {
    *turnstile = (struct turnstile){.room = room};
    mutex_init(&turnstile->mutex);
    condition_init(&turnstile->changed);
}

void turnstile_destroy(struct turnstile *turnstile) {
    condition_destroy(&turnstile->changed);
    mutex_destroy(&turnstile->mutex);
}

void turnstile_shut(struct turnstile *turnstile) {
    mutex_lock(&turnstile->mutex);
    turnstile->is_shut = true;
    LIST_EACH(&turnstile->turns, struct turn, turn, link)
        if (turn->admin)
            admin_interrupt(turn->admin);
    pthread_cond_broadcast(&turnstile->changed);
    mutex_unlock(&turnstile->mutex);
}

bool turnstile_enter(struct turnstile *turnstile, struct turn *turn,
                     const struct properties *client, int64_t deadline_ms, struct err *err) {
    *turn = (struct turn){0};
    mutex_lock(&turnstile->mutex);
    while (!turnstile->is_shut && turnstile->room == 0 &&
           condition_wait(&turnstile->changed, &turnstile->mutex, deadline_ms))
        continue;
    bool ok = (!turnstile->is_shut || fail(err, BROKER_NOT_AVAILABLE, "the node is stopping")) &&
              (turnstile->room > 0 ||
               fail(err, REQUEST_TIMED_OUT, "too many requests are being answered; try again"));
    if (ok) {
        turnstile->room--;
        list_append(&turnstile->turns, &turn->link);
    }
    mutex_unlock(&turnstile->mutex);
    if (!ok)
        return false;
    klamm_admin *admin = entry_open_admin(client, err); /* It may read a trust store. */
    mutex_lock(&turnstile->mutex);
    turn->admin = admin;
    if (admin && turnstile->is_shut)
        admin_interrupt(admin);
    mutex_unlock(&turnstile->mutex);
    if (!admin)
        turnstile_leave(turnstile, turn);
    return admin != NULL;
}

void turnstile_leave(struct turnstile *turnstile, struct turn *turn) {
    mutex_lock(&turnstile->mutex);
    list_remove(&turnstile->turns, &turn->link);
    turnstile->room++;
    pthread_cond_broadcast(&turnstile->changed);
    mutex_unlock(&turnstile->mutex);
    klamm_admin_close(turn->admin);
}
