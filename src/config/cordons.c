/* The value of cordoned.log.dirs: some of log.dirs as they are written there, or a star for all. */
#include "base/text.h"
#include "config/broker_config.h"

static bool names_folder(const char *item, const char *path) {
    return text_starts_with(item, path) && !item[strlen(path) + strspn(item + strlen(path), "/")];
}

bool cordons_include(struct text_list cordoned, const char *path) {
    for (size_t i = 0; i < cordoned.count; i++)
        if (text_equal(cordoned.items[i], "*") || names_folder(cordoned.items[i], path))
            return true;
    return false;
}

static bool names_any(const char *item, struct text_list log_dirs) {
    for (size_t i = 0; i < log_dirs.count; i++)
        if (names_folder(item, log_dirs.items[i]))
            return true;
    return false;
}

bool cordons_check(const struct property *property, struct text_list log_dirs, struct err *err) {
    struct arena arena = {0};
    struct text_list cordoned = text_list_split(property->value, &arena);
    size_t good = cordoned.count == 1 && text_equal(cordoned.items[0], "*");
    while (good < cordoned.count && names_any(cordoned.items[good], log_dirs))
        good++;
    bool ok =
        good == cordoned.count || setting_reject(property, err, "* alone, or some of log.dirs: %s",
                                                 text_list_join(log_dirs, &arena));
    arena_free(&arena);
    return ok;
}
