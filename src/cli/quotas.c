/* klamm quotas */
#include "base/text.h"
#include "cli/invocation.h"
#include "cli/output.h"

#include <klamm/quota.h>
#include <math.h>

#define MAX_EXACT_WHOLE 9007199254740992.0 /* 2^53 */

/* Parses the command's words, and leaves the operands in argv. */
static klamm_quota_entity parse_entity(struct invocation *call, struct command_syntax syntax,
                                       bool may_be_empty, int *argc, char **argv) {
    klamm_quota_entity entity = {0};
    bool any_user = false, any_client = false, any_ip = false;
    const struct command_option options[] = {
        {"user", 'u', "NAME", "A user, without \"User:\".", .text = &entity.user},
        {"default-user", 0, NULL, "Each user that has no quota of its own.", .flag = &any_user},
        {"client-id", 'c', "ID", "A client id, alone or with a user.", .text = &entity.client_id},
        {"default-client-id", 0, NULL, "Each client id that has none.", .flag = &any_client},
        {"ip", 0, "ADDRESS", "An IP address.", .text = &entity.ip},
        {"default-ip", 0, NULL, "Each address that has none.", .flag = &any_ip},
        {0},
    };
    syntax.options = options;
    *argc = invocation_parse(call, syntax, *argc, argv);
    if ((entity.user && any_user) || (entity.client_id && any_client) || (entity.ip && any_ip))
        command_usage_error(syntax.path, "give either a name or its default, not both");
    bool has_client = entity.user || any_user || entity.client_id || any_client;
    bool has_ip = entity.ip || any_ip;
    if (has_client && has_ip)
        command_usage_error(syntax.path, "an IP address goes with no user or client id");
    if (!has_client && !has_ip && !may_be_empty)
        command_usage_error(syntax.path,
                            "'%s' needs --user, --client-id or --ip, or one of their defaults",
                            syntax.path);
    entity.defaults = (any_user ? KLAMM_QUOTA_DEFAULT_USER : 0) |
                      (any_client ? KLAMM_QUOTA_DEFAULT_CLIENT_ID : 0) |
                      (any_ip ? KLAMM_QUOTA_DEFAULT_IP : 0);
    return entity;
}

static bool is_whole(double value) {
    return fabs(value) <= MAX_EXACT_WHOLE && value == floor(value);
}

static json_t *value_json(double value) {
    return is_whole(value)   ? json_integer((json_int_t)value)
           : isfinite(value) ? json_real(value)
                             : json_null();
}

static void print_quotas(struct invocation *call, const klamm_quota *quotas, size_t count) {
    static const char *const headings[] = {"USER", "CLIENT-ID", "IP", "KEY", "VALUE", NULL};
    struct text_table table = call->wants_json ? (struct text_table){0} : text_table_with(headings);
    json_t *array = call->wants_json ? json_array() : NULL;
    for (const klamm_quota *quota = quotas; quota && quota < quotas + count; quota++) {
        const klamm_quota_entity *entity = &quota->entity;
        const struct {
            const char *member, *name;
            bool is_default;
        } parts[] = {
            {"user", entity->user, entity->defaults & KLAMM_QUOTA_DEFAULT_USER},
            {"client_id", entity->client_id, entity->defaults & KLAMM_QUOTA_DEFAULT_CLIENT_ID},
            {"ip", entity->ip, entity->defaults & KLAMM_QUOTA_DEFAULT_IP},
        };
        json_t *object = array ? json_object() : NULL;
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            const char *name = parts[i].name;
            if (!object)
                text_table_add(&table, "%s", name ? name : parts[i].is_default ? "(default)" : "-");
            else if (name || parts[i].is_default)
                json_object_set_new(object, parts[i].member,
                                    name ? json_of_text(name) : json_null());
        }
        if (object) {
            json_array_append_new(array, json_pack("{so so so}", "entity", object, "key",
                                                   json_of_text(quota->key), "value",
                                                   value_json(quota->value)));
        } else {
            text_table_add(&table, "%s", quota->key);
            text_table_add(&table, "%.*g", is_whole(quota->value) ? 16 : 15, quota->value);
        }
    }
    if (array)
        output_json_print_take(array);
    else
        text_table_print_and_free(&table);
}

static bool is_among(const char *key, char **keys, int count) {
    for (int i = 0; i < count; i++)
        if (text_equal(keys[i], key))
            return true;
    return false;
}

/* Those with one of the keys, or with any if there are none. Returns how many. */
static size_t print_found(struct invocation *call, const klamm_quota_list *found, char **keys,
                          int key_count) {
    klamm_quota *shown = ARENA_ARRAY(&call->arena, klamm_quota, klamm_quota_list_count(found));
    size_t count = 0;
    const klamm_quota *quota;
    for (size_t i = 0; (quota = klamm_quota_list_get(found, i)); i++)
        if (key_count == 0 || is_among(quota->key, keys, key_count))
            shown[count++] = *quota;
    print_quotas(call, shown, count);
    return count;
}

static int show(struct command_syntax syntax, bool is_exact, int argc, char **argv) {
    struct invocation call = {0};
    klamm_quota_entity entity = parse_entity(&call, syntax, !is_exact, &argc, argv);
    klamm_quota_list *found = NULL;
    bool ok =
        invocation_open_admin(&call) &&
        invocation_check(&call, (is_exact ? klamm_admin_describe_quotas : klamm_admin_list_quotas)(
                                    call.admin, &entity, NULL, &found));
    if (ok)
        print_found(&call, found, NULL, 0);
    klamm_quota_list_free(found);
    return invocation_end(&call, ok);
}

static int list(int argc, char **argv) {
    const struct command_syntax syntax = {
        "klamm quotas list", "", 0, 0,
        "Lists the quotas, or those of every entity that has the parts given."};
    return show(syntax, false, argc, argv);
}

static int describe(int argc, char **argv) {
    const struct command_syntax syntax = {"klamm quotas describe", "", 0, 0,
                                          "Shows the quotas that are set for one entity."};
    return show(syntax, true, argc, argv);
}

static double parse_value(const char *path, klamm_property pair, struct arena *arena) {
    const char *text = text_trimmed(pair.value, strlen(pair.value), arena);
    char *end;
    double value = strtod(text, &end);
    if (*end || strpbrk(text, "xX") || !isfinite(value) || value <= 0)
        command_usage_error(path, "%s is '%s'; expected a number above 0, with no unit", pair.key,
                            pair.value);
    return value;
}

static int set(int argc, char **argv) {
    struct invocation call = {0};
    const struct command_syntax syntax = {
        "klamm quotas set", "KEY=VALUE...", 1, INT32_MAX,
        "Sets an entity's quotas. Users and client ids have producer_byte_rate, "
        "consumer_byte_rate, request_percentage and controller_mutation_rate; IP addresses have "
        "connection_creation_rate."};
    klamm_quota_entity entity = parse_entity(&call, syntax, false, &argc, argv);
    size_t count = (size_t)argc;
    klamm_property *pairs = invocation_pairs(&call, syntax.path, (const char *const *)argv, count);
    klamm_quota_value *values = ARENA_ARRAY(&call.arena, klamm_quota_value, count);
    klamm_quota *shown = ARENA_ARRAY(&call.arena, klamm_quota, count);
    for (size_t i = 0; i < count; i++) {
        values[i] =
            (klamm_quota_value){pairs[i].key, parse_value(syntax.path, pairs[i], &call.arena)};
        shown[i] = (klamm_quota){entity, values[i].key, values[i].value};
    }
    bool ok =
        invocation_open_admin(&call) &&
        invocation_check(&call, klamm_admin_set_quotas(call.admin, &entity, values, count, NULL));
    if (ok)
        print_quotas(&call, shown, count);
    return invocation_end(&call, ok);
}

static int delete_quotas(int argc, char **argv) {
    struct invocation call = {0};
    const struct command_syntax syntax = {
        "klamm quotas delete", "[KEY]...", 0, INT32_MAX,
        "Deletes and shows an entity's quotas: those named, or else all of them."};
    klamm_quota_entity entity = parse_entity(&call, syntax, false, &argc, argv);
    klamm_quota_list *found = NULL;
    bool ok =
        invocation_open_admin(&call) &&
        invocation_check(&call, klamm_admin_describe_quotas(call.admin, &entity, NULL, &found));
    size_t count = argc > 0 ? (size_t)argc : klamm_quota_list_count(found);
    const char **keys = ARENA_ARRAY(&call.arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = argc > 0 ? argv[i] : klamm_quota_list_get(found, i)->key;
    ok = ok && (count == 0 || invocation_check(&call, klamm_admin_delete_quotas(
                                                          call.admin, &entity, keys, count, NULL)));
    if (ok && print_found(&call, found, argv, argc) == 0)
        command_note("no quota matched");
    klamm_quota_list_free(found);
    return invocation_end(&call, ok);
}

int command_quotas(int argc, char **argv) {
    static const struct command verbs[] = {
        {"list", list, "Show quotas."},
        {"describe", describe, "Show those of one entity."},
        {"set", set, "Set quotas."},
        {"delete", delete_quotas, "Delete quotas."},
        {0},
    };
    return command_dispatch("klamm quotas", "Shows and changes how much each client may use.",
                            verbs, argc, argv);
}
