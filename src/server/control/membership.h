/* server/control/membership.h: this node's standing with the controller. A broker registers,
 * fenced; opens the logs that the metadata gives it; and only then asks to be unfenced. From its
 * registration on it sends heartbeats. A voter only says which levels it supports.
 * Threads: the control loop. */
#pragma once

#include "metadata/image.h"
#include "server/listeners.h"
#include "server/storage.h"

struct membership;

struct membership_observer {
    void *context;
    void (*registered)(void *context); /* The committed image has this run of the broker. */
    void (*left)(void *context);       /* The end of membership_leave(). */
    void (*failed)(void *context, const struct err *err);
};

struct membership *membership_new(struct broker *broker, const struct listeners *listeners,
                                  struct membership_observer observer);
/* Once its calls have come back. Takes NULL. */
void membership_free(struct membership *membership);

/* Once the data folders have been surveyed, and have their ids. */
void membership_join(struct membership *membership, const char *cluster_id,
                     const struct storage *storage);
/* This run's, or -1 until it has registered. */
int64_t membership_epoch(const struct membership *membership);
/* Whether the shards may serve that image: not before the registration, and not once another
 * process has taken the broker's id, which fails the node. */
bool membership_accepts(struct membership *membership, const struct image *image);
void membership_note_published(struct membership *membership, const struct image *image);

/* Has the controller move this broker's leaderships, unless none can be reached. */
void membership_leave(struct membership *membership);
void membership_stop(struct membership *membership);
