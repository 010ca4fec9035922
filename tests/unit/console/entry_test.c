#include "config/jaas.h"
#include "console/entry.h"
#include "support/test.h"

#define SECURED                                                                                    \
    "listeners=NODES://localhost:1,USERS://localhost:2\ninter.broker.listener.name=NODES\n"        \
    "listener.security.protocol.map=NODES:SASL_PLAINTEXT,USERS:SASL_SSL\n"                         \
    "sasl.enabled.mechanisms=OAUTHBEARER,SCRAM-SHA-256\n"                                          \
    "ssl.keystore.location=key.pem\nssl.truststore.location=trust.pem\n"

static void free_entry(void *entry) { entry_free(entry); }

/* For a node whose http.listener is bound at that address. Nothing is opened. */
static const struct entry *decided(struct test *t, const char *bound, const char *settings) {
    struct broker_config *config = broker_config_load(
        &(struct config_sources){"s.properties", bytes_of_text(settings)}, t->err);
    struct address_list addresses;
    EXPECT_OK(config && address_resolve(bound, 1, &addresses, t->err));
    arena_hold(t->arena, config);
    struct console_endpoint endpoints[MAX_LISTENERS];
    for (size_t i = 0; i < config->listeners.count; i++)
        endpoints[i] =
            (struct console_endpoint){&config->listeners.items[i], "broker.test", (int)i + 1};
    struct entry *entry = ARENA_NEW(t->arena, struct entry);
    entry_decide(entry, config, addresses.items, endpoints, config->listeners.count);
    arena_defer(t->arena, free_entry, entry);
    return entry;
}

TEST(entry, a_port_that_others_can_reach_shows_no_records_unasked) {
    static const char *const exposed[] = {"0.0.0.0", "::", "192.0.2.1"};
    for (size_t i = 0; i < COUNT_OF(exposed); i++) {
        EXPECT_CONTAINS(decided(t, exposed[i], "")->refusal, "every record");
        EXPECT_INT(decided(t, exposed[i], "http.listener=https://:1")->kind, ENTRY_SHUT);
        EXPECT_INT(decided(t, exposed[i], "http.console.enable=true")->kind, ENTRY_OPEN);
    }
    EXPECT_INT(decided(t, "::1", "")->kind, ENTRY_OPEN);
}

TEST(entry, nor_does_it_take_passwords_in_the_clear) {
    EXPECT_CONTAINS(decided(t, "0.0.0.0", SECURED)->refusal, "in the clear");
    EXPECT_INT(decided(t, "0.0.0.0", SECURED "http.listener=https://:1")->kind, ENTRY_BY_LOGIN);
    EXPECT_INT(decided(t, "0.0.0.0", SECURED "http.console.enable=true")->kind, ENTRY_BY_LOGIN);
}

TEST(entry, users_log_in_where_clients_do_and_never_get_the_nodes_key) {
    const struct entry *entry = decided(t, "127.0.0.1", SECURED);
    EXPECT_TEXT(properties_get(&entry->client, "bootstrap.servers"), "broker.test:2");
    EXPECT_TEXT(properties_get(&entry->client, "ssl.truststore.location"), "trust.pem");
    EXPECT(!properties_get(&entry->client, "ssl.keystore.location"));
    EXPECT_TEXT(text_list_join(entry->mechanisms, t->arena), "SCRAM-SHA-256");
    EXPECT(entry_knows_host(entry, "broker.test:9404", t->arena));
    entry = decided(t, "127.0.0.1", SECURED "http.console.listener.name=nodes");
    EXPECT_TEXT(properties_get(&entry->client, "bootstrap.servers"), "broker.test:1");
    EXPECT_INT(decided(t, "127.0.0.1", SECURED "sasl.enabled.mechanisms=OAUTHBEARER")->kind,
               ENTRY_SHUT);
}

TEST(entry, any_password_reaches_the_broker_as_typed) {
    const char *password = " \"a\\n\\\" b=\"c\";\n\r\t${env:X} é ";
    struct properties client =
        entry_client_of(decided(t, "127.0.0.1", SECURED), "PLAIN", "u", password);
    struct properties options = {0};
    EXPECT_OK(jaas_read_setting(properties_get(&client, "sasl.jaas.config"), SASL_PLAIN, &options,
                                t->err));
    EXPECT_INT(options.entries.count, 2);
    EXPECT_TEXT(properties_get(&options, "password"), password);
    properties_free(&options);
    properties_free(&client);
}
