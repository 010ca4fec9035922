#include "survey.h"

enum { RETRY_MS = 30000 };

static bool has_same_names(const struct mirror_survey *a, const struct mirror_survey *b) {
    bool is_same = a->count == b->count;
    for (size_t i = 0; is_same && i < a->count; i++)
        is_same = strcmp(a->names[i], b->names[i]) == 0;
    return is_same;
}

klamm_error *mirror_surveyor_refresh(struct mirror_surveyor *surveyor) {
    struct mirror_survey survey = {klamm_arena_new()};
    klamm_error *error = surveyor->take(surveyor->state, &survey);
    if (error) {
        klamm_arena_free(survey.arena);
        return error;
    }
    bool has_changed = !has_same_names(&survey, &surveyor->last);
    if (has_changed || !surveyor->has_started)
        klamm_log(surveyor->context, KLAMM_INFO, "%s", survey.summary);
    if (has_changed && surveyor->has_started)
        klamm_context_replan(surveyor->context);
    klamm_arena_free(surveyor->last.arena);
    surveyor->last = survey;
    surveyor->has_started = true;
    mirror_timer_restart(&surveyor->timer);
    if (survey.is_partial && surveyor->timer.interval_ms > RETRY_MS)
        surveyor->timer.due_ms = mirror_now_ms() + RETRY_MS;
    return NULL;
}

void mirror_surveyor_close(struct mirror_surveyor *surveyor) {
    klamm_arena_free(surveyor->last.arena);
}
