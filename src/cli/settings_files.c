#include "cli/settings_files.h"

#include "config/logging.h"
#include "os/file.h"

#include <unistd.h>

static bool governs_logging; /* Like the logger, it is the whole process's. */

void settings_govern_logging(void) { governs_logging = true; }

static struct config_host this_host(void) {
    return (struct config_host){.environment = (const char *const *)environ,
                                .read_file = file_read_all,
                                .read_file_within = file_read_all_within};
}

bool settings_read_sources(const char *path, const word_array *overrides, struct buffer *contents,
                           struct config_sources *sources, struct err *err) {
    if (path && !file_read_all(path, PROPERTIES_MAX_FILE_BYTES, contents, err))
        return false;
    *sources = (struct config_sources){
        .file_name = path,
        .file_contents = buffer_bytes(contents),
        .host = this_host(),
        .overrides = overrides->items,
        .override_count = overrides->count,
        .gathered = governs_logging ? logging_apply : NULL,
    };
    return true;
}

void settings_fit_to_worker(struct config_sources *sources) {
    static const char *java_options[] = {"java.security.auth.login.config", ALLOWED_URLS_KEY};
    sources->ignores_variables = true; /* They are for a broker, which may share the environment. */
    sources->java_options = (struct text_list){java_options, COUNT_OF(java_options)};
}

struct broker_config *settings_load_broker(const char *path, const word_array *overrides,
                                           struct err *err) {
    struct buffer contents = {0};
    struct config_sources sources;
    bool is_read = settings_read_sources(path, overrides, &contents, &sources, err);
    struct broker_config *config = is_read ? broker_config_load(&sources, err) : NULL;
    buffer_free(&contents);
    return config;
}

struct worker_config *settings_load_worker(const char *path, const word_array *overrides,
                                           struct err *err) {
    struct buffer contents = {0};
    struct config_sources sources;
    bool is_read = settings_read_sources(path, overrides, &contents, &sources, err);
    settings_fit_to_worker(&sources);
    struct worker_config *config = is_read ? worker_config_load(&sources, err) : NULL;
    buffer_free(&contents);
    return config;
}

bool settings_load_client(const char *path, struct properties *properties, struct err *err) {
    struct buffer contents = {0};
    struct config_host host = this_host();
    bool ok = file_read_all(path, PROPERTIES_MAX_FILE_BYTES, &contents, err) &&
              properties_parse(properties, path, buffer_bytes(&contents), err) &&
              config_providers_resolve(properties, &host, err);
    buffer_free(&contents);
    return ok;
}
