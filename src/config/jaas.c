#include "config/jaas.h"

#include "base/text.h"

#include <ctype.h>
#include <strings.h>

enum { TOKEN_END = 0, TOKEN_TEXT = 256, TOKEN_UNCLOSED };

struct scanner {
    const char *next;
    int line;
    int token; /* One of the above, or a character. */
    struct buffer text;
};

static const char *const module_names[] = {"PlainLoginModule", "ScramLoginModule",
                                           "ScramLoginModule", "OAuthBearerLoginModule"};

static void pass(struct scanner *scanner, size_t length) {
    for (; length > 0; length--)
        scanner->line += *scanner->next++ == '\n';
}

static void pass_space_and_comments(struct scanner *scanner) {
    for (;;) {
        pass(scanner, strspn(scanner->next, " \t\r\n\f"));
        const char *next = scanner->next;
        if (text_starts_with(next, "//")) {
            pass(scanner, strcspn(next, "\n"));
        } else if (text_starts_with(next, "/*")) {
            const char *end = strstr(next + 2, "*/");
            pass(scanner, end ? (size_t)(end + 2 - next) : strlen(next));
        } else {
            return;
        }
    }
}

static int scan_quoted(struct scanner *scanner) {
    static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
    char quote = *scanner->next++;
    for (; *scanner->next != quote; scanner->next++) {
        char letter = *scanner->next;
        if (letter == '\\' && scanner->next[1]) {
            letter = *++scanner->next;
            const char *escape = strchr(letters, letter);
            if (escape)
                letter = meanings[escape - letters];
        } else if (!letter || letter == '\n') {
            return TOKEN_UNCLOSED;
        }
        buffer_append(&scanner->text, &letter, 1);
    }
    scanner->next++;
    return TOKEN_TEXT;
}

static bool is_word_letter(char letter) {
    return isalnum((unsigned char)letter) || (unsigned char)letter >= 0x80 ||
           (letter && strchr("._-$@", letter));
}

static void scan(struct scanner *scanner) {
    pass_space_and_comments(scanner);
    scanner->text.size = 0;
    if (*scanner->next == '"' || *scanner->next == '\'') {
        scanner->token = scan_quoted(scanner);
        return;
    }
    while (is_word_letter(*scanner->next))
        buffer_append(&scanner->text, scanner->next++, 1);
    scanner->token = scanner->text.size > 0 ? TOKEN_TEXT : *scanner->next;
    scanner->next += scanner->token != TOKEN_TEXT && scanner->token != TOKEN_END;
}

static bool expect(const struct scanner *scanner, int token, const char *what, struct err *err) {
    if (scanner->token == TOKEN_UNCLOSED)
        return fail(err, INVALID_CONFIG, "line %d: a quote is not closed", scanner->line);
    return scanner->token == token ||
           fail(err, INVALID_CONFIG, "line %d: expected %s", scanner->line, what);
}

static bool take(struct scanner *scanner, int token, const char *what, struct err *err) {
    if (!expect(scanner, token, what, err))
        return false;
    scan(scanner);
    return true;
}

static bool is_control_flag(const char *word) {
    static const char *const flags[] = {"required", "requisite", "sufficient", "optional"};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (strcasecmp(word, flags[i]) == 0)
            return true;
    return false;
}

static bool read_option(struct scanner *scanner, struct properties *options, struct err *err) {
    char *key = text_copy(buffer_text(&scanner->text));
    scan(scanner);
    bool ok =
        take(scanner, '=', "= after an option's name; a value with symbols needs quotes", err) &&
        expect(scanner, TOKEN_TEXT, "an option's value, in quotes", err);
    if (ok && options && options->entries.count >= PROPERTIES_MAX_KEYS)
        ok = fail(err, INVALID_CONFIG, "a module may have %d options", PROPERTIES_MAX_KEYS);
    if (ok && options)
        properties_set(options, key, buffer_text(&scanner->text));
    if (ok)
        scan(scanner);
    free(key);
    return ok;
}

/* Its options are added if it is the first with that name. */
static bool read_module(struct scanner *scanner, const char *wanted, struct properties *options,
                        bool *is_found, struct err *err) {
    if (!expect(scanner, TOKEN_TEXT, "the class of a login module", err))
        return false;
    const char *class = buffer_text(&scanner->text);
    bool is_wanted = wanted && !*is_found && text_ends_with(class, wanted) &&
                     (text_starts_with(class, "org.apache.kafka.") || text_equal(class, wanted));
    *is_found |= is_wanted;
    scan(scanner);
    if (scanner->token != TOKEN_TEXT || !is_control_flag(buffer_text(&scanner->text)))
        return fail(err, INVALID_CONFIG, "line %d: expected `required` after the module's class",
                    scanner->line);
    scan(scanner);
    while (scanner->token == TOKEN_TEXT)
        if (!read_option(scanner, is_wanted ? options : NULL, err))
            return false;
    return take(scanner, ';', "; after the last option; a value with symbols needs quotes", err);
}

static bool check_found(bool is_found, enum sasl_mechanism mechanism, struct err *err) {
    return is_found ||
           fail(err, INVALID_CONFIG, "%s needs Kafka's %s; Klamm can load no other module",
                sasl_mechanism_name(mechanism), module_names[mechanism]);
}

bool jaas_read_setting(const char *text, enum sasl_mechanism mechanism, struct properties *options,
                       struct err *err) {
    struct scanner scanner = {text, 1};
    scan(&scanner);
    bool is_found = false;
    bool ok = read_module(&scanner, module_names[mechanism], options, &is_found, err) &&
              expect(&scanner, TOKEN_END, "nothing after the one module", err) &&
              check_found(is_found, mechanism, err);
    buffer_free(&scanner.text);
    return ok;
}

/* What a file has in the section that is wanted. */
struct finding {
    bool has_section, has_module;
    size_t module_count;
};

static bool read_sections(const char *text, const char *section, const char *module,
                          struct properties *options, struct finding *found, struct err *err) {
    struct scanner scanner = {text, 1};
    bool ok = true;
    for (scan(&scanner); ok && scanner.token != TOKEN_END;) {
        bool is_wanted = strcasecmp(buffer_text(&scanner.text), section) == 0;
        found->has_section |= is_wanted;
        ok = take(&scanner, TOKEN_TEXT, "the name of a section", err) &&
             take(&scanner, '{', "{ after the section's name", err);
        for (; ok && scanner.token != '}'; found->module_count += is_wanted)
            ok = read_module(&scanner, is_wanted ? module : NULL, options, &found->has_module, err);
        ok = ok && take(&scanner, '}', "}", err) && take(&scanner, ';', "; after the section", err);
    }
    buffer_free(&scanner.text);
    return ok;
}

bool jaas_read_file(const char *text, const char *section, enum sasl_mechanism mechanism,
                    struct properties *options, bool *has_section, struct err *err) {
    struct finding found = {0};
    bool ok = read_sections(text, section, module_names[mechanism], options, &found, err);
    *has_section = found.has_section;
    return ok && (!found.has_section || check_found(found.has_module, mechanism, err));
}

bool jaas_read_sole_module(const char *text, const char *section, const char *module,
                           struct properties *options, struct err *err) {
    struct finding found = {0};
    if (!read_sections(text, section, module, options, &found, err))
        return false;
    if (!found.has_section)
        return fail(err, INVALID_CONFIG, "it has no section %s", section);
    return (found.has_module && found.module_count == 1) ||
           fail(err, INVALID_CONFIG,
                "%s must hold Kafka's %s alone; Klamm can load no other module", section, module);
}
