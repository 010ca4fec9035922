/* tier/metadata/catalog_state.h: what the catalog's files share. catalog.c answers callers and
 * writes for them; follower.c is the thread that reads the topic, once topic_setup.c has found or
 * made it; saver.c is the thread that keeps the snapshot. */
#pragma once

#include "base/list.h"
#include "client/client.h"
#include "client/consumer.h"
#include "client/producer.h"
#include "os/thread.h"
#include "tier/metadata/catalog.h"
#include "tier/metadata/inventory.h"
#include "tier/metadata/settings.h"

/* A partition of the topic. */
struct shard {
    bool is_ready;
    int64_t wanted_round, finished_round; /* Of reading to its end. */
    struct list read_backs;
    struct err problem; /* What keeps it from its end, unless the code is NO_ERROR. */
};

/* A caller who waits for records. They are known by their bytes, which hold this broker's id and
 * the time: to wait for the producer's word would be to wait for every other shard too. */
struct read_back {
    struct link link;
    const struct bytes *values;
    size_t count, seen_count;
};

/* A producer that has failed is replaced, while other threads may still be using it. */
struct writer {
    struct shared shared;
    struct producer *producer;
};

struct catalog {
    const struct broker_config *config;
    struct catalog_settings *settings;
    struct catalog_options options; /* But for its text. */
    char *snapshot_path;            /* Null until it starts. */
    pthread_t follower, saver;

    pthread_mutex_t mutex; /* For the rest. */
    pthread_cond_t progress, saver_alarm;
    bool is_interrupted;
    struct inventory *inventory; /* Only the follower replaces it or moves its bookmarks. */
    struct shard *shards;
    int32_t ready_count;
    int64_t generation;    /* Rises when the topic is lost, and with it the writes under way. */
    struct err problem;    /* With the topic as a whole, unless the code is NO_ERROR. */
    int64_t unsaved_count; /* Changes that the snapshot lacks. */
    bool is_snapshot_wrong;
    /* Each may be null. The first two are the follower's; others only wake or interrupt them. */
    struct client *admin;
    struct consumer *consumer;
    struct writer *writer;
};

/* The two threads, given the catalog. They end when it is interrupted. */
void *follower_run(void *argument);
void *saver_run(void *argument);

/* The rest are called without the mutex. */

/* One attempt to find the topic, or else create it, and check its partitions. */
MUST_USE bool catalog_topic_set_up(struct client *admin, const struct catalog_settings *settings,
                                   int64_t deadline_ms, struct uuid *topic_id, struct err *err);
/* NULL if there is none that can be used. */
struct inventory *catalog_load_snapshot(const struct catalog *catalog);
/* Brings the file up to date, if it is not. */
void catalog_save_snapshot(struct catalog *catalog);
