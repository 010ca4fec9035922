/* klamm acls */
#include "base/text.h"
#include "cli/acl_choice.h"
#include "cli/output.h"
#include "protocol/acl.h"

#include <stdio.h>

static void print_acls(struct invocation *call, const klamm_acl *acls, size_t count) {
    static const char *const headings[] = {"RESOURCE",   "NAME",      "PATTERN", "PRINCIPAL",
                                           "PERMISSION", "OPERATION", "HOST",    NULL};
    struct arena *arena = &call->arena;
    struct text_table table = call->wants_json ? (struct text_table){0} : text_table_with(headings);
    json_t *array = call->wants_json ? json_array() : NULL;
    for (const klamm_acl *acl = acls; acl && acl < acls + count; acl++) {
        const char *const cells[] = {acl_word(acl_resource_type_name(acl->resource), arena),
                                     acl->name,
                                     acl_word(acl_pattern_type_name(acl->pattern), arena),
                                     acl->principal,
                                     acl_word(acl_permission_name(acl->permission), arena),
                                     acl_word(acl_operation_name(acl->operation), arena),
                                     acl->host};
        json_t *object = array ? json_object() : NULL;
        for (size_t i = 0; i < COUNT_OF(cells); i++) {
            if (object)
                json_object_set_new(object, acl_word(headings[i], arena), json_of_text(cells[i]));
            else
                text_table_add(&table, "%s", cells[i]);
        }
        if (object)
            json_array_append_new(array, object);
    }
    if (array)
        output_json_print_take(array);
    else
        text_table_print_and_free(&table);
}

static struct acl as_protocol(const klamm_acl *acl) {
#define OR_ANY(number) ((int8_t)((number) != 0 ? (number) : RESOURCE_ANY))
    return (struct acl){OR_ANY(acl->resource),  acl->name, OR_ANY(acl->pattern),
                        acl->principal,         acl->host, OR_ANY(acl->operation),
                        OR_ANY(acl->permission)};
#undef OR_ANY
}

static bool is_chosen(struct acl_choice choice, const klamm_acl *acl) {
    struct acl found = as_protocol(acl);
    for (size_t i = 0; i < choice.count; i++) {
        struct acl filter = as_protocol(&choice.acls[i]);
        if (acl_filter_matches(&filter, &found))
            return true;
    }
    return false;
}

static void print_chosen(struct invocation *call, struct acl_choice choice,
                         const klamm_acl_list *found) {
    klamm_acl *shown = ARENA_ARRAY(&call->arena, klamm_acl, klamm_acl_list_count(found));
    size_t count = 0;
    const klamm_acl *acl;
    for (size_t i = 0; (acl = klamm_acl_list_get(found, i)); i++)
        if (is_chosen(choice, acl))
            shown[count++] = *acl;
    print_acls(call, shown, count);
}

/* A request takes one filter, so several are applied here. */
static int list(int argc, char **argv) {
    struct invocation call = {0};
    const struct command_syntax syntax = {"klamm acls list", "", 0, 0,
                                          "Lists the ACLs, or those that the options match."};
    struct acl_choice choice =
        acl_choice_parse(&call, syntax, (struct command_option){0}, argc, argv);
    klamm_acl_list *found = NULL;
    bool ok = invocation_open_admin(&call) &&
              invocation_check(&call, klamm_admin_list_acls(call.admin,
                                                            choice.count == 1 ? choice.acls : NULL,
                                                            NULL, &found));
    if (ok)
        print_chosen(&call, choice, found);
    klamm_acl_list_free(found);
    return invocation_end(&call, ok);
}

static void complete(klamm_acl *acl, const char *path) {
    if (!acl->principal)
        command_usage_error(path, "'%s' needs --user NAME or --principal TYPE:NAME", path);
    if (acl->resource == 0)
        command_usage_error(path, "'%s' needs --topic, --group, --transactional-id or --cluster",
                            path);
    if (acl->operation == 0)
        command_usage_error(path, "'%s' needs --operation NAME, --producer or --consumer", path);
    if (acl->pattern == KLAMM_ACL_MATCH)
        command_usage_error(path, "a new ACL's pattern is literal or prefixed");
    acl->pattern = acl->pattern != 0 ? acl->pattern : KLAMM_ACL_LITERAL;
    acl->permission = acl->permission != 0 ? acl->permission : KLAMM_ACL_ALLOW;
    acl->host = acl->host ? acl->host : ACL_WILDCARD;
    /* A broker takes both of these, and such a denial would silently deny nothing. */
    if (!text_equal(acl->host, ACL_WILDCARD) && address_range_parse(acl->host).size_bytes == 0)
        command_usage_error(path, "found the host '%s'; expected an IP address, a CIDR block or *",
                            acl->host);
    if (acl->resource == KLAMM_ACL_TOPIC && strchr(acl->name, '*') &&
        (acl->pattern == KLAMM_ACL_PREFIXED || !text_equal(acl->name, ACL_WILDCARD)))
        command_usage_error(path,
                            "no topic can match '%s'; give * alone, or the start of a name with "
                            "--pattern prefixed",
                            acl->name);
}

static int add(int argc, char **argv) {
    struct invocation call = {0};
    const struct command_syntax syntax = {
        "klamm acls add", "", 0, 0,
        "Adds an ACL for each combination of principal, host, resource and operation. By default "
        "it allows, is literal and is for any host."};
    struct acl_choice choice =
        acl_choice_parse(&call, syntax, (struct command_option){0}, argc, argv);
    for (size_t i = 0; i < choice.count; i++)
        complete(&choice.acls[i], syntax.path);
    bool ok = invocation_open_admin(&call) &&
              invocation_check(
                  &call, klamm_admin_create_acls(call.admin, choice.acls, choice.count, NULL));
    if (ok)
        print_acls(&call, choice.acls, choice.count);
    return invocation_end(&call, ok);
}

static int remove_chosen(int argc, char **argv) {
    struct invocation call = {0};
    bool wants_all = false;
    const struct command_syntax syntax = {
        "klamm acls remove", "", 0, 0,
        "Removes and shows the ACLs that the options match; denials only with --deny or --all."};
    struct command_option all = {"all", 0, NULL, "Both kinds; alone, every ACL.",
                                 .flag = &wants_all};
    struct acl_choice choice = acl_choice_parse(&call, syntax, all, argc, argv);
    if (!choice.is_narrowed && !wants_all)
        command_usage_error(syntax.path, "say which ACLs to remove, or give --all");
    for (size_t i = 0; i < choice.count; i++)
        if (choice.acls[i].permission == 0 && !wants_all)
            choice.acls[i].permission = KLAMM_ACL_ALLOW;
    klamm_acl_list *removed = NULL;
    bool ok = invocation_open_admin(&call) &&
              invocation_check(&call, klamm_admin_delete_acls(call.admin, choice.acls, choice.count,
                                                              NULL, &removed));
    if (ok)
        print_chosen(&call, choice, removed);
    if (ok && klamm_acl_list_count(removed) == 0)
        command_note("no ACL matched");
    klamm_acl_list_free(removed);
    return invocation_end(&call, ok);
}

int command_acls(int argc, char **argv) {
    static const struct command verbs[] = {
        {"list", list, "Show ACLs."},
        {"add", add, "Allow or deny operations."},
        {"remove", remove_chosen, "Remove ACLs."},
        {0},
    };
    return command_dispatch("klamm acls", "Shows and changes who may do what.", verbs, argc, argv);
}
