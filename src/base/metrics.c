#include "base/metrics.h"

#include <inttypes.h>

void metrics_describe(struct buffer *out, const char *name, const char *type, const char *help) {
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void metrics_sample(struct buffer *out, const char *name, const char *label,
                    const char *label_value, int64_t value) {
    buffer_printf(out, "%s", name);
    if (label) {
        buffer_printf(out, "{%s=\"", label);
        for (const char *next = label_value; *next; next++) {
            if (strchr("\\\"\n", *next))
                buffer_append(out, "\\", 1);
            buffer_append(out, *next == '\n' ? "n" : next, 1);
        }
        buffer_printf(out, "\"}");
    }
    buffer_printf(out, " %" PRId64 "\n", value);
}
