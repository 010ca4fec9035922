#include "config/alter.h"
#include "config/describe.h"
#include "fixture.h"

static bool check(struct test *t, enum settings_scope scope, const char *text) {
    return settings_check(parsed(t, text), scope, loaded(t, ""), t->err);
}

static const struct described_setting *find(struct described_settings all, const char *name) {
    for (int32_t i = 0; i < all.count; i++) {
        if (strcmp(all.items[i].name, name) == 0)
            return &all.items[i];
    }
    FAIL_TEST("%s is not described", name);
}

/* As "VALUE@SOURCE", then each synonym. */
static const char *story(struct test *t, struct described_settings all, const char *name) {
    const struct described_setting *setting = find(all, name);
    const char *text =
        arena_printf(t->arena, "%s@%d", setting->value ? setting->value : "null", setting->source);
    for (int32_t i = 0; i < setting->synonym_count; i++) {
        const struct described_synonym *synonym = &setting->synonyms[i];
        text = arena_printf(t->arena, "%s %s=%s@%d", text, synonym->name,
                            synonym->value ? synonym->value : "null", synonym->source);
    }
    return text;
}

TEST(alter, lists_are_edited_from_their_default) {
    struct properties *settings = parsed(t, "");
    const char *key = "cleanup.policy";
    EXPECT_OK(settings_apply(settings, SCOPE_TOPIC, CONFIG_APPEND, key, "compact, delete", t->err));
    EXPECT_TEXT(properties_get(settings, key), "delete,compact");
    EXPECT_OK(settings_apply(settings, SCOPE_TOPIC, CONFIG_SUBTRACT, key, "delete,x", t->err));
    EXPECT_TEXT(properties_get(settings, key), "compact");
    EXPECT_OK(settings_apply(settings, SCOPE_TOPIC, CONFIG_DELETE, key, NULL, t->err));
    EXPECT_OK(settings_apply(settings, SCOPE_TOPIC, CONFIG_DELETE, "never.was", NULL, t->err));
    EXPECT_INT(settings->entries.count, 0);
}

TEST(alter, bad_operations_have_kafkas_codes) {
    struct properties *settings = parsed(t, "");
#define APPLY(...) settings_apply(settings, SCOPE_TOPIC, __VA_ARGS__, t->err)
    EXPECT_ERROR(APPLY(CONFIG_SET, "retension.ms", "1"), INVALID_CONFIG, "mean retention.ms?");
    EXPECT_ERROR(APPLY(CONFIG_APPEND, "retention.ms", "1"), INVALID_CONFIG, "not a list");
    EXPECT_ERROR(APPLY(CONFIG_SET, "retention.ms", NULL), INVALID_REQUEST, "is null");
    EXPECT_ERROR(APPLY(4, "retention.ms", "1"), INVALID_REQUEST, "operation is 4");
    const char *huge = arena_printf(t->arena, "%0*d", SETTING_MAX_VALUE_BYTES, 0);
    EXPECT_ERROR(APPLY(CONFIG_APPEND, "cleanup.policy", huge), INVALID_CONFIG, "limit is 32767");
    EXPECT_INT(settings->entries.count, 0);
}

TEST(alter, a_topic_takes_what_tools_set_but_no_false_promise) {
    EXPECT_OK(check(t, SCOPE_TOPIC,
                    "leader.replication.throttled.replicas=0:1, 1:2\n"
                    "follower.replication.throttled.replicas=*\n"
                    "unclean.leader.election.enable=true\nmin.insync.replicas=2"));
    EXPECT_ERROR(check(t, SCOPE_TOPIC, "leader.replication.throttled.replicas=1"), INVALID_CONFIG,
                 "PARTITION:BROKER");
    EXPECT_ERROR(check(t, SCOPE_TOPIC, "remote.storage.enable=true"), INVALID_CONFIG, "is off");
    EXPECT_ERROR(check(t, SCOPE_TOPIC, "min.compaction.lag.ms=2\nmax.compaction.lag.ms=1"),
                 INVALID_CONFIG, "at most max.compaction.lag.ms");
}

TEST(alter, a_broker_takes_only_changes_that_will_work) {
    EXPECT_OK(check(t, SCOPE_CLUSTER, "log.retention.ms=-5\nmin.insync.replicas=2"));
    EXPECT_ERROR(check(t, SCOPE_BROKER, "min.insync.replicas=2"), INVALID_CONFIG, "one broker");
    EXPECT_ERROR(check(t, SCOPE_BROKER, "num.partitions=2"), INVALID_REQUEST, "restart");
    EXPECT_ERROR(check(t, SCOPE_BROKER, "ssl.key.password=x"), INVALID_REQUEST, "cannot change");
    EXPECT_OK(check(t, SCOPE_BROKER, "listener.name.a.ssl.key.password=x"));
    EXPECT_ERROR(check(t, SCOPE_CLUSTER, "listener.name.a.ssl.key.password=x"), INVALID_REQUEST,
                 "one broker at a time");
    EXPECT_ERROR(check(t, SCOPE_CLUSTER, "log.roll.ms=0"), INVALID_REQUEST, "from 1 up");
}

TEST(describe, shows_each_layer_as_a_synonym) {
    struct broker_config *config = with_dynamic(t, loaded(t, "log.retention.hours=1"),
                                                "log.retention.ms=30", "log.retention.ms=20");
    struct described_settings topic =
        settings_describe_topic(config, parsed(t, "retention.ms=+010"), t->arena);
    EXPECT_TEXT(story(t, topic, "retention.ms"),
                "10@1 retention.ms=10@1 log.retention.ms=20@2 log.retention.ms=30@3 "
                "log.retention.hours=1@4 log.retention.hours=168@5");
    EXPECT_TEXT(story(t, topic, "segment.ms"), "604800000@5");
    EXPECT_TEXT(story(t, settings_describe_broker(config, t->arena), "log.retention.hours"),
                "1@4 log.retention.hours=1@4 log.retention.hours=168@5");
    struct described_settings cluster = settings_describe_cluster(config, t->arena);
    EXPECT_INT(cluster.count, 1);
    EXPECT_TEXT(story(t, cluster, "log.retention.ms"), "30@3 log.retention.ms=30@3");
}

TEST(describe, hides_secrets) {
    struct described_settings all =
        settings_describe_broker(loaded(t, "ssl.key.password=hunter2"), t->arena);
    EXPECT_TEXT(story(t, all, "ssl.key.password"), "null@4 ssl.key.password=null@4");
    EXPECT(find(all, "ssl.key.password")->is_sensitive);
}

TEST(describe, prints_numbers_as_java_does) {
    const struct setting *row =
        setting_find(&broker_settings, "log.cleaner.io.max.bytes.per.second");
    static const char *const cases[][2] = {
        {"0", "0.0"},
        {"1e-1", "0.1"},
        {".25", "0.25"},
        {"0.001", "0.001"},
        {"1e-4", "1.0E-4"},
        {"1e6", "1000000.0"},
        {"1e7", "1.0E7"},
        {"123.456", "123.456"},
        {"1.7976931348623157E308", "1.7976931348623157E308"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_TEXT(setting_normalize(row, cases[i][0], t->arena), cases[i][1]);
}

TEST(describe, what_is_writable_is_accepted_when_written_back) {
    struct broker_config *config = loaded(t, "log.retention.hours=-3");
    struct described_settings lists[] = {
        [SCOPE_TOPIC] = settings_describe_topic(config, NULL, t->arena),
        [SCOPE_CLUSTER] = settings_describe_broker(config, t->arena),
    };
    for (enum settings_scope scope = SCOPE_TOPIC; scope <= SCOPE_CLUSTER; scope += SCOPE_CLUSTER) {
        struct properties *settings = parsed(t, "");
        for (int32_t i = 0; i < lists[scope].count; i++) {
            const struct described_setting *setting = &lists[scope].items[i];
            if (setting->value && !setting->is_read_only)
                properties_set(settings, setting->name, setting->value);
        }
        properties_remove(settings, CORDONS_KEY); /* It is for one broker at a time. */
        EXPECT(settings->entries.count > 30);
        EXPECT_OK(settings_check(settings, scope, config, t->err));
    }
}

TEST(group, a_duration_is_read_as_java_reads_it) {
    struct share_reset reset;
    EXPECT(share_reset_parse("by_duration:P1DT2H3M4.5S", &reset));
    EXPECT_INT(reset.duration_ms, DAY_MS + 2 * HOUR_MS + 3 * MINUTE_MS + 4500);
    EXPECT(share_reset_parse("by_duration:pt90m", &reset));
    EXPECT_INT(reset.duration_ms, 90 * MINUTE_MS);
    const char *const bad[] = {
        "by_duration:",      "by_duration:P",      "by_duration:P1DT", "by_duration:P1M",
        "by_duration:-PT1H", "by_duration:PT1S1H", "by_duration",      "none"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT(!share_reset_parse(bad[i], &reset));
}

TEST(group, a_value_out_of_bounds_is_refused_and_a_stored_one_is_brought_within_them) {
    struct broker_config *config = loaded(t, "");
    struct properties *settings = parsed(t, "consumer.session.timeout.ms=90000");
    EXPECT_ERROR(settings_check(settings, SCOPE_GROUP, config, t->err), INVALID_CONFIG,
                 "at most group.consumer.max.session.timeout.ms, which is 60000");
    EXPECT_INT(group_config_resolve(config, settings).consumer_session_timeout_ms, 60000);
    EXPECT_ERROR(try_load(t, "group.share.heartbeat.interval.ms=100"), INVALID_CONFIG,
                 "s.properties:1: group.share.heartbeat.interval.ms is '100'; expected at least");
}
