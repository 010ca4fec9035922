/* connect/run/pipeline.h: a task's converters and transforms, with its rules for bad records.
 * Threads: the task's. */
#pragma once

#include "connect/run/context.h"
#include "protocol/record.h"

/* The first three are numbered as klamm_part is. */
enum stage {
    STAGE_KEY_CONVERTER = KLAMM_PART_KEY,
    STAGE_VALUE_CONVERTER,
    STAGE_HEADER_CONVERTER,
    STAGE_TRANSFORMATION,
    STAGE_TASK_PUT,
    STAGE_KAFKA_PRODUCE,
};

/* As Kafka spells it. */
const char *stage_name(enum stage stage);

/* What was wrong with a record. */
struct fault {
    enum stage stage;
    const klamm_class *class;
    struct err err;
    bool is_undecided; /* A stop ended the retries, so the record must not be skipped. */
};

struct pipeline;

MUST_USE struct pipeline *pipeline_open(klamm_context *context, struct err *err);
/* Takes NULL. */
void pipeline_close(struct pipeline *pipeline);

/* In both directions a record that is filtered out ends with a null topic. The result borrows from
 * the input and the arena; an encoded one also from the pipeline, until the next. */
MUST_USE bool pipeline_encode(struct pipeline *pipeline, klamm_record *record, klamm_arena *arena,
                              struct record *encoded, struct fault *fault);
/* The record comes with its topic and partition. */
MUST_USE bool pipeline_decode(struct pipeline *pipeline, const struct record *encoded,
                              klamm_arena *arena, klamm_record *record, struct fault *fault);

bool pipeline_tolerates_all(const struct pipeline *pipeline);
/* Logs the fault if that is asked for. True if the record is to be skipped. `place` names it. */
MUST_USE bool pipeline_tolerate(const struct pipeline *pipeline, const struct fault *fault,
                                const char *place, struct err *err);
