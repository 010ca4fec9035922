#include "file.h"

#include <errno.h>

klamm_error *file_failure(const char *what, const char *path) {
    char text[128];
    return klamm_fail("%s %s: %s", what, path, strerror_r(errno, text, sizeof(text)));
}

static const klamm_class *const classes[] = {&file_source.base, &file_sink.base};

const klamm_connect_plugin file_plugin = {sizeof(klamm_connect_plugin), KLAMM_CONNECT_ABI_VERSION,
                                          classes, sizeof(classes) / sizeof(classes[0])};
