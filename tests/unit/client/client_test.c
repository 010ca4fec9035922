#include "support/test.h"

#include "client/config.h"
#include "client/range_assignor.h"
#include "os/file.h"

static bool parse(struct test *t, const char *text, struct client_config *config) {
    struct properties properties = {0};
    bool ok = properties_parse(&properties, "c", bytes_of_text(text), t->err) &&
              client_config_parse(&properties, t->arena, config, t->err);
    properties_free(&properties);
    return ok;
}

TEST(client_config, idempotence_gives_way_unless_it_was_asked_for) {
    struct client_config config;
    EXPECT_OK(parse(t, "", &config));
    EXPECT(config.enable_idempotence && config.acks == ACKS_ALL);
    EXPECT_OK(parse(t, "acks=1", &config));
    EXPECT(!config.enable_idempotence && config.acks == ACKS_LEADER);
    EXPECT_ERROR(parse(t, "acks=1\nenable.idempotence=true", &config), INVALID_CONFIG,
                 "c:2: enable.idempotence is 'true'; expected false, unless acks is all");
}

TEST(client_config, reads_a_list_of_bootstrap_servers) {
    struct client_config config;
    EXPECT_OK(parse(t, "bootstrap.servers=PLAINTEXT://a:1, [::1]:2,:3", &config));
    EXPECT_TEXT(config.bootstrap_addresses[0].host, "a");
    EXPECT_TEXT(config.bootstrap_addresses[1].host, "::1");
    EXPECT_TEXT(config.bootstrap_addresses[2].host, "localhost");
    EXPECT_ERROR(parse(t, "bootstrap.servers=a", &config), INVALID_CONFIG, "HOST:PORT");
    EXPECT_ERROR(parse(t, "bootstrap.servers=", &config), INVALID_CONFIG, "from 1 to 256");
}

TEST(client_config, never_falls_back_to_plain_text) {
    struct client_config config;
    EXPECT_OK(parse(t, "security.protocol=plaintext", &config));
    EXPECT_ERROR(parse(t, "security.protocol=SASL_SSL", &config), INVALID_CONFIG, "not GSSAPI");
    EXPECT_ERROR(parse(t, "bootstrap.servers=SSL://a:1", &config), INVALID_CONFIG,
                 "security.protocol that asks for TLS");
}

TEST(client_config, the_manual_lists_every_property) {
    struct buffer manual = {0};
    EXPECT_OK(file_read_all("docs/cli.md", MIB, &manual, t->err));
    for (size_t i = 0; i < client_settings.count; i++)
        if (!security_has_key(client_settings.rows[i].name)) /* docs/settings.md has those. */
            EXPECT_CONTAINS(buffer_text(&manual),
                            arena_printf(t->arena, "`%s`", client_settings.rows[i].name));
    buffer_free(&manual);
}

static struct range_member member(struct test *t, const char *id, const char *instance,
                                  const char *topics) {
    struct text_list names = text_list_split(topics, t->arena);
    return (struct range_member){
        id, instance, {.topics = names.items, .topic_count = (int32_t)names.count}};
}

TEST(range_assignor, cuts_each_topic_into_runs_with_static_members_first) {
    struct range_member members[] = {member(t, "b", NULL, "x,y,x"), member(t, "a", NULL, "x,gone"),
                                     member(t, "z", "static", "y,x"), member(t, "c", NULL, "y")};
    const struct range_topic topics[] = {{"x", 7}, {"y", 2}};
    range_assign(members, COUNT_OF(members), topics, COUNT_OF(topics), t->arena);
    const char *text = "";
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        const struct consumer_protocol_assignment *assignment = &members[i].assignment;
        text = arena_printf(t->arena, "%s[%s", text, members[i].member_id);
        for (int32_t j = 0; j < assignment->assigned_partition_count; j++) {
            for (int32_t k = 0; k < assignment->assigned_partitions[j].partition_count; k++)
                text = arena_printf(t->arena, "%s %s%d", text,
                                    assignment->assigned_partitions[j].topic,
                                    assignment->assigned_partitions[j].partitions[k]);
        }
        text = arena_printf(t->arena, "%s]", text);
    }
    EXPECT_TEXT(text, "[z y0 x0 x1 x2][a x3 x4][b x5 x6 y1][c]");
}
