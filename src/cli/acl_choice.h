/* cli/acl_choice.h: the options by which `klamm acls` names ACLs. Most may be repeated, and they
 * stand for every combination. */
#pragma once

#include "cli/invocation.h"

#include <klamm/acl.h>

struct acl_choice {
    klamm_acl *acls; /* In the invocation's arena. What no option gave is 0 or NULL. */
    size_t count;
    bool is_narrowed; /* A principal, a resource, a host or an operation was named. */
};

/* Parses the command line, or exits for wrong usage. `extra` is one more option, or a zeroed one.
 */
struct acl_choice acl_choice_parse(struct invocation *call, struct command_syntax syntax,
                                   struct command_option extra, int argc, char **argv);

/* One of protocol/acl.h's names as the command writes it, such as "describe-configs". */
const char *acl_word(const char *name, struct arena *arena);
