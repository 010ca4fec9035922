#include "config/alter.h"
#include "config/describe.h"
#include "fixture.h"

#define SWITCH "remote.log.storage.system.enable=true\n"
#define ON SWITCH "remote.log.storage.manager.class.name=S3RemoteStorageManager\n"
#define TIERED "remote.storage.enable=true\n"
#define EXPECT_REFUSED(text, message) EXPECT_ERROR(try_load(t, text), INVALID_CONFIG, message)
#define EXPECT_TOPIC_REFUSED(text, message)                                                        \
    EXPECT_ERROR(check_topic(t, ON, TIERED text), INVALID_CONFIG, message)

static bool check_topic(struct test *t, const char *broker, const char *topic) {
    return settings_check(parsed(t, topic), SCOPE_TOPIC, loaded(t, broker), t->err);
}

TEST(tiering, local_retention_lies_within_the_total_and_the_copy_lag_within_that) {
    EXPECT_OK(check_topic(t, ON,
                          TIERED "retention.ms=9\nlocal.retention.ms=9\n"
                                 "remote.copy.lag.ms=9\nremote.copy.lag.bytes=9"));
    EXPECT_OK(check_topic(t, ON, TIERED "retention.bytes=-7\nlocal.retention.bytes=-1"));
    EXPECT_TOPIC_REFUSED("retention.ms=9\nlocal.retention.ms=10", "retention.ms, which is 9");
    EXPECT_TOPIC_REFUSED("retention.bytes=0\nlocal.retention.bytes=-1", "-1, or no limit");
    EXPECT_TOPIC_REFUSED("retention.bytes=9\nremote.copy.lag.bytes=10", "which comes to 9");
    EXPECT_TOPIC_REFUSED("local.retention.ms=9\nremote.log.copy.disable=true", "expected -2");
    EXPECT_OK(check_topic(t, ON, "retention.ms=9\nlocal.retention.ms=10"));
}

TEST(tiering, a_tiered_topic_is_never_compacted) {
    EXPECT_TOPIC_REFUSED("cleanup.policy=delete,compact", "cannot be compacted");
    const char *compacting = ON "log.cleanup.policy=compact,delete";
    EXPECT_ERROR(check_topic(t, compacting, TIERED), INVALID_CONFIG, "cannot be compacted");
    EXPECT_OK(check_topic(t, compacting, TIERED "cleanup.policy="));
    EXPECT_INT(topic_config_resolve(loaded(t, compacting), parsed(t, TIERED)).cleanup_policy,
               CLEANUP_DELETE);
}

TEST(tiering, a_broker_is_checked_only_when_it_is_on) {
#define ODD(text, message)                                                                         \
    loaded(t, text);                                                                               \
    EXPECT_REFUSED(ON text, message)
    ODD("remote.log.storage.manager.class.name=", "must be S3RemoteStorageManager");
    ODD("remote.log.metadata.manager.class.name=com.example.Mine", "cannot load Java");
    ODD("remote.log.metadata.manager.listener.name=NONE", "one of this broker's listeners");
    ODD("remote.log.metadata.manager.impl.prefix=", "not empty");
    ODD("log.retention.ms=5\nlog.local.retention.ms=6", "at most log.retention.ms");
    loaded(t, ON "remote.log.metadata.manager.listener.name=plaintext");
    loaded(t, SWITCH "process.roles=controller\nlisteners=C://a:1\ncontroller.listener.names=C\n"
                     "controller.quorum.voters=1@a:1");
    EXPECT_ERROR(settings_check(parsed(t, "log.local.retention.ms=-1"), SCOPE_CLUSTER,
                                loaded(t, ON), t->err),
                 INVALID_REQUEST, "at most log.retention.ms");
}

TEST(tiering, pools_have_usable_sizes) {
#define INHERITS "remote.log.manager.copier.thread.pool.size=-1\n"
    EXPECT_INT(loaded(t, INHERITS)->tier_copier_threads, 10);
    EXPECT_INT(loaded(t, INHERITS "remote.log.manager.thread.pool.size=3")->tier_copier_threads, 3);
    EXPECT_INT(loaded(t, "remote.log.reader.threads=2147483647")->tier_reader_threads, 1024);
}

TEST(tiering, keys_under_its_prefixes_are_neither_reported_nor_described) {
    struct broker_config *config =
        loaded(t, ON "remote.log.storage.manager.impl.prefix=store.\nstore.secret=hunter2\n"
                     "rlmm.config.any=hunter2\nrsm.config.stray=hunter2");
    EXPECT(strstr(test_logged(t), "unknown setting rsm.config.stray"));
    EXPECT(!strstr(test_logged(t), "store.secret") && !strstr(test_logged(t), "rlmm.config.any") &&
           !strstr(test_logged(t), "hunter2"));
    struct described_settings all = settings_describe_broker(config, t->arena);
    for (int32_t i = 0; i < all.count; i++)
        EXPECT(!all.items[i].value || !strstr(all.items[i].value, "hunter2"));
    loaded(t, "rlmm.config.any=1");
    EXPECT(strstr(test_logged(t), "mean nothing to Klamm: rlmm.config.any"));
}

TEST(tiering, with_no_file_its_metadata_fits_one_broker) {
#define TOPIC_KEY "rlmm.config.remote.log.metadata.topic."
    const char *words[] = {"remote.log.storage.system.enable=true",
                           "remote.log.storage.manager.class.name=x", TOPIC_KEY "min.isr=2"};
    struct broker_config *config =
        try_load_sources(t, (struct config_sources){.overrides = words, .override_count = 3});
    EXPECT_OK(config);
    EXPECT_TEXT(broker_config_find(config, TOPIC_KEY "replication.factor")->value, "1");
    EXPECT_TEXT(broker_config_find(config, TOPIC_KEY "min.isr")->value, "2");
    EXPECT(!broker_config_is_set(loaded(t, ON), TOPIC_KEY "replication.factor"));
}
