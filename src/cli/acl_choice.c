#include "cli/acl_choice.h"

#include "base/text.h"
#include "protocol/acl.h"

#include <ctype.h>

#define BIT(operation) (1 << ACL_##operation)

struct words {
    const char *path;
    word_array users, principals, hosts, operations;
    word_array names[RESOURCE_TRANSACTIONAL_ID + 1]; /* By resource type. */
    const char *pattern;
    bool is_cluster, is_producer, is_consumer, is_allow, is_deny;
};

const char *acl_word(const char *name, struct arena *arena) {
    char *word = arena_text(arena, name);
    for (char *c = word; *c; c++)
        *c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
    return word;
}

/* "DescribeConfigs", as Kafka's tool has it, and "describe-configs" are both DESCRIBE_CONFIGS. */
static bool spells(const char *word, const char *name) {
    for (;; word++, name++) {
        word += strspn(word, "-_");
        name += *name == '_';
        if (!*name || toupper((unsigned char)*word) != *name)
            return !*name && !*word;
    }
}

static const char *list_operations(int32_t operations, struct arena *arena) {
    const char *list = "all";
    for (int operation = ACL_READ; operation <= ACL_TWO_PHASE_COMMIT; operation++)
        if (operations & (1 << operation))
            list =
                arena_printf(arena, "%s, %s", list, acl_word(acl_operation_name(operation), arena));
    return list;
}

/* A bit for each; or for none, bit 0. The resource type is 0 if none was named. */
static int32_t operations_for(const struct words *words, int type, struct arena *arena) {
    int32_t possible = type == 0 ? INT32_MAX : acl_operations_of(type), operations = 0;
    for (size_t i = 0; i < words->operations.count; i++) {
        int operation = ACL_TWO_PHASE_COMMIT;
        while (operation >= ACL_ALL &&
               !spells(words->operations.items[i], acl_operation_name(operation)))
            operation--;
        if (operation < ACL_ALL || !((possible | BIT(ALL)) & (1 << operation)))
            command_usage_error(words->path, "found the operation '%s'; a %s has %s",
                                words->operations.items[i],
                                type ? acl_word(acl_resource_type_name(type), arena) : "resource",
                                list_operations(possible, arena));
        operations |= 1 << operation;
    }
    /* The same sets as Kafka's tool has, so that either can remove what the other added. */
    if (words->is_producer && type == RESOURCE_TOPIC)
        operations |= BIT(WRITE) | BIT(DESCRIBE) | BIT(CREATE);
    if (words->is_producer && type == RESOURCE_TRANSACTIONAL_ID)
        operations |= BIT(WRITE) | BIT(DESCRIBE);
    if (words->is_consumer && type == RESOURCE_TOPIC)
        operations |= BIT(READ) | BIT(DESCRIBE);
    if (words->is_consumer && type == RESOURCE_GROUP)
        operations |= BIT(READ);
    if (operations == 0 && (words->is_producer || words->is_consumer))
        command_usage_error(words->path, "--%s has no use for a %s",
                            words->is_producer ? "producer" : "consumer",
                            acl_word(acl_resource_type_name(type), arena));
    return operations != 0 ? operations : 1;
}

static int pattern_of(const struct words *words) {
    for (int pattern = ACL_MATCH; words->pattern && pattern <= ACL_PREFIXED; pattern++)
        if (spells(words->pattern, acl_pattern_type_name(pattern)))
            return pattern;
    if (words->pattern)
        command_usage_error(words->path,
                            "found the pattern '%s'; expected literal, prefixed or match",
                            words->pattern);
    return 0;
}

static void check_words(const struct words *words) {
    if (words->is_allow && words->is_deny)
        command_usage_error(words->path, "give --allow or --deny, not both");
    if ((words->is_producer || words->is_consumer) && words->names[RESOURCE_TOPIC].count == 0)
        command_usage_error(words->path, "--producer and --consumer need a --topic");
    if (words->is_consumer && words->names[RESOURCE_GROUP].count == 0)
        command_usage_error(words->path, "--consumer needs a --group");
    for (size_t i = 0; i < words->users.count; i++)
        if (!*words->users.items[i] || text_starts_with(words->users.items[i], "User:"))
            command_usage_error(words->path,
                                "found --user '%s'; expected a name, or --principal User:NAME",
                                words->users.items[i]);
}

typedef ARRAY(klamm_acl) acl_array;

static const char *word_at(const word_array *words, size_t index) {
    return index < words->count ? words->items[index] : NULL;
}

/* `acl` has its resource. */
static void combine(const struct words *words, klamm_acl acl, struct arena *arena, acl_array *out) {
    int32_t operations = operations_for(words, acl.resource, arena);
    acl.pattern = pattern_of(words);
    if (acl.resource == RESOURCE_CLUSTER && acl.pattern == ACL_PREFIXED)
        acl.pattern = ACL_LITERAL;
    acl.permission = words->is_deny ? ACL_DENY : words->is_allow ? ACL_ALLOW : 0;
    for (size_t p = 0; p < MAX(words->principals.count, 1); p++) {
        acl.principal = word_at(&words->principals, p);
        for (size_t h = 0; h < MAX(words->hosts.count, 1); h++) {
            acl.host = word_at(&words->hosts, h);
            for (acl.operation = 0; acl.operation <= ACL_TWO_PHASE_COMMIT; acl.operation++)
                if (operations & (1 << acl.operation))
                    ARRAY_PUSH(out, acl);
            if (out->count > ACL_MAX_PER_REQUEST)
                command_usage_error(words->path, "the options make more than %d combinations",
                                    ACL_MAX_PER_REQUEST);
        }
    }
}

static struct acl_choice choose(struct words *words, struct arena *arena) {
    for (size_t i = 0; i < words->users.count; i++)
        ARRAY_PUSH(&words->principals, arena_printf(arena, "User:%s", words->users.items[i]));
    if (words->is_cluster)
        ARRAY_PUSH(&words->names[RESOURCE_CLUSTER], ACL_CLUSTER_NAME);
    acl_array acls = {0};
    for (int type = RESOURCE_TOPIC; type <= RESOURCE_TRANSACTIONAL_ID; type++)
        for (size_t i = 0; i < words->names[type].count; i++)
            combine(words, (klamm_acl){.name = words->names[type].items[i], .resource = type},
                    arena, &acls);
    bool is_narrowed =
        acls.count + words->principals.count + words->hosts.count + words->operations.count > 0;
    if (acls.count == 0)
        combine(words, (klamm_acl){0}, arena, &acls);
    arena_defer(arena, free, acls.items);
    return (struct acl_choice){acls.items, acls.count, is_narrowed};
}

struct acl_choice acl_choice_parse(struct invocation *call, struct command_syntax syntax,
                                   struct command_option extra, int argc, char **argv) {
    struct words words = {syntax.path};
    const struct command_option options[] = {
        {"user", 'u', "NAME", "For the principal User:NAME; * is all.", .texts = &words.users},
        {"principal", 0, "TYPE:NAME", "For this principal.", .texts = &words.principals},
        {"host", 0, "ADDRESS", "From this IP address or CIDR block.", .texts = &words.hosts},
        {"topic", 't', "TOPIC", "On this topic; * is all.", .texts = &words.names[RESOURCE_TOPIC]},
        {"group", 'g', "GROUP", "On this group.", .texts = &words.names[RESOURCE_GROUP]},
        {"transactional-id", 0, "ID", "On this transactional id.",
         .texts = &words.names[RESOURCE_TRANSACTIONAL_ID]},
        {"cluster", 0, NULL, "On the cluster.", .flag = &words.is_cluster},
        {"pattern", 0, "TYPE", "literal or prefixed; or match, to find all that cover a name.",
         .text = &words.pattern},
        {"operation", 'o', "NAME", "Such as read, write, describe-configs or all.",
         .texts = &words.operations},
        {"producer", 0, NULL, "The operations of a producer.", .flag = &words.is_producer},
        {"consumer", 0, NULL, "The operations of a consumer.", .flag = &words.is_consumer},
        {"allow", 0, NULL, "ACLs that allow.", .flag = &words.is_allow},
        {"deny", 0, NULL, "ACLs that deny.", .flag = &words.is_deny},
        extra,
        {0},
    };
    syntax.options = options;
    invocation_parse(call, syntax, argc, argv);
    check_words(&words);
    struct acl_choice choice = choose(&words, &call->arena);
    for (const struct command_option *option = options; option->name; option++)
        if (option->texts)
            ARRAY_FREE(option->texts);
    ARRAY_FREE(&words.names[RESOURCE_CLUSTER]);
    return choice;
}
