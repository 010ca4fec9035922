/* connect/rest/rest.h: Kafka Connect's REST API. Threads: the worker's main one. */
#pragma once

#include "connect/herder/seat.h"
#include "connect/log_level.h"

struct rest;

/* Listens, and answers that the worker is starting. */
MUST_USE struct rest *rest_open(const struct worker_config *config, struct err *err);
/* Fails as that would for a fault of the settings, and takes no port. */
MUST_USE bool rest_check(const struct worker_config *config, struct err *err);
/* The HOST:PORT to give other workers, and a URL that works from this machine. */
const char *rest_worker_id(const struct rest *rest);
const char *rest_local_url(const struct rest *rest);

/* All of it is borrowed until rest_close(). */
struct rest_subjects {
    const struct services *services;
    struct herder *herder;
    struct seat *seat; /* Null in a standalone worker. */
    struct log_level *log_level;
    const char *cluster_id;
    const atomic_bool *is_stopping; /* Once it is set, requests stop waiting. */
};

void rest_serve(struct rest *rest, struct rest_subjects subjects);
/* As POST /connectors would. Fails with TOPIC_ALREADY_EXISTS if the name is taken. */
MUST_USE bool rest_create_connector(struct rest *rest, const json_t *body, struct err *err);
/* Waits for the requests that are under way. Takes NULL. */
void rest_close(struct rest *rest);
