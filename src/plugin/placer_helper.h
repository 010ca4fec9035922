/* plugin/placer_helper.h: a placer plug-in, at arm's length. It runs in another process of this
 * program (plugin/placer_host.h), which is told only what has changed since it was last asked.
 *
 * Threads: one at a time, and every call blocks. Each that calls must last until the close. */
#pragma once

#include "config/properties.h"
#include "placement/placement.h"

struct placer_helper;

struct placer_question {
    const char *topic;
    const struct properties *settings;
    struct placement_spec spec; /* It has an answer; see placement_check_question(). */

    /* Without an error, the placement has been checked against the brokers. */
    struct placement placement;
    enum kafka_code error_code;
    const char *error_message;
};

/* Starts it, with those of the settings that are under replica.placer. Both are copied. Fails with
 * INVALID_CONFIG. */
MUST_USE struct placer_helper *placer_helper_open(const char *path,
                                                  const struct properties *settings,
                                                  int64_t timeout_ms, struct err *err);
/* Lets the plug-in close, for as long as the timeout. Takes NULL. */
void placer_helper_close(struct placer_helper *helper);
/* From any thread: asking fails from now on, rather than wait. */
void placer_helper_interrupt(struct placer_helper *helper);

/* The timeout is for all of the questions. After a crash, a timeout or a wrong answer they all fail
 * with UNKNOWN_SERVER_ERROR, and the next call starts another process. */
void placer_helper_ask(struct placer_helper *helper, struct usable_brokers brokers,
                       struct placer_question *questions, size_t count, struct arena *arena);
