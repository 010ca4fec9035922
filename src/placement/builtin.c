#include "placement/builtin.h"

#include "base/text.h"
#include "placement/balanced.h"
#include "placement/striped.h"

static const char *without(const char *name, const char *package) {
    return text_starts_with(name, package) ? name + strlen(package) : name;
}

bool builtin_placer_find(const char *name, struct builtin_placer *placer) {
    name = without(name, "org.apache.kafka.metadata.placement.internal.");
    name = without(name, "org.apache.kafka.metadata.placement.");
    placer->is_balanced = text_equal(name, BALANCED_PLACER_NAME);
    return placer->is_balanced || text_equal(name, STRIPED_PLACER_NAME);
}

bool builtin_placer_place(struct builtin_placer placer, const struct placement_spec *spec,
                          struct usable_brokers brokers, struct rng *rng, struct arena *arena,
                          struct placement *placement, struct err *err) {
    return placer.is_balanced
               ? balanced_place(spec, brokers, placer.priority, rng, arena, placement, err)
               : striped_place(spec, brokers, rng, arena, placement, err);
}
