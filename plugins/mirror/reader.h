/* mirror/reader.h: reads one of the mirror's own topics to its end, again and again. */
#pragma once

#include "flow.h"

/* Fill in the first five members, and zero the rest. */
struct mirror_reader {
    struct mirror_flow *flow;
    enum mirror_side side;
    const char *topic;
    /* Gives false for a record that it cannot read, which is passed over. */
    bool (*take)(void *state, const klamm_record *record);
    void *state;

    klamm_consumer *consumer;
    int64_t end_offset;
    bool has_end, has_warned;
};

/* Reads for at most one poll. It is done once it has all that the topic held at the first call
 * since it last was. A topic that does not exist is trouble that may pass. */
klamm_error *mirror_reader_step(struct mirror_reader *reader, bool *is_done);
void mirror_reader_close(struct mirror_reader *reader);
