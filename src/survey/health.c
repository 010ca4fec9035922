#include "survey/health.h"

#include "base/text.h"

void cluster_health_free(struct cluster_health *health) {
    klamm_cluster_free(health->cluster);
    klamm_topic_list_free(health->list);
    ARRAY_FREE(&health->topics);
    *health = (struct cluster_health){0};
}

/* A topic that has just been deleted is left out. */
static bool add_topics(struct cluster_health *health, struct survey *survey, struct arena *arena) {
    size_t count = klamm_topic_list_count(health->list);
    const char **names = ARENA_ARRAY(arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = klamm_topic_name(klamm_topic_list_get(health->list, i));
    struct survey brief = *survey; /* A caller may look again and again. */
    brief.arena = arena;
    const char **values = survey_topics_setting(&brief, names, count, "min.insync.replicas");
    health->lacks_minimums = !values;
    if (!values && !survey_tolerate(survey, "the topics' min.insync.replicas"))
        return false;
    for (size_t i = 0; i < count; i++) {
        const char *value = values ? values[i] : "1";
        struct topic_health topic = {klamm_topic_list_get(health->list, i)};
        if (value && text_to_i32(value, &topic.min_in_sync_replicas) &&
            topic.min_in_sync_replicas > 0)
            ARRAY_PUSH(&health->topics, topic);
        else if (value)
            return fail(survey->err, UNKNOWN_SERVER_ERROR,
                        "topic '%s' has min.insync.replicas '%s'; expected a number from 1 up",
                        names[i], value);
    }
    return true;
}

bool cluster_health_survey(struct cluster_health *health, struct survey *survey) {
    cluster_health_free(health);
    struct arena arena = {0};
    bool ok =
        survey_check(survey, klamm_admin_describe_cluster(survey->admin, survey_options(survey, 0),
                                                          &health->cluster)) &&
        survey_check(survey, klamm_admin_list_topics(survey->admin, survey_options(survey, 0),
                                                     &health->list)) &&
        add_topics(health, survey, &arena);
    arena_free(&arena);
    return ok;
}
