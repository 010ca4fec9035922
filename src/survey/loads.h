/* survey/loads.h: what each broker and rack holds, how uneven that is, and what the loss of a rack
 * would take down. */
#pragma once

#include "placement/racks.h"
#include "placement/skew.h"
#include "survey/placement_view.h"

enum measure {
    MEASURE_REPLICAS,
    MEASURE_LEADERS,
    MEASURE_PREFERRED_LEADERS,
    MEASURE_BYTES,
    MEASURE_COUNT
};

struct load {
    int64_t of[MEASURE_COUNT];
};

struct rack_load {
    struct load load;
    int broker_count, offline_count, read_only_count; /* The last two if it is lost. */
};

struct risk {
    int32_t partition, rack;
    bool goes_offline; /* Else it only falls under its minimum. */
};

struct loads {
    const struct placement_view *view;
    struct racks racks;
    struct load *brokers;
    struct rack_load *rack_loads;
    struct skew skews[MEASURE_COUNT]; /* Among the brokers that run and are not cordoned. */
    ARRAY(struct risk) risks;
};

/* The caller frees its risks, which are the worst first. */
struct loads loads_of(const struct placement_view *view, struct arena *arena);

/* "serving", "fenced", "cordoned" or "unknown". */
const char *layout_broker_state(const struct layout_broker *broker);
