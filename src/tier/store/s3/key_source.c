#include "tier/store/s3/key_source.h"

#include "base/text.h"
#include "tier/store/s3/url.h"

#include <strings.h>

/* Each choose_ function leaves the source's name null if it does not apply. */
struct choice {
    struct store_settings *settings;
    const char *region;
    struct arena *arena;
    struct key_source *source;
};

char *aws_endpoint(const char *service, const char *region, struct arena *arena) {
    return arena_printf(arena, "https://%s.%s.amazonaws.com%s", service, region,
                        text_starts_with(region, "cn-") ? ".cn" : "");
}

static const char *variable(const struct choice *choice, const char *name) {
    return aws_variable(name, choice->arena);
}

static const char *setting(const struct choice *choice, const char *name) {
    const char *value = store_setting_text(choice->settings, name);
    return value ? text_trimmed(value, strlen(value), choice->arena) : NULL;
}

static bool use_fixed(const struct choice *choice, const char *name, struct aws_keys keys,
                      struct err *err) {
    if (!keys.id && !keys.secret && !keys.token)
        return true;
    *choice->source = (struct key_source){name, keys};
    return aws_keys_check(&keys, err);
}

static bool choose_settings(const struct choice *choice, struct err *err) {
    struct aws_keys keys = {setting(choice, "storage.aws.access.key.id"),
                            setting(choice, "storage.aws.secret.access.key"),
                            setting(choice, "storage.aws.session.token")};
    const char *prefix = choice->settings->config->tier_store_prefix;
    return use_fixed(choice, arena_printf(choice->arena, "%sstorage.aws.*", prefix), keys, err);
}

static bool choose_variables(const struct choice *choice, struct err *err) {
    struct aws_keys keys = {variable(choice, "AWS_ACCESS_KEY_ID"),
                            variable(choice, "AWS_SECRET_ACCESS_KEY")};
    keys.token = keys.id ? variable(choice, "AWS_SESSION_TOKEN") : NULL;
    return use_fixed(choice, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", keys, err);
}

static bool use_web_identity(const struct choice *choice, struct role role, struct err *err) {
    const char *endpoint = variable(choice, "AWS_ENDPOINT_URL_STS");
    endpoint = endpoint ? endpoint : variable(choice, "AWS_ENDPOINT_URL");
    endpoint = endpoint ? endpoint : aws_endpoint("sts", choice->region, choice->arena);
    role.url = endpoint;
    if (!role.session_name)
        role.session_name =
            arena_printf(choice->arena, "klamm-%d", choice->settings->config->node_id);
    *choice->source = (struct key_source){"the web identity", .ask = role_ask_sts, .role = role};
    struct url url;
    if (!url_parse(endpoint, choice->arena, &url))
        return fail(err, INVALID_CONFIG, "the endpoint of STS is not a URL; " URL_EXPECTED);
    return role.arn || fail(err, INVALID_CONFIG,
                            "there is a token file but no role; set AWS_ROLE_ARN, or role_arn "
                            "beside a profile's web_identity_token_file");
}

static bool choose_web_identity(const struct choice *choice, struct err *err) {
    struct role role = {.token_file = variable(choice, "AWS_WEB_IDENTITY_TOKEN_FILE"),
                        .arn = variable(choice, "AWS_ROLE_ARN"),
                        .session_name = variable(choice, "AWS_ROLE_SESSION_NAME")};
    return !role.token_file || use_web_identity(choice, role, err);
}

static const char *entry(const struct properties *profile, const char *key, struct arena *arena) {
    return arena_text(arena, properties_get(profile, key));
}

static struct aws_keys keys_in(const struct properties *profile, struct arena *arena) {
    return (struct aws_keys){entry(profile, "aws_access_key_id", arena),
                             entry(profile, "aws_secret_access_key", arena),
                             entry(profile, "aws_session_token", arena)};
}

static bool use_profile(const struct choice *choice, struct profile_files files,
                        const struct properties *profile, struct err *err) {
    static const char *const unsupported[] = {"role_arn", "credential_process", "sso_session",
                                              "sso_start_url"};
    struct arena *arena = choice->arena;
    struct role role = {.token_file = entry(profile, "web_identity_token_file", arena),
                        .arn = entry(profile, "role_arn", arena),
                        .session_name = entry(profile, "role_session_name", arena)};
    if (role.token_file)
        return use_web_identity(choice, role, err);
    struct aws_keys keys = keys_in(profile, arena);
    const char *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(unsupported); i++)
        found = properties_get(profile, unsupported[i]) ? unsupported[i] : NULL;
    if (!found && !keys.id && !keys.secret)
        return true;
    *choice->source = (struct key_source){arena_printf(arena, "the profile '%.60s'", files.name),
                                          .profile = files};
    if (found)
        return fail(err, INVALID_CONFIG,
                    "it has %s, which Klamm cannot use; expected keys, or web_identity_token_file",
                    found);
    return aws_keys_check(&keys, err);
}

static bool choose_profile(const struct choice *choice, struct err *err) {
    struct profile_files files = profile_files_find(choice->arena);
    struct properties profile = {0};
    bool ok = profile_read(&files, &profile, err) && use_profile(choice, files, &profile, err);
    properties_free(&profile);
    return ok;
}

/* Keys may travel in the clear only on this machine, or from the agents of ECS and EKS. */
static bool is_safe_for_keys(const struct url *url) {
    static const char *const hosts[] = {"localhost", "::1", "169.254.170.2", "169.254.170.23",
                                        "fd00:ec2::23"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        if (strcasecmp(url->host, hosts[i]) == 0)
            return true;
    return text_equal(url->scheme, "https") ||
           (url->has_numeric_host && text_starts_with(url->host, "127."));
}

static bool choose_container(const struct choice *choice, struct err *err) {
    const char *path = variable(choice, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    struct role role = {path ? arena_printf(choice->arena, "http://169.254.170.2%s", path)
                             : variable(choice, "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
                        variable(choice, "AWS_CONTAINER_AUTHORIZATION_TOKEN"),
                        variable(choice, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")};
    if (!role.url)
        return true;
    *choice->source =
        (struct key_source){"the container's role", .ask = role_ask_container, .role = role};
    struct url url;
    return (url_parse(role.url, choice->arena, &url) && is_safe_for_keys(&url)) ||
           fail(err, INVALID_CONFIG, "%s",
                path ? "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI must be a path"
                     : "AWS_CONTAINER_CREDENTIALS_FULL_URI must be an https URL, or an http one of "
                       "a loopback address or of the agent of ECS or EKS");
}

static bool variable_is(const struct choice *choice, const char *name, const char *value) {
    const char *found = variable(choice, name);
    return found && strcasecmp(found, value) == 0;
}

static bool choose_instance(const struct choice *choice, struct err *err) {
    if (variable_is(choice, "AWS_EC2_METADATA_DISABLED", "true"))
        return true;
    const char *endpoint = variable(choice, "AWS_EC2_METADATA_SERVICE_ENDPOINT");
    if (!endpoint)
        endpoint = variable_is(choice, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", "IPv6")
                       ? "http://[fd00:ec2::254]"
                       : "http://169.254.169.254";
    *choice->source =
        (struct key_source){"the instance's role, as no others are set", .ask = role_ask_instance};
    struct url url;
    if (!url_parse(endpoint, choice->arena, &url))
        return fail(err, INVALID_CONFIG,
                    "AWS_EC2_METADATA_SERVICE_ENDPOINT is not a URL; " URL_EXPECTED);
    choice->source->role.url = url_base(&url, choice->arena);
    return true;
}

bool key_source_choose(struct store_settings *settings, const char *region, struct arena *arena,
                       struct key_source *source, struct err *err) {
    static bool (*const choosers[])(const struct choice *, struct err *) = {
        choose_settings, choose_variables, choose_web_identity,
        choose_profile,  choose_container, choose_instance};
    struct choice choice = {settings, region, arena, source};
    *source = (struct key_source){0};
    for (size_t i = 0; !source->name && i < COUNT_OF(choosers); i++)
        if (!choosers[i](&choice, err))
            return source->name && err_prefix(err, "S3's keys from %s", source->name);
    const char *prefix = settings->config->tier_store_prefix;
    return source->name ||
           fail(err, INVALID_CONFIG,
                "there are no keys for S3: set %sstorage.aws.access.key.id and "
                "%sstorage.aws.secret.access.key, or give them by AWS's variables, a profile or a "
                "role (AWS_EC2_METADATA_DISABLED rules out the instance's)",
                prefix, prefix);
}

bool key_source_ask(const struct key_source *source, struct connections *connections,
                    const struct store_call *call, struct arena *arena, struct grant *grant,
                    struct err *err) {
    *grant = (struct grant){source->fixed, INT64_MAX};
    if (source->ask)
        return source->ask(&source->role, connections, call, arena, grant, err);
    if (!source->profile.name)
        return true;
    struct properties profile = {0};
    bool ok = profile_read(&source->profile, &profile, err);
    grant->keys = keys_in(&profile, arena);
    properties_free(&profile);
    return ok && aws_keys_check(&grant->keys, err);
}
