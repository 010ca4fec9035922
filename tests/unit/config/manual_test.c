/* Prints the tables of docs/settings.md, and checks or rewrites the copy there. */
#include "base/text.h"
#include "config/setting.h"
#include "os/file.h"
#include "support/test.h"

#define MANUAL "docs/settings.md"
#define UPDATE_COMMAND "KLAMM_UPDATE_DOCS=1 build/asan/test_config manual"

static void print_default(const struct setting *setting, struct buffer *out) {
    if (text_equal(setting->default_value, "9223372036854775807") ||
        text_equal(setting->default_value, "1.7976931348623157E308"))
        buffer_printf(out, "no limit");
    else if (setting->default_value && *setting->default_value)
        buffer_printf(out, "`%s`", setting->default_value);
}

static void print_honoured(const struct setting_table *table, struct buffer *out) {
    bool is_brokers = table == &broker_settings;
    buffer_printf(out, "| Key | Default | Allowed | %s | Meaning |\n|---|---|---|---|---|\n",
                  is_brokers ? "Dynamic" : "Default set by");
    for (const struct setting *row = table->rows; row < table->rows + table->count; row++) {
        if (row->support != SETTING_HONOURED)
            continue;
        buffer_printf(out, "| `%s` | ", row->name);
        print_default(row, out);
        buffer_printf(out, " | ");
        setting_print_allowed(row, out);
        buffer_printf(out, " | %s", row->is_dynamic ? "yes" : "");
        if (row->synonyms[0].name)
            buffer_printf(out, "`%s`", row->synonyms[0].name);
        buffer_printf(out, " | %s |\n", row->doc);
    }
}

static void print_by_reason(const struct setting_table *table, enum setting_support support,
                            struct buffer *out) {
    buffer_printf(out, "| Why | Keys |\n|---|---|\n");
    struct properties printed = {0};
    const struct setting *end = table->rows + table->count;
    for (const struct setting *first = table->rows; first < end; first++) {
        if (first->support != support || properties_find(&printed, first->doc))
            continue;
        properties_set(&printed, first->doc, "");
        buffer_printf(out, "| %s | ", first->doc);
        for (const struct setting *row = first; row < end; row++) {
            if (row->support == support && text_equal(row->doc, first->doc))
                buffer_printf(out, "%s`%s`", row == first ? "" : ", ", row->name);
        }
        buffer_printf(out, " |\n");
    }
    properties_free(&printed);
}

static void print_tables(struct buffer *out) {
    buffer_printf(out, "\n## Broker settings\n\n");
    print_honoured(&broker_settings, out);
    buffer_printf(out, "\n### Refused\n\nAny value but Kafka's default stops start-up.\n\n");
    print_by_reason(&broker_settings, SETTING_REFUSED, out);
    buffer_printf(out, "\n### Ignored\n\nThose that are set are listed once at start-up, as are "
                       "keys under `listener.name.` that are not of TLS or SASL and, while tiered "
                       "storage is off, those under "
                       "`rsm.config.` and `rlmm.config.`.\n\n");
    print_by_reason(&broker_settings, SETTING_IGNORED, out);
    buffer_printf(out, "\n## Topic settings\n\n");
    print_honoured(&topic_settings, out);
    buffer_printf(out, "\n### Refused on a topic\n\nOnly Kafka's default is accepted.\n\n");
    print_by_reason(&topic_settings, SETTING_REFUSED, out);
    buffer_printf(out, "\n### Stored without effect\n\nTools set or copy these, so they are "
                       "checked, stored and described.\n\n");
    print_by_reason(&topic_settings, SETTING_IGNORED, out);
    buffer_printf(out, "\n## Group settings\n\n");
    print_honoured(&group_settings, out);
}

TEST(manual, matches_the_tables) {
    struct buffer stored = {0}, fresh = {0};
    EXPECT_OK(file_read_all(MANUAL, MIB, &stored, t->err));
    const char *text = buffer_text(&stored), *marker = strstr(text, UPDATE_COMMAND);
    EXPECT(marker);
    buffer_append(&fresh, text, (size_t)(marker - text) + strcspn(marker, "\n") + 1);
    print_tables(&fresh);
    bool is_current = bytes_equal(buffer_bytes(&stored), buffer_bytes(&fresh));
    if (getenv("KLAMM_UPDATE_DOCS"))
        is_current = file_replace(MANUAL, buffer_bytes(&fresh), UNSYNCED, t->err);
    buffer_free(&stored);
    buffer_free(&fresh);
    if (!is_current)
        FAIL_TEST(MANUAL " is stale; run " UPDATE_COMMAND);
}
