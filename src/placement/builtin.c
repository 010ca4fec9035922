#include "placement/builtin.h"

#include "base/text.h"
#include "placement/balanced.h"
#include "placement/striped.h"

bool builtin_placer_find(const char *name, struct builtin_placer *placer) {
    static const char *const packages[] = {"org.apache.kafka.metadata.placement.internal.",
                                           "org.apache.kafka.metadata.placement.", ""};
    const char *const *package = packages;
    while (!text_starts_with(name, *package))
        package++;
    name += strlen(*package);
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
