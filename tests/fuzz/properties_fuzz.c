/* Any file is either refused or gives a config under which a topic can be described. One
 * that starts with "#" and a certain letter is instead another of the texts that people write, or
 * that a node leaves. */
#include "base/logger.h"
#include "config/describe.h"
#include "fuzz.h"
#include "properties/texts.h"

int fuzz_run_count = 6000;

void fuzz_seeds(void (*add)(struct bytes seed)) {
    add(bytes_of_text("node.id=2\nlisteners=A://[::1]:0,\\\n  C://:9093\r\n# x\n"
                      "listener.security.protocol.map:A:PLAINTEXT,C:PLAINTEXT\n"
                      "controller.listener.names C\ncontroller.quorum.voters=2@h:9093\n"));
    add(bytes_of_text("\xef\xbb\xbflog.dirs=/a,/b\\u00e9\\ud83d\\ude00\nlog.retention.hours=-1\n"
                      "log.cleaner.min.cleanable.ratio=1e-3\nlog.cleanup.policy=compact,delete\n"));
    add(bytes_of_text("config.providers=e\nbroker.rack=${e:ZONE}\nconfig.providers.e.class="
                      "org.apache.kafka.common.config.provider.EnvVarConfigProvider\n"));
    add(bytes_of_text("max.connections.per.ip.overrides=10.0.0.5:1000,[::1]:0\n"));
    add(bytes_of_text("retention.ms=5\ncleanup.policy=compact\nmin.cleanable.dirty.ratio=.1\n"));
    add((struct bytes){(const uint8_t *)"\377\376a\0=\0b\0", 8});
    texts_add_seeds(add);
}

static void discard(void *context, enum logger_level level, const char *message) {
    (void)context, (void)level, (void)message;
}

static void use_as_topic_settings(const struct broker_config *config,
                                  const struct properties *stored) {
    struct arena arena = {0};
    ASSERT(topic_config_resolve(config, stored).segment_bytes > 0);
    struct described_settings topic = settings_describe_topic(config, stored, &arena);
    for (int32_t i = 0; i < topic.count; i++) {
        struct err err;
        struct property described = {topic.items[i].name, topic.items[i].value};
        ASSERT(setting_check(setting_find(&topic_settings, described.key), &described, &err));
    }
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const environment[] = {"ZONE=east", NULL};
    logger_set_sink(discard, NULL);
    if (texts_read((struct bytes){data, size}))
        return 0;
    struct config_sources sources = {"fuzz", {data, size}, {environment}};
    struct err err;
    struct broker_config *config = broker_config_load(&sources, &err);
    if (config)
        use_as_topic_settings(config, &config->static_settings);
    else
        ASSERT(err.code == INVALID_CONFIG && err.message[0]);
    shared_unref(config);
    return 0;
}
