#include "file.h"

#include <errno.h>

klamm_error *file_failure(const char *what, const char *path) {
    char text[128];
    return klamm_fail("%s %s: %s", what, path, strerror_r(errno, text, sizeof(text)));
}

klamm_error *file_open_allowed(const klamm_config *config, const char *what, const char *path,
                               int flags, int *fd) {
    klamm_error *error = klamm_config_open_file(config, path, flags, fd);
    return error || *fd >= 0 ? error : file_failure(what, path);
}

void file_check_allowed(klamm_config *config, const char *key, const char *path) {
    klamm_error *error = path && *path ? klamm_config_check_path(config, path) : NULL;
    if (error)
        klamm_config_reject(config, key, "%s", klamm_error_message(error));
    klamm_error_free(error);
}

static const klamm_class *const classes[] = {&file_source.base, &file_sink.base};

const klamm_connect_plugin file_plugin = {sizeof(klamm_connect_plugin), KLAMM_CONNECT_ABI_VERSION,
                                          classes, sizeof(classes) / sizeof(classes[0])};
