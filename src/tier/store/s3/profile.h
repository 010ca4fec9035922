/* tier/store/s3/profile.h: AWS's environment variables, and one profile of its config and
 * credentials files. */
#pragma once

#include "base/arena.h"
#include "config/properties.h"

/* Without space around it. NULL if it is unset or empty. */
const char *aws_variable(const char *name, struct arena *arena);

struct profile_files {
    const char *name;
    bool is_named;                              /* By AWS_PROFILE; it must then exist. */
    const char *config_path, *credentials_path; /* NULL if there is no home folder. */
};

struct profile_files profile_files_find(struct arena *arena);
/* Adds the profile's settings; those of the credentials file win. Fails with INVALID_CONFIG. */
MUST_USE bool profile_read(const struct profile_files *files, struct properties *settings,
                           struct err *err);
/* The same from one file's contents. Returns whether the profile is there. */
bool profile_parse(struct bytes contents, const char *name, bool is_config_file,
                   struct properties *settings);
