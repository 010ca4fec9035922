#include "base/metrics.h"

#include <inttypes.h>

void metrics_describe(struct buffer *out, const char *name, const char *type, const char *help) {
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void metrics_sample(struct buffer *out, const char *name, const char *label,
                    const char *label_value, int64_t value) {
    metrics_sample_with(out, name, &(struct metrics_label){label, label_value}, label != NULL,
                        value);
}

void metrics_sample_with(struct buffer *out, const char *name, const struct metrics_label *labels,
                         size_t label_count, int64_t value) {
    buffer_printf(out, "%s", name);
    for (size_t i = 0; i < label_count; i++) {
        buffer_printf(out, "%c%s=\"", i == 0 ? '{' : ',', labels[i].name);
        for (const char *next = labels[i].value; *next; next++) {
            if (strchr("\\\"\n", *next))
                buffer_append(out, "\\", 1);
            buffer_append(out, *next == '\n' ? "n" : next, 1);
        }
        buffer_printf(out, "\"");
    }
    buffer_printf(out, "%s %" PRId64 "\n", label_count > 0 ? "}" : "", value);
}

void metrics_write_one(struct buffer *out, const char *name, const char *type, const char *help,
                       int64_t value) {
    metrics_describe(out, name, type, help);
    metrics_sample(out, name, NULL, NULL, value);
}
