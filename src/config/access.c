/* The authorizer's settings. */
#include "config/broker_build.h"

bool broker_config_read_access(struct broker_config *config, struct err *err) {
    struct arena *arena = &config->arena;
    const struct property *class_name = broker_config_find(config, "authorizer.class.name");
    config->has_authorizer =
        class_name && *text_trimmed(class_name->value, strlen(class_name->value), arena);

    /* Semicolons part them, since a certificate's name has commas. */
    const struct property *property = broker_config_find(config, "super.users");
    const char *text = property ? property->value : "";
    size_t most = 1;
    for (const char *c = text; *c; c++)
        most += *c == ';';
    struct text_list *users = &config->super_users;
    users->items = ARENA_ARRAY(arena, const char *, most);
    while (*text) {
        size_t length = strcspn(text, ";");
        const char *user = text_trimmed(text, length, arena);
        text += length + (text[length] == ';');
        if (!*user)
            continue;
        if (!strchr(user, ':') || strstr(user, ",User:") || strstr(user, ", User:"))
            return setting_reject(property, err,
                                  "principals between semicolons, as in User:alice;User:bob");
        users->items[users->count++] = user;
    }
    return true;
}
