/* cli/invocation.h: what every command that talks to a cluster shares: its options, its client
 * properties, and its handle. A zeroed one is ready. */
#pragma once

#include "cli/command.h"
#include "client/config.h"
#include "survey/survey.h"

struct invocation {
    bool wants_json;
    /* Those put here before invocation_configure() are defaults, under the user's. */
    struct properties properties;
    struct client_config config;
    klamm_admin *admin;
    struct survey survey; /* By that handle, into the arena and the error below. */
    struct arena arena;
    struct err err;

    const char *bootstrap_servers, *config_file;
    word_array given_properties;
    struct properties from_options;
};

/* command_parse(), with the common options added. */
int invocation_parse(struct invocation *call, struct command_syntax syntax, int argc, char **argv);
/* Has an option set a property, over all other sources. Does nothing for a null value. */
void invocation_set(struct invocation *call, const char *option, const char *key,
                    const char *value);

/* These fill in `call->err` when they fail. */
MUST_USE bool invocation_configure(struct invocation *call);
/* Configures, then opens `admin`. */
MUST_USE bool invocation_open_admin(struct invocation *call);
/* True for NULL. Takes the error. */
MUST_USE bool invocation_check(struct invocation *call, klamm_error *error);

/* The same for the error of an item in a list, which it leaves there. */
MUST_USE bool invocation_check_item(struct invocation *call, const klamm_error *error);
/* Fails if any of the topics could not be described. The caller frees the list either way. */
MUST_USE bool invocation_describe_topics(struct invocation *call, const char *const *names,
                                         size_t count, klamm_topic_list **list);

/* Splits KEY=VALUE words, or exits for wrong usage. */
klamm_property *invocation_pairs(struct invocation *call, const char *path,
                                 const char *const *words, size_t count);
/* Reports a failure, releases everything and returns the exit status. */
int invocation_end(struct invocation *call, bool ok);
