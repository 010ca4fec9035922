#include "cli/command.h"

#include "base/buffer.h"
#include "base/logger.h"
#include "base/text.h"
#include "cli/output.h"

#include <inttypes.h>
#include <stdio.h>

/* Control characters in what a user or a broker supplied must not reach the terminal. */
PRINTF_LIKE(1, 0) static void print_note(const char *format, va_list arguments) {
    struct buffer line = {0};
    buffer_vprintf(&line, format, arguments);
    for (size_t i = 0; i < line.size; i++) {
        if (line.data[i] < ' ' || line.data[i] == 0x7f)
            line.data[i] = ' ';
    }
    fprintf(stderr, "klamm: %s\n", buffer_text(&line));
    buffer_free(&line);
}

void command_note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_note(format, arguments);
    va_end(arguments);
}

int command_fail(const struct err *err) {
    if (logger_is_json())
        logger_write_last_words(err->message);
    else
        command_note("%s", err->message);
    return EXIT_FAILURE;
}

void command_usage_error(const char *path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_note(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s --help'.\n", path);
    exit(EXIT_USAGE);
}

/* Like --help, but as JSON, from which packaging/manuals.py makes man pages and completions. */
#define DESCRIBE_OPTION "--describe-syntax"

static int describe_commands(const char *summary, const struct command *command) {
    json_t *commands = json_array();
    for (; command->name; command++)
        json_array_append_new(
            commands, json_pack("{ss ss}", "name", command->name, "summary", command->summary));
    output_json_print_take(json_pack("{ss so}", "summary", summary, "commands", commands));
    return EXIT_SUCCESS;
}

static json_t *describe_options(const struct command_option *option) {
    json_t *options = json_array();
    for (; option && option->name; option++)
        json_array_append_new(options,
                              json_pack("{ss ss ss? ss sb}", "name", option->name, "letter",
                                        (char[]){option->letter, '\0'}, "value", option->value_name,
                                        "help", option->help, "repeats", option->texts != NULL));
    return options;
}

static _Noreturn void describe_syntax(const struct command_syntax *syntax) {
    output_json_print_take(json_pack("{ss ss so so}", "summary", syntax->summary, "operands",
                                     syntax->operands, "options", describe_options(syntax->options),
                                     "common_options", describe_options(syntax->more_options)));
    exit(EXIT_SUCCESS);
}

static bool asks_for_help(const char *word) {
    return text_equal(word, "--help") || text_equal(word, "-h");
}

int command_dispatch(const char *path, const char *summary, const struct command *commands,
                     int argc, char **argv) {
    if (argc == 2 && text_equal(argv[1], DESCRIBE_OPTION))
        return describe_commands(summary, commands);
    if (argc < 2 || asks_for_help(argv[1]) || text_equal(argv[1], "help")) {
        FILE *out = argc < 2 ? stderr : stdout;
        fprintf(out, "Usage: %s COMMAND [ARGUMENT]...\n\n%s\n\nCommands:\n", path, summary);
        for (const struct command *command = commands; command->name; command++)
            fprintf(out, "  %-16s%s\n", command->name, command->summary);
        fprintf(out, "\n'%s COMMAND --help' describes a command.\n", path);
        return argc < 2 ? EXIT_USAGE : EXIT_SUCCESS;
    }
    struct buffer names = {0};
    for (const struct command *command = commands; command->name; command++) {
        if (text_equal(command->name, argv[1])) {
            buffer_free(&names);
            return command->run(argc - 1, argv + 1);
        }
        buffer_printf(&names, "%s%s", names.size > 0 ? ", " : "", command->name);
    }
    command_note("found '%s' after '%s'; expected one of %s", argv[1], path, buffer_text(&names));
    buffer_free(&names);
    return EXIT_USAGE;
}

static void print_options(const struct command_option *option) {
    for (; option && option->name; option++) {
        int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
        width += printf("--%s %s", option->name, option->value_name ? option->value_name : "");
        printf("%*s%s\n", MAX(36 - width, 1), "", option->help);
    }
}

static _Noreturn void print_help(const struct command_syntax *syntax) {
    printf("Usage: %s %s%s[OPTION]...\n\n%s\n\nOptions:\n", syntax->path, syntax->operands,
           *syntax->operands ? " " : "", syntax->summary);
    print_options(syntax->options);
    print_options(syntax->more_options);
    exit(EXIT_SUCCESS);
}

/* `word` is "-x" or "--name", in its first `length` characters. */
static const struct command_option *find_option(const struct command_option *option,
                                                const char *word, size_t length) {
    for (; option && option->name; option++) {
        if (word[1] == '-'
                ? strlen(option->name) == length - 2 && text_starts_with(word + 2, option->name)
                : word[1] == option->letter)
            return option;
    }
    return NULL;
}

static void store_value(const char *path, const struct command_option *option, const char *value) {
    if (option->text)
        *option->text = value;
    else if (option->texts)
        ARRAY_PUSH(option->texts, value);
    else if (!text_to_i64(value, option->number) || *option->number < option->min ||
             *option->number > option->max)
        command_usage_error(path,
                            "--%s is '%s'; expected a whole number from %" PRId64 " to %" PRId64,
                            option->name, value, option->min, option->max);
}

/* Returns how many words the option took up: 1 or 2. */
static int parse_option(const struct command_syntax *syntax, const char *word, const char *next) {
    if (asks_for_help(word))
        print_help(syntax);
    size_t length = word[1] == '-' ? strcspn(word, "=") : 2;
    const struct command_option *option = find_option(syntax->options, word, length);
    if (!option)
        option = find_option(syntax->more_options, word, length);
    if (!option)
        command_usage_error(syntax->path, "'%s' has no option %.*s", syntax->path, (int)length,
                            word);
    const char *attached = word[length] ? word + length + (word[length] == '=') : NULL;
    if (option->flag) {
        if (attached)
            command_usage_error(syntax->path, "--%s takes no value", option->name);
        *option->flag = true;
        return 1;
    }
    if (!attached && !next)
        command_usage_error(syntax->path, "--%s needs %s after it", option->name,
                            option->value_name);
    store_value(syntax->path, option, attached ? attached : next);
    return attached ? 1 : 2;
}

int command_parse(const struct command_syntax *syntax, int argc, char **argv) {
    if (argc == 2 && text_equal(argv[1], DESCRIBE_OPTION))
        describe_syntax(syntax);
    int count = 0;
    bool options_ended = false;
    for (int i = 1; i < argc;) {
        if (options_ended || argv[i][0] != '-' || argv[i][1] == '\0') {
            argv[count++] = argv[i++];
        } else if (text_equal(argv[i], "--")) {
            options_ended = true;
            i++;
        } else {
            i += parse_option(syntax, argv[i], i + 1 < argc ? argv[i + 1] : NULL);
        }
    }
    if (count < syntax->min_operands)
        command_usage_error(syntax->path, "'%s' needs %s", syntax->path, syntax->operands);
    if (count > syntax->max_operands)
        command_usage_error(syntax->path,
                            "found the extra word '%s'; expected '%s %s%s[OPTION]...'",
                            argv[syntax->max_operands], syntax->path, syntax->operands,
                            *syntax->operands ? " " : "");
    return count;
}
