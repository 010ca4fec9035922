#include "server/replication/replication.h"

struct replication {
    struct broker *broker;
};

struct replication *replication_new(struct broker *broker) {
    struct replication *replication = NEW(struct replication);
    replication->broker = broker;
    return replication;
}

void replication_free(struct replication *replication) { free(replication); }

void replication_view_changed(struct replication *replication, struct shard *shard,
                              const struct view *before) {
    (void)replication, (void)shard, (void)before;
}

void replication_stop(struct replication *replication, struct shard *shard) {
    (void)replication, (void)shard;
}
