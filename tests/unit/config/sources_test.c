#include "base/text.h"
#include "fixture.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define PROVIDERS                                                                                  \
    "config.providers=f,d,e\n"                                                                     \
    "config.providers.f.class=org.apache.kafka.common.config.provider.FileConfigProvider\n"        \
    "config.providers.d.class=org.apache.kafka.common.config.provider.DirectoryConfigProvider\n"   \
    "config.providers.e.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\n"

static bool read_file(const char *path, size_t limit_bytes, struct buffer *out, struct err *err) {
    (void)limit_bytes;
    if (text_equal(path, "/etc/a.properties"))
        buffer_printf(out, "zone = east\n");
    else if (text_equal(path, "/run/secrets/word"))
        buffer_printf(out, "hunter2\n");
    else
        return fail(err, KAFKA_STORAGE_ERROR, "cannot open %s", path);
    return true;
}

static struct broker_config *load_with_providers(struct test *t, const char *text) {
    return try_load_sources(t, (struct config_sources){
                                   "s",
                                   bytes_of_text(arena_printf(t->arena, PROVIDERS "%s", text)),
                                   {WORDS("ZONES=no", "ZONE=west", "LOOP=${e:LOOP}"), read_file},
                               });
}

TEST(sources, the_environment_beats_the_file_and_an_override_beats_both) {
    struct config_sources sources = {
        "s",
        bytes_of_text("num.partitions=2\nbroker.rack=a\ngroup.max.size=7"),
        {WORDS("KAFKA_NUM_PARTITIONS=3", "KAFKA_BROKER_RACK=b", "NUM_PARTITIONS=9")},
        .overrides = WORDS("broker.rack=c=d"),
        .override_count = 1,
    };
    struct broker_config *config = try_load_sources(t, sources);
    EXPECT_OK(config);
    EXPECT_INT(config->group_max_size, 7);
    EXPECT_INT(config->num_partitions, 3);
    EXPECT_TEXT(config->broker_rack, "c=d");

    sources.host.environment = WORDS("KAFKA_NUM_PARTITIONS=0");
    EXPECT_ERROR(try_load_sources(t, sources), INVALID_CONFIG,
                 "environment variable KAFKA_NUM_PARTITIONS: num.partitions is '0'");
    sources.overrides = WORDS("num.partitions");
    EXPECT_ERROR(try_load_sources(t, sources), INVALID_CONFIG, "--override takes KEY=VALUE");
}

TEST(sources, variables_are_spelled_as_in_kafkas_image_and_strangers_are_passed_over) {
    struct config_sources sources = {
        .host = {WORDS("KAFKA_A_B__C___D=1", "KAFKA_PORT=tcp://10.0.0.1:9092", "KAFKA_HEAP_OPTS=x",
                       "KAFKA_SERVICE_HOST=h", "KAFKA_PORT_9092_TCP_ADDR=h",
                       "KAFKA_LOG4J_LOGGERS=", "KAFKA_UI_SERVICE_PORT=1", "KAFKA_UI_PORT=tcp://h:1",
                       "KAFKA_UI_PORT_80_TCP=x")}};
    struct properties *gathered = parsed(t, "");
    EXPECT_OK(config_sources_gather(&sources, gathered, t->err));
    EXPECT(properties_equal(gathered, parsed(t, "a.b_c-d=1")));
}

TEST(providers, fill_in_references_once) {
    struct broker_config *config = load_with_providers(
        t, "broker.rack=${f:/etc/a.properties:zone}/${d:/run/secrets:word}/${e:ZONE}/${e:LOOP}/"
           "${other:x}/${e:open");
    EXPECT_OK(config);
    EXPECT_TEXT(config->broker_rack, "east/hunter2/west/${e:LOOP}/${other:x}/${e:open");
}

TEST(providers, name_what_is_missing) {
    EXPECT_ERROR(load_with_providers(t, "a=${e:NOPE}"), INVALID_CONFIG,
                 "s:5: a: the environment has no variable NOPE");
    EXPECT_ERROR(load_with_providers(t, "a=${f:/etc/a.properties:k}"), INVALID_CONFIG, "no key k");
    EXPECT_ERROR(load_with_providers(t, "a=${d:/x:y}"), INVALID_CONFIG, "cannot open /x/y");
    EXPECT_ERROR(try_load(t, "config.providers=v"), INVALID_CONFIG, "config.providers.v.class");
    EXPECT_ERROR(try_load(t, "config.providers=v\nconfig.providers.v.class=Vault"), INVALID_CONFIG,
                 "is 'Vault'; expected");
}

TEST(providers, keep_within_their_allowed_paths_and_variables) {
#define LIMITS                                                                                     \
    "config.providers.d.param.allowed.paths=/run/secrets/\n"                                       \
    "config.providers.e.param.allowlist.pattern=Z.*E\n"
    EXPECT_OK(load_with_providers(t, LIMITS "broker.rack=${d:/run/secrets:word}${e:ZONE}"));
    EXPECT_ERROR(load_with_providers(t, LIMITS "a=${d:/run/secrets2:w}"), INVALID_CONFIG,
                 "outside");
    EXPECT_ERROR(load_with_providers(t, LIMITS "a=${d:/run/secrets/..:w}"), INVALID_CONFIG,
                 "outside");
    EXPECT_ERROR(load_with_providers(t, LIMITS "a=${e:ZONES}"), INVALID_CONFIG, "does not match");
}

TEST(providers, values_are_never_quoted) {
    EXPECT_ERROR(load_with_providers(t, "num.partitions=${d:/run/secrets:word}"), INVALID_CONFIG,
                 "num.partitions has a bad value from a config provider");
    EXPECT(!strstr(t->err->message, "hunter2"));
}
