#include "fixture.h"
#include "os/file.h"

#define EXPECT_REFUSED(text, message) EXPECT_ERROR(try_load(t, text), INVALID_CONFIG, message)

static const char *listeners_of(struct test *t, const struct broker_config *config) {
    const char *text = "";
    for (size_t i = 0; i < config->listeners.count; i++) {
        const struct listener_config *l = &config->listeners.items[i];
        text =
            arena_printf(t->arena, "%s%s %s|%d as %s|%d%s%s\n", text, l->name, l->bind.host,
                         l->bind.port, l->advertised.host, l->advertised.port,
                         l->is_controller ? " controller" : "", l->is_inter_broker ? " peers" : "");
    }
    return text;
}

TEST(broker_config, every_default_passes_its_own_check_and_every_synonym_exists) {
    const struct setting_table *tables[] = {&broker_settings, &topic_settings};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (size_t j = 0; j < tables[i]->count; j++) {
            const struct setting *row = &tables[i]->rows[j];
            EXPECT(setting_find(tables[i], row->name) == row && row->doc);
            if (row->default_value)
                EXPECT_OK(
                    setting_check(row, &(struct property){row->name, row->default_value}, t->err));
            for (size_t k = 0; k < COUNT_OF(row->synonyms) && row->synonyms[k].name; k++)
                EXPECT(setting_find(&broker_settings, row->synonyms[k].name));
        }
    }
}

TEST(broker_config, with_no_file_is_one_local_node_that_works_at_once) {
    struct broker_config *config = try_load_sources(t, (struct config_sources){0});
    EXPECT_OK(config);
    EXPECT_INT(config->node_id, 1);
    EXPECT_TEXT(listeners_of(t, config), "PLAINTEXT localhost|9092 as localhost|9092 peers\n");
    EXPECT_TEXT(config->log_dirs.items[0], "./klamm-data");
    EXPECT_TEXT(config->metadata_log_dir, "./klamm-data");
    EXPECT_INT(config->offsets_topic_replication_factor, 1);
    EXPECT_INT(config->group_initial_rebalance_delay_ms, 0);
    EXPECT(!broker_config_is_set(config, "num.network.threads") && config->is_http_listener_auto);
    EXPECT_TEXT(test_logged(t), "");
}

TEST(broker_config, with_no_file_a_folder_that_is_given_replaces_ours) {
    const char *override = "log.dirs=/data";
    struct broker_config *config =
        try_load_sources(t, (struct config_sources){.overrides = &override, .override_count = 1});
    EXPECT_OK(config);
    EXPECT_TEXT(config->log_dirs.items[0], "/data");
    EXPECT(!broker_config_is_set(config, "log.dir"));
}

TEST(broker_config, our_sample_loads_without_a_word) {
    struct buffer sample = {0};
    EXPECT_OK(file_read_all("config/server.properties", MIB, &sample, t->err));
    loaded(t, buffer_text(&sample));
    buffer_free(&sample);
    EXPECT_TEXT(test_logged(t), "");
}

TEST(broker_config, takes_the_values_of_kafkas_stock_file) {
    struct broker_config *config = loaded(
        t, "process.roles=broker,controller\nnode.id=1\n"
           "controller.quorum.bootstrap.servers=localhost:9093\n"
           "listeners=PLAINTEXT://:9092,CONTROLLER://:9093\ninter.broker.listener.name=PLAINTEXT\n"
           "advertised.listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093\n"
           "controller.listener.names=CONTROLLER\n"
           "listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,"
           "SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL\n"
           "num.network.threads=3\nnum.io.threads=8\nsocket.send.buffer.bytes=102400\n"
           "socket.receive.buffer.bytes=102400\nsocket.request.max.bytes=104857600\n"
           "log.dirs=/tmp/kraft-combined-logs\nnum.partitions=1\n"
           "num.recovery.threads.per.data.dir=2\noffsets.topic.replication.factor=1\n"
           "share.coordinator.state.topic.replication.factor=1\n"
           "share.coordinator.state.topic.min.isr=1\ntransaction.state.log.replication.factor=1\n"
           "transaction.state.log.min.isr=1\nlog.retention.hours=168\n"
           "log.segment.bytes=1073741824\nlog.retention.check.interval.ms=300000\n");
    EXPECT_TEXT(listeners_of(t, config), "PLAINTEXT |9092 as localhost|9092 peers\n"
                                         "CONTROLLER |9093 as localhost|9093 controller\n");
    EXPECT(config->voter_count == 1 && config->voters[0].node_id == 1);
    EXPECT_TEXT(test_logged(t),
                "INFO ignoring settings that mean nothing to Klamm: num.io.threads\n");
}

TEST(broker_config, fields_are_typed) {
    struct broker_config *config =
        loaded(t, "broker.id=7\ndelete.topic.enable=FALSE\nlog.dirs=/a/, /b\nbroker.rack=\n"
                  "log.cleaner.io.max.bytes.per.second=1e6\nhttp.listener=[::1]:0\n"
                  "log.cleanup.policy=compact, delete\ncompression.type=zstd");
    EXPECT(config->node_id == 7 && !config->delete_topic_enable && !config->broker_rack);
    EXPECT_TEXT(text_list_join(config->log_dirs, t->arena), "/a,/b");
    EXPECT(config->log_cleaner_io_max_bytes_per_second == 1e6);
    EXPECT_TEXT(config->http_listener.host, "::1");
    EXPECT_INT(config->topic_defaults.cleanup_policy, CLEANUP_COMPACT | CLEANUP_DELETE);
    EXPECT_INT(config->topic_defaults.compression_type, TOPIC_COMPRESSION_ZSTD);
}

TEST(broker_config, the_finest_unit_that_is_set_wins) {
    EXPECT_INT(loaded(t, "")->topic_defaults.retention_ms, 7 * DAY_MS);
    EXPECT_INT(loaded(t, "log.retention.hours=-1")->topic_defaults.retention_ms, -1);
    struct broker_config *config =
        loaded(t, "log.retention.hours=2\nlog.retention.minutes=3\nlog.roll.hours=2147483647");
    EXPECT_INT(config->topic_defaults.retention_ms, 3 * MINUTE_MS);
    EXPECT_INT(config->topic_defaults.segment_ms, INT32_MAX * HOUR_MS);
    EXPECT_INT(with_dynamic(t, config, "log.retention.ms=4", "")->topic_defaults.retention_ms, 4);
}

TEST(broker_config, a_bad_value_names_its_place_and_what_is_allowed) {
    EXPECT_REFUSED("\nnum.partitions=lots",
                   "s.properties:2: num.partitions is 'lots'; expected a whole number from 1 to "
                   "2147483647");
    EXPECT_REFUSED("num.partitions=2147483648", "from 1 to 2147483647");
    EXPECT_REFUSED("num.partitions=3 # three", "a comment needs a line of its own");
    EXPECT_REFUSED("log.dirs=\"/data\"", "write it without quotes");
    EXPECT_REFUSED("log.dirs=/a,/a/", "each folder once");
    EXPECT_REFUSED("log.dirs=", "from 1 to 256 folders");
    EXPECT_REFUSED("delete.topic.enable=yes", "expected true or false");
    EXPECT_REFUSED("compression.type=none",
                   "one of producer, uncompressed, gzip, snappy, lz4, zstd");
    EXPECT_REFUSED("log.cleaner.min.cleanable.ratio=NaN", "a number from 0 to 1");
    EXPECT_REFUSED("log.retention.hours=0", "above 0, or -1");
    EXPECT_REFUSED("node.id=1\nbroker.id=2", "the same as node.id");
    EXPECT_REFUSED("group.max.session.timeout.ms=1", "which is 6000");
    EXPECT_REFUSED("http.listener=9404", "expected HOST:PORT");
}

TEST(broker_config, super_users_are_parted_by_semicolons) {
    const struct broker_config *config =
        loaded(t, "authorizer.class.name=" STANDARD_AUTHORIZER " \n"
                  "super.users= User:CN=a,O=b ; ;User:c;");
    EXPECT(config->has_authorizer && config->super_users.count == 2);
    EXPECT_TEXT(config->super_users.items[0], "User:CN=a,O=b");
    EXPECT_TEXT(config->super_users.items[1], "User:c");
    EXPECT(!loaded(t, "authorizer.class.name= ")->has_authorizer);
    EXPECT_REFUSED("super.users=alice", "User:alice;User:bob");
    EXPECT_REFUSED("super.users=User:a,User:b", "between semicolons");
}

TEST(broker_config, promises_that_cannot_be_kept_stop_start_up) {
    EXPECT_REFUSED("authorizer.class.name=Standard", STANDARD_AUTHORIZER);
    EXPECT_REFUSED("listener.name.in.principal.builder.class=Mine", "cannot load Java classes");
    EXPECT_REFUSED("listeners=SSL://:1,C://:2\ncontroller.listener.names=C", "such as C:PLAINTEXT");
    EXPECT_REFUSED("security.inter.broker.protocol=SSL", "a name that is in listeners");
    loaded(t, "authorizer.class.name=\nremote.log.storage.system.enable=FALSE\n"
              "security.inter.broker.protocol=PLAINTEXT");
}

#define COMBINED "listeners=PLAINTEXT://a:9092,C://a:9093\ncontroller.listener.names=C\n"
#define BROKER_ONLY "process.roles=broker\ncontroller.listener.names=C\n"
#define CONTROLLER_ONLY "process.roles=controller\ncontroller.listener.names=C\n"

TEST(voters, come_from_either_key_and_a_node_finds_itself_among_them) {
    struct broker_config *config =
        loaded(t, COMBINED "controller.quorum.voters=3@c:1, 1@a:9093 ,2@[::1]:2");
    assert_int_equal(config->voter_count, 3);
    assert_int_equal(config->voters[1].node_id, 1);
    EXPECT_TEXT(config->voters[2].address.host, "::1");

    config = loaded(t, COMBINED "controller.quorum.bootstrap.servers=b:9093,A:9093,c:9093");
    assert_int_equal(config->voters[0].node_id, -1);
    assert_int_equal(config->voters[1].node_id, 1);
}

TEST(voters, a_node_may_have_one_role_alone) {
    struct broker_config *config = loaded(t, BROKER_ONLY "controller.quorum.voters=7@a:1");
    assert_true(config->is_broker && !config->is_controller);
    config = loaded(t, CONTROLLER_ONLY "listeners=C://:1\nlog.dirs=/a,/b\nmetadata.log.dir=/m");
    assert_true(!config->is_broker && config->is_controller);
    assert_int_equal(config->log_dirs.count, 1);
    EXPECT_TEXT(config->log_dirs.items[0], "/m");
}

TEST(voters, a_list_that_cannot_work_stops_start_up) {
    EXPECT_REFUSED(COMBINED "controller.quorum.voters=1@a:1,2@b:1", "three or more");
    EXPECT_REFUSED(COMBINED "controller.quorum.voters=1@a:1,2@b:1,1@c:1", "1@a:1 and 1@c:1");
    EXPECT_REFUSED(COMBINED "controller.quorum.voters=1@a:1,2@b:1,3@B:1", "2@b:1 and 3@B:1");
    EXPECT_REFUSED(COMBINED "controller.quorum.voters=a:1", "ID@HOST:PORT");
    EXPECT_REFUSED("controller.quorum.voters=2@a:1", "whose node.id is 1");
    EXPECT_REFUSED("controller.quorum.voters=1@a:1,2@b:1,3@c:1", "controller.listener.names");
    EXPECT_REFUSED("controller.quorum.bootstrap.servers=other:9093", "controller.listener.names");
    EXPECT_REFUSED(BROKER_ONLY, "where the controllers are");
    EXPECT_REFUSED(BROKER_ONLY "controller.quorum.voters=1@a:1", "no voter with this node's id");
    EXPECT_REFUSED(BROKER_ONLY "listeners=PLAINTEXT://:1,C://:2", "lacks controller");
    EXPECT_INT(loaded(t, BROKER_ONLY "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,C:"
                                     "SSL\ncontroller.quorum.voters=2@a:1")
                   ->listeners.of_controllers.protocol,
               SECURITY_SSL);
    EXPECT_REFUSED(CONTROLLER_ONLY "listeners=PLAINTEXT://:1,C://:2", "lacks broker");
}

TEST(broker_config, unknown_keys_get_a_hint_and_secrets_stay_out_of_the_log) {
    loaded(t, "offsets.topic.replication.factor=1\nnum.partition=3\nretention.ms=1\n"
              "zookeeper.connect=zk:2181\nssl.key.password=hunter2\nMIIEvQhunter2==");
    EXPECT_TEXT(test_logged(t),
                "WARN s.properties:6: ignoring text that is not a setting\n"
                "WARN s.properties:2: ignoring the unknown setting num.partition; did you mean "
                "num.partitions?\n"
                "WARN s.properties:3: ignoring retention.ms, which is a topic's setting; its "
                "default is set by log.retention.ms\n"
                "WARN s.properties:4: ignoring the unknown setting zookeeper.connect\n"
                "INFO ignoring settings that mean nothing to Klamm: ssl.key.password\n");
}

TEST(listeners, may_be_several_named_and_on_ipv6_or_any_port) {
    struct broker_config *config =
        loaded(t, "listeners=in://[::1]:0, OUT://0.0.0.0:0,ALL://[::]:3,c://h:4\n"
                  "advertised.listeners=out://example.com:443\ncontroller.listener.names=c\n"
                  "inter.broker.listener.name=OUT\n"
                  "listener.security.protocol.map=IN:PLAINTEXT,out:plaintext,ALL:PLAINTEXT,"
                  "C:PLAINTEXT");
    EXPECT_TEXT(listeners_of(t, config), "IN ::1|0 as ::1|0\n"
                                         "OUT 0.0.0.0|0 as example.com|443 peers\n"
                                         "ALL ::|3 as |3\n"
                                         "C h|4 as h|4 controller\n");
}

TEST(listeners, must_agree_with_each_other) {
    EXPECT_REFUSED("listeners=localhost:9092", "NAME://HOST:PORT");
    EXPECT_REFUSED("listeners=PLAINTEXT://h:65536", "from 0 to 65535");
    EXPECT_REFUSED("listeners=PLAINTEXT://h:1,plaintext://h:2", "PLAINTEXT comes twice");
    EXPECT_REFUSED("listeners=A://h:1,B://:1", "A and B to have different ports");
    EXPECT_REFUSED("listeners=A://h:1", "such as A:PLAINTEXT");
    EXPECT_REFUSED("listeners=", "a listener that is not in controller.listener.names");
    EXPECT_REFUSED("controller.listener.names=PLAINTEXT", "a listener that is not in");
    EXPECT_REFUSED("controller.listener.names=C", "only names that are in listeners");
    EXPECT_REFUSED("inter.broker.listener.name=X", "a name that is in listeners");
    EXPECT_REFUSED("advertised.listeners=X://h:1", "unlike X");
    EXPECT_REFUSED("advertised.listeners=PLAINTEXT://0.0.0.0:1", "that clients can reach");
}

TEST(broker_config, dynamic_layers_stack_and_unusable_stored_values_count_as_unset) {
    struct broker_config *base = loaded(t, "max.connections=1\nmessage.max.bytes=10");
    struct broker_config *config =
        with_dynamic(t, base, "max.connections=2\nmessage.max.bytes=20\nnum.partitions=9",
                     "max.connections=3\nmessage.max.bytes=huge\nfrom.the.future=1");
    EXPECT(config->max_connections == 3 && config->num_partitions == 1);
    EXPECT_INT(config->topic_defaults.max_message_bytes, 20);
    EXPECT_INT(with_dynamic(t, config, "", "")->max_connections, 1);

    struct topic_config topic = topic_config_resolve(
        config, parsed(t, "retention.ms=5\nmax.message.bytes=-1\nnew.key=1\ncleanup.policy=\n"
                          "internal.segment.bytes=100\nsegment.bytes=2000000"));
    EXPECT(topic.retention_ms == 5 && topic.max_message_bytes == 20);
    EXPECT(topic.cleanup_policy == 0 && topic.segment_bytes == 100);
}
