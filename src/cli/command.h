/* cli/command.h: what the commands share: finding a command, its options and help, and errors.
 * A command gets the words from its own name on, and returns the program's exit status. */
#pragma once

#include "base/array.h"
#include "base/err.h"

enum { EXIT_USAGE = 2 }; /* Beside EXIT_SUCCESS and EXIT_FAILURE. */

struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
};

/* Runs the command that argv[1] names. `path` is what was typed to get here, as "klamm topics", and
 * the table ends with a zeroed row. */
int command_dispatch(const char *path, const char *summary, const struct command *commands,
                     int argc, char **argv);

typedef ARRAY(const char *) word_array;

/* Exactly one of the four destinations is set; it keeps its value if the option is not given. */
struct command_option {
    const char *name; /* Without the dashes. */
    char letter;
    const char *value_name, *help;
    bool *flag;
    const char **text;
    word_array *texts; /* May be repeated. The caller frees the array. */
    int64_t *number;
    int64_t min, max;
};

struct command_syntax {
    const char *path;     /* "klamm topics create" */
    const char *operands; /* "TOPIC", or "" */
    int min_operands, max_operands;
    const char *summary;
    const struct command_option *options,
        *more_options; /* Each ends with a zeroed row, or is null. */
};

/* Stores the options, moves the operands to argv[0] onwards and returns their count. Exits after
 * --help or on wrong usage, so call it before starting anything. */
int command_parse(const struct command_syntax *syntax, int argc, char **argv);

/* Prints the problem and where to find help, and exits with EXIT_USAGE. */
_Noreturn PRINTF_LIKE(2, 3) void command_usage_error(const char *path, const char *format, ...);
/* Prints "klamm: MESSAGE" as one line and returns EXIT_FAILURE. */
int command_fail(const struct err *err);
/* Prints "klamm: ..." as one line on standard error. */
PRINTF_LIKE(1, 2) void command_note(const char *format, ...);

int command_serve(int argc, char **argv);
int command_dev(int argc, char **argv);
int command_connect(int argc, char **argv);
int command_cluster(int argc, char **argv);
int command_placement(int argc, char **argv);
int command_topics(int argc, char **argv);
int command_groups(int argc, char **argv);
int command_configs(int argc, char **argv);
int command_configs_check(int argc, char **argv);
int command_acls(int argc, char **argv);
int command_users(int argc, char **argv);
int command_quotas(int argc, char **argv);
int command_tier(int argc, char **argv);
int command_log(int argc, char **argv);
int command_produce(int argc, char **argv);
int command_consume(int argc, char **argv);
