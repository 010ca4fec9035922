/* klamm users */
#include "base/text.h"
#include "cli/invocation.h"
#include "cli/output.h"
#include "cli/password.h"
#include "net/sasl/scram.h"

#include <klamm/user.h>
#include <stdio.h>
#include <strings.h>

enum { MECHANISM_COUNT = 2 };

/* Some of one user's credentials. */
struct chosen {
    klamm_credential items[MECHANISM_COUNT];
    size_t count;
};

static const char *mechanism_name(int32_t mechanism) {
    return sasl_is_scram(mechanism) ? sasl_mechanism_name((enum sasl_mechanism)mechanism) : "other";
}

/* 0 if the option was not given. */
static int32_t parse_mechanism(const char *path, const char *option) {
    for (int32_t mechanism = KLAMM_SCRAM_SHA_256; option && mechanism <= KLAMM_SCRAM_SHA_512;
         mechanism++)
        if (strcasecmp(option, mechanism_name(mechanism)) == 0)
            return mechanism;
    if (option)
        command_usage_error(path, "--mechanism is '%s'; expected SCRAM-SHA-256 or SCRAM-SHA-512",
                            option);
    return 0;
}

static bool fetch(struct invocation *call, const char *user, klamm_credential_list **list) {
    return invocation_open_admin(call) &&
           invocation_check(call, klamm_admin_list_credentials(call->admin, user, NULL, list));
}

static bool check_exists(struct invocation *call, const char *user,
                         const klamm_credential_list *found) {
    return klamm_credential_list_count(found) > 0 ||
           fail(&call->err, RESOURCE_NOT_FOUND,
                "user '%s' does not exist; 'klamm users list' shows the users", user);
}

static void print_credentials(struct invocation *call, const klamm_credential_list *list) {
    static const char *const headings[] = {"USER", "MECHANISM", "ITERATIONS", NULL};
    struct text_table table = call->wants_json ? (struct text_table){0} : text_table_with(headings);
    json_t *array = call->wants_json ? json_array() : NULL;
    const klamm_credential *next;
    for (size_t i = 0; (next = klamm_credential_list_get(list, i)); i++) {
        if (array) {
            json_array_append_new(array, json_pack("{so ss si}", "user", json_of_text(next->user),
                                                   "mechanism", mechanism_name(next->mechanism),
                                                   "iterations", next->iterations));
            continue;
        }
        text_table_add(&table, "%s", next->user);
        text_table_add(&table, "%s", mechanism_name(next->mechanism));
        text_table_add(&table, "%d", next->iterations);
    }
    if (array)
        output_json_print_take(array);
    else
        text_table_print_and_free(&table);
}

static int show(struct command_syntax syntax, int argc, char **argv) {
    struct invocation call = {0};
    const char *user = invocation_parse(&call, syntax, argc, argv) > 0 ? argv[0] : NULL;
    klamm_credential_list *found = NULL;
    bool ok = fetch(&call, user, &found) && (!user || check_exists(&call, user, found));
    if (ok)
        print_credentials(&call, found);
    klamm_credential_list_free(found);
    return invocation_end(&call, ok);
}

static int list(int argc, char **argv) {
    return show((struct command_syntax){"klamm users list", "", 0, 0,
                                        "Lists the SCRAM credentials of every user."},
                argc, argv);
}

static int describe(int argc, char **argv) {
    return show((struct command_syntax){"klamm users describe", "USER", 1, 1,
                                        "Shows a user's SCRAM credentials."},
                argc, argv);
}

/* Those that the user has, or that one of them. */
static struct chosen choose_held(const klamm_credential_list *found, int32_t mechanism) {
    struct chosen chosen = {0};
    const klamm_credential *next;
    for (size_t i = 0;
         chosen.count < MECHANISM_COUNT && (next = klamm_credential_list_get(found, i)); i++)
        if (mechanism == 0 || next->mechanism == mechanism)
            chosen.items[chosen.count++] = *next;
    return chosen;
}

static void report(struct invocation *call, const char *user, const struct chosen *chosen,
                   const char *result) {
    json_t *names = json_array();
    const char *words = "";
    for (size_t i = 0; i < chosen->count; i++) {
        const char *name = mechanism_name(chosen->items[i].mechanism);
        json_array_append_new(names, json_string(name));
        words = arena_printf(&call->arena, "%s%s%s", words, i > 0 ? " and " : "", name);
    }
    if (call->wants_json)
        output_json_print_take(json_pack("{so sO ss}", "user", json_of_text(user), "mechanisms",
                                         names, "result", result));
    else if (chosen->count > 0)
        command_note("%s user '%s' for %s", result, user, words);
    json_decref(names);
}

/* Sets the password, or for NULL deletes. Each credential takes a request of its own. */
static bool change_each(struct invocation *call, const struct chosen *chosen,
                        const char *password) {
    for (size_t i = 0; i < chosen->count; i++) {
        const klamm_credential *next = &chosen->items[i];
        klamm_error *error =
            password ? klamm_admin_set_credential(call->admin, next, password, NULL)
                     : klamm_admin_delete_credential(call->admin, next->user,
                                                     (klamm_scram_mechanism)next->mechanism, NULL);
        if (!invocation_check(call, error))
            return i > 0 && err_prefix(&call->err, "%s is done, but not %s",
                                       mechanism_name(chosen->items[0].mechanism),
                                       mechanism_name(next->mechanism));
    }
    return true;
}

static int write_password(struct command_syntax syntax, bool is_new, int argc, char **argv) {
    struct invocation call = {0};
    const char *path = NULL, *option = NULL;
    int64_t iterations = 0;
    const struct command_option options[] = {
        {"password-file", 0, "FILE", "Read it there, and not from a prompt or standard input.",
         .text = &path},
        {"mechanism", 'm', "NAME", "Only SCRAM-SHA-256, or only SCRAM-SHA-512.", .text = &option},
        {"iterations", 0, "N", "Of the hash (4096, or as before).", .number = &iterations,
         .min = SCRAM_MIN_ITERATIONS, .max = SCRAM_MAX_ITERATIONS},
        {0},
    };
    syntax.options = options;
    /* One word too many may be the password, which must not be shown again. */
    syntax.max_operands = INT32_MAX;
    if (invocation_parse(&call, syntax, argc, argv) > 1)
        command_usage_error(syntax.path, "expected only USER; the password comes from a prompt, "
                                         "standard input or --password-file");
    const char *user = argv[0];
    int32_t mechanism = parse_mechanism(syntax.path, option);
    klamm_credential_list *found = NULL;
    bool ok = fetch(&call, user, &found) && (is_new || check_exists(&call, user, found));
    size_t held_count = klamm_credential_list_count(found);
    if (ok && is_new && held_count > 0)
        ok = fail(&call.err, DUPLICATE_RESOURCE,
                  "user '%s' already exists; 'klamm users set-password' changes it", user);

    struct chosen chosen = choose_held(found, mechanism);
    bool keeps_another = chosen.count < held_count;
    if (chosen.count == 0)
        for (int32_t next = KLAMM_SCRAM_SHA_256; next <= KLAMM_SCRAM_SHA_512; next++)
            if (mechanism == 0 || next == mechanism)
                chosen.items[chosen.count++] = (klamm_credential){user, next};
    for (size_t i = 0; iterations > 0 && i < chosen.count; i++)
        chosen.items[i].iterations = (int32_t)iterations;

    const char *password = ok ? password_read(path, &call.arena, &call.err) : NULL;
    ok = password && change_each(&call, &chosen, password);
    if (ok)
        report(&call, user, &chosen, is_new ? "created" : "changed");
    if (ok && keeps_another)
        command_note("its other mechanism still has the password that it had");
    klamm_credential_list_free(found);
    return invocation_end(&call, ok);
}

static int create(int argc, char **argv) {
    const struct command_syntax syntax = {"klamm users create", "USER", 1, 1,
                                          "Creates a user, by default for both SCRAM mechanisms."};
    return write_password(syntax, true, argc, argv);
}

static int set_password(int argc, char **argv) {
    const struct command_syntax syntax = {
        "klamm users set-password", "USER", 1, 1,
        "Changes a user's password, by default for each mechanism that it has."};
    return write_password(syntax, false, argc, argv);
}

static int delete_user(int argc, char **argv) {
    struct invocation call = {0};
    const char *option = NULL;
    bool may_be_missing = false;
    const struct command_option options[] = {
        {"mechanism", 'm', "NAME", "Only its credential for this mechanism.", .text = &option},
        {"if-exists", 0, NULL, "Succeed if there is nothing to delete.", .flag = &may_be_missing},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm users delete",
        "USER",
        1,
        1,
        "Deletes a user's SCRAM credentials. Its ACLs, quotas and open connections stay.",
        options};
    invocation_parse(&call, syntax, argc, argv);
    const char *user = argv[0];
    int32_t mechanism = parse_mechanism(syntax.path, option);
    klamm_credential_list *found = NULL;
    bool ok = fetch(&call, user, &found) && (may_be_missing || check_exists(&call, user, found));
    struct chosen chosen = choose_held(found, mechanism);
    if (ok && chosen.count == 0 && !may_be_missing)
        ok = fail(&call.err, RESOURCE_NOT_FOUND, "user '%s' has no credential for %s", user,
                  mechanism_name(mechanism));
    ok = ok && change_each(&call, &chosen, NULL);
    if (ok)
        report(&call, user, &chosen, chosen.count > 0 ? "deleted" : "unchanged");
    klamm_credential_list_free(found);
    return invocation_end(&call, ok);
}

int command_users(int argc, char **argv) {
    static const struct command verbs[] = {
        {"list", list, "Show every user."},
        {"describe", describe, "Show one."},
        {"create", create, "Create a user."},
        {"set-password", set_password, "Change a password."},
        {"delete", delete_user, "Delete a user."},
        {0},
    };
    return command_dispatch("klamm users", "Shows and changes who can log in by SCRAM.", verbs,
                            argc, argv);
}
