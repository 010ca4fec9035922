#include "config/jaas.h"
#include "config/principal_rules.h"
#include "fixture.h"

#define PLAIN "org.apache.kafka.common.security.plain.PlainLoginModule"
#define SCRAM "org.apache.kafka.common.security.scram.ScramLoginModule"

static const char *text_of_take(struct test *t, struct properties *options) {
    const char *text = "";
    for (size_t i = 0; i < options->entries.count; i++)
        text = arena_printf(t->arena, "%s%s=<%s>", text, options->entries.items[i].key,
                            options->entries.items[i].value);
    properties_free(options);
    return text;
}

static const char *options_of(struct test *t, const char *setting) {
    struct properties options = {0};
    bool ok = jaas_read_setting(setting, SASL_PLAIN, &options, t->err);
    const char *text = text_of_take(t, &options);
    return ok ? text : NULL;
}

TEST(jaas, quotes_escapes_comments_and_space_are_read_as_java_reads_them) {
    EXPECT_TEXT(
        options_of(t, " " PLAIN
                      "\tREQUIRED a = b-1\r\n c='d \"e' // f\n /* g; */ h=\"i\\\"\\\\\\t;//\" ; "),
        "a=<b-1>c=<d \"e>h=<i\"\\\t;//>");
}

TEST(jaas, a_slip_is_named_by_its_line_and_nothing_is_quoted) {
    EXPECT_ERROR(options_of(t, PLAIN " required\npassword=\"hunter2;"), INVALID_CONFIG,
                 "line 2: a quote is not closed");
    EXPECT_ERROR(options_of(t, PLAIN " required password=hunter2!;"), INVALID_CONFIG,
                 "needs quotes");
    EXPECT(!strstr(t->err->message, "hunter2"));
    EXPECT_ERROR(options_of(t, PLAIN " password=\"x\";"), INVALID_CONFIG, "expected `required`");
    EXPECT_ERROR(options_of(t, SCRAM " required;"), INVALID_CONFIG,
                 "PLAIN needs Kafka's PlainLoginModule");
    EXPECT_ERROR(options_of(t, "com.example.PlainLoginModule required;"), INVALID_CONFIG,
                 "no other module");
}

TEST(jaas, a_file_gives_the_mechanisms_own_module_in_the_section) {
    static const char file[] =
        "KafkaClient { " SCRAM " required a=\"1\"; };\n"
        "in.KafkaServer { " PLAIN " required b=\"2\"; " SCRAM " required c=\"3\"; };";
    struct properties options = {0};
    bool has_section;
    EXPECT_OK(
        jaas_read_file(file, "IN.KafkaServer", SASL_SCRAM_SHA_512, &options, &has_section, t->err));
    EXPECT_TEXT(text_of_take(t, &options), "c=<3>");
    EXPECT_OK(jaas_read_file(file, "KafkaServer", SASL_PLAIN, &options, &has_section, t->err));
    EXPECT(!has_section && options.entries.count == 0);
}

static const char *mapped(struct test *t, const char *text, const char *subject) {
    struct principal_rules *rules = principal_rules_parse(text, t->err);
    EXPECT_OK(rules);
    struct buffer name = {0};
    const char *result = principal_rules_apply(rules, subject, &name)
                             ? arena_text(t->arena, buffer_text(&name))
                             : "none";
    buffer_free(&name);
    principal_rules_free(rules);
    return result;
}

TEST(principal_rules, the_first_that_matches_the_whole_subject_gives_the_name) {
    static const char rules[] = "RULE:CN=([^,]*),OU=A/$1/U ,\n RULE:CN=(.*),OU=(.*)/$1\\/$20$3/L,";
    EXPECT_TEXT(mapped(t, rules, "CN=Ann,OU=A"), "ANN");
    EXPECT_TEXT(mapped(t, rules, "CN=Ann,OU=AB"), "ann/ab0$3");
    EXPECT_TEXT(mapped(t, rules, "O=X,CN=Ann,OU=A"), "none");
    EXPECT_TEXT(mapped(t, NULL, "CN=Ann"), "CN=Ann");
    EXPECT_ERROR(principal_rules_parse("DEFAULT,RULE:a/b", t->err), INVALID_CONFIG,
                 "rule 2 is neither");
    EXPECT_ERROR(principal_rules_parse("RULE:(/b/", t->err), INVALID_CONFIG,
                 "the pattern of rule 1");
}

TEST(principal_rules, one_that_takes_too_long_does_not_fall_through_to_the_next) {
    EXPECT_TEXT(
        mapped(t, "RULE:CN=(a+)+b?c/x/,DEFAULT", "CN=aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!c"),
        "none");
}

TEST(security, a_mechanisms_key_goes_before_its_listeners_and_that_before_the_nodes) {
    struct broker_config *config =
        loaded(t, "listeners=A://:1,B://:2\nlistener.security.protocol.map=A:SASL_SSL,B:SSL\n"
                  "ssl.client.auth=required\nconnections.max.reauth.ms=1\n"
                  "listener.name.a.connections.max.reauth.ms=2\nlistener.name.a.plain.connections."
                  "max.reauth.ms=3");
    struct properties plain = security_of_listener(config, "A", "PLAIN"),
                      scram = security_of_listener(config, "A", "SCRAM-SHA-256"),
                      other = security_of_listener(config, "B", "PLAIN");
    EXPECT_TEXT(text_of_take(t, &plain), "connections.max.reauth.ms=<3>");
    EXPECT_TEXT(text_of_take(t, &scram), "connections.max.reauth.ms=<2>");
    EXPECT_TEXT(text_of_take(t, &other), "connections.max.reauth.ms=<1>ssl.client.auth=<required>");
}
