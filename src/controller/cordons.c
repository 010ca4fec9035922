#include "controller/cordons.h"

static struct text_list paths_of(const struct broker_state *broker) {
    return (struct text_list){broker->directory_paths, (size_t)broker->directory_count};
}

static const char *setting_of(const struct image *image, const struct broker_state *broker) {
    const char *value = properties_get(image_find_broker_settings(image, broker->id), CORDONS_KEY);
    return value ? value : broker->cordoned_log_dirs;
}

struct uuid *broker_list_open_directories(const struct image *image,
                                          const struct broker_state *broker, struct arena *arena,
                                          int32_t *count) {
    struct text_list cordoned = text_list_split(setting_of(image, broker), arena);
    struct uuid *ids = ARENA_ARRAY(arena, struct uuid, broker->directory_count);
    *count = 0;
    for (int32_t i = 0; i < broker->directory_count; i++)
        if (!cordons_include(cordoned, broker->directory_paths[i]))
            ids[(*count)++] = broker->directories[i];
    return ids;
}

bool broker_is_cordoned(const struct image *image, const struct broker_state *broker) {
    if (!*setting_of(image, broker))
        return false;
    struct arena arena = {0};
    int32_t count;
    broker_list_open_directories(image, broker, &arena, &count);
    arena_free(&arena);
    return count == 0;
}

bool broker_check_cordons(const struct broker_state *broker, const char *value, struct err *err) {
    bool ok =
        !value || cordons_check(&(struct property){CORDONS_KEY, value}, paths_of(broker), err);
    if (!ok)
        err->code = INVALID_REQUEST;
    return ok;
}

bool broker_check_not_cordoned(const struct image *image, int32_t broker_id, struct err *err) {
    const struct broker_state *broker = image_find_broker(image, broker_id);
    return !broker || !broker_is_cordoned(image, broker) ||
           fail(err, INVALID_REPLICA_ASSIGNMENT, "every data folder of broker %d is cordoned",
                broker_id);
}
