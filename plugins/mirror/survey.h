/* mirror/survey.h: a connector's look, now and then, at what there is to divide among its tasks. */
#pragma once

#include "timer.h"

struct mirror_survey {
    klamm_arena *arena; /* Holds all of it. */
    const char **names; /* In a steady order, and as a task's settings name them. */
    size_t count;
    void *details;       /* The connector's own. */
    const char *summary; /* For the log. */
    bool is_partial;     /* Something had to be left out, so the next comes sooner. */
};

struct mirror_surveyor {
    klamm_context *context;
    /* Fills in a survey that has only its arena. */
    klamm_error *(*take)(void *state, struct mirror_survey *survey);
    void *state;
    struct mirror_timer timer;
    struct mirror_survey last; /* Empty until it has started. */
    bool has_started;
};

/* Takes a survey and restarts the timer. Only a change of names leads to a new plan: one of weights
 * is not worth restarting tasks. */
klamm_error *mirror_surveyor_refresh(struct mirror_surveyor *surveyor);
void mirror_surveyor_close(struct mirror_surveyor *surveyor);
