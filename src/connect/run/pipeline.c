#include "connect/run/pipeline.h"

#include "base/text.h"
#include "client/deadline.h"
#include "connect/sdk/arena.h"

enum { FIRST_RETRY_DELAY_MS = 300 };

/* A converter, transform or predicate. */
struct instance {
    const klamm_class *class; /* Null if there is none. */
    void *state;
};

struct step {
    struct instance transform, predicate;
    bool is_negated;
};

struct pipeline {
    klamm_context *context;
    struct instance converters[KLAMM_PART_HEADER + 1];
    struct step *steps;
    size_t step_count;
    int64_t retry_timeout_ms, max_retry_delay_ms;
    bool tolerates_all, logs_faults, logs_places;
    struct buffer headers;
};

/* The tries at one stage of one record. A zeroed one is ready. */
struct attempts {
    int count;
    int64_t deadline_ms;
};

const char *stage_name(enum stage stage) {
    static const char *const names[] = {
        NULL,       "KEY_CONVERTER", "VALUE_CONVERTER", "HEADER_CONVERTER", "TRANSFORMATION",
        "TASK_PUT", "KAFKA_PRODUCE"};
    return names[stage];
}

static const klamm_converter_class *as_converter(const struct instance *instance) {
    return (const klamm_converter_class *)instance->class;
}

static const klamm_transform_class *as_transform(const struct instance *instance) {
    return (const klamm_transform_class *)instance->class;
}

static const klamm_predicate_class *as_predicate(const struct instance *instance) {
    return (const klamm_predicate_class *)instance->class;
}

/* Opening and closing */

static klamm_error *call_open(struct instance *instance, const klamm_config *config,
                              klamm_part part) {
    void **state = &instance->state;
    switch (instance->class->kind) {
    case KLAMM_KIND_CONVERTER:
        return as_converter(instance)->open ? as_converter(instance)->open(config, part, state)
                                            : NULL;
    case KLAMM_KIND_TRANSFORM:
        return as_transform(instance)->open ? as_transform(instance)->open(config, state) : NULL;
    default:
        return as_predicate(instance)->open ? as_predicate(instance)->open(config, state) : NULL;
    }
}

static bool instance_open(struct instance *instance, const klamm_config *config, klamm_part part,
                          struct err *err) {
    instance->class = config ? config->class : NULL;
    if (!config || error_check_take(call_open(instance, config, part), err))
        return true;
    if (!instance->state)
        instance->class = NULL;
    return err_prefix(err, "%s", config->class->name);
}

static void instance_close(const struct instance *instance) {
    if (!instance->class)
        return;
    klamm_kind kind = instance->class->kind;
    void (*close)(void *) = kind == KLAMM_KIND_CONVERTER   ? as_converter(instance)->close
                            : kind == KLAMM_KIND_TRANSFORM ? as_transform(instance)->close
                                                           : as_predicate(instance)->close;
    if (close)
        close(instance->state);
}

struct pipeline *pipeline_open(klamm_context *context, struct err *err) {
    const struct spec *spec = context->spec;
    struct pipeline *pipeline = NEW(struct pipeline);
    *pipeline = (struct pipeline){
        .context = context,
        .steps = NEW_ARRAY(struct step, spec->transforms.count),
        .step_count = spec->transforms.count,
        .retry_timeout_ms = klamm_config_integer(spec->common, "errors.retry.timeout"),
        .max_retry_delay_ms = klamm_config_integer(spec->common, "errors.retry.delay.max.ms"),
        .tolerates_all = text_equal(klamm_config_text(spec->common, "errors.tolerance"), "all"),
        .logs_faults = klamm_config_boolean(spec->common, "errors.log.enable"),
        .logs_places = klamm_config_boolean(spec->common, "errors.log.include.messages"),
    };
    bool ok = true;
    for (klamm_part part = KLAMM_PART_KEY; ok && part <= KLAMM_PART_HEADER; part++)
        ok = instance_open(&pipeline->converters[part], spec->converters[part], part, err);
    for (size_t i = 0; ok && i < spec->transforms.count; i++) {
        const struct transform_spec *wanted = &spec->transforms.items[i];
        struct step *step = &pipeline->steps[i];
        step->is_negated = wanted->is_negated;
        ok = instance_open(&step->transform, wanted->transform, KLAMM_PART_VALUE, err) &&
             instance_open(&step->predicate, wanted->predicate, KLAMM_PART_VALUE, err);
    }
    if (!ok)
        pipeline_close(pipeline);
    return ok ? pipeline : NULL;
}

void pipeline_close(struct pipeline *pipeline) {
    if (!pipeline)
        return;
    for (size_t i = 0; i < COUNT_OF(pipeline->converters); i++)
        instance_close(&pipeline->converters[i]);
    for (size_t i = 0; i < pipeline->step_count; i++) {
        instance_close(&pipeline->steps[i].transform);
        instance_close(&pipeline->steps[i].predicate);
    }
    buffer_free(&pipeline->headers);
    free(pipeline->steps);
    free(pipeline);
}

/* Faults */

/* Takes the error into the fault. True, after a pause, if the stage is to be tried again. */
static bool should_retry(const struct pipeline *pipeline, klamm_error *error,
                         struct attempts *attempts, struct fault *fault) {
    fault->is_undecided = false;
    if (error_check_take(error, &fault->err) || !err_may_pass(&fault->err))
        return false;
    if (attempts->count == 0)
        attempts->deadline_ms =
            pipeline->retry_timeout_ms < 0 ? INT64_MAX : deadline_in(pipeline->retry_timeout_ms);
    if (clock_now_ms() >= attempts->deadline_ms)
        return false;
    int64_t delay_ms = (int64_t)FIRST_RETRY_DELAY_MS << attempts->count;
    attempts->count += attempts->count < 30;
    context_wait(pipeline->context, MIN(deadline_in(MIN(delay_ms, pipeline->max_retry_delay_ms)),
                                        attempts->deadline_ms));
    fault->is_undecided = pipeline->context->is_stopping;
    return !fault->is_undecided;
}

static bool blame(struct fault *fault, enum stage stage, const struct instance *instance) {
    fault->stage = stage;
    fault->class = instance->class;
    return false;
}

bool pipeline_tolerates_all(const struct pipeline *pipeline) { return pipeline->tolerates_all; }

bool pipeline_tolerate(const struct pipeline *pipeline, const struct fault *fault,
                       const char *place, struct err *err) {
    if (pipeline->logs_faults && !fault->is_undecided)
        klamm_log(pipeline->context, KLAMM_ERROR, "stage %s, class %s, failed on %s: %s",
                  stage_name(fault->stage), fault->class->name,
                  pipeline->logs_places ? place : "a record", fault->err.message);
    return (pipeline->tolerates_all && !fault->is_undecided) ||
           fail(err, PLUGIN_FAILED, "Tolerance exceeded in error handler: %s failed on %s: %s",
                stage_name(fault->stage), place, fault->err.message);
}

/* The stages */

static bool transform(const struct pipeline *pipeline, klamm_record *record, klamm_kind kind,
                      klamm_arena *arena, struct fault *fault) {
    for (size_t i = 0; i < pipeline->step_count && record->topic; i++) {
        const struct step *step = &pipeline->steps[i];
        if (step->predicate.class &&
            as_predicate(&step->predicate)->test(step->predicate.state, record) == step->is_negated)
            continue;
        const klamm_record before = *record;
        struct attempts attempts = {0};
        for (klamm_error *error;
             (error = as_transform(&step->transform)
                          ->apply(step->transform.state, record, kind, arena));) {
            *record = before;
            if (!should_retry(pipeline, error, &attempts, fault))
                return blame(fault, STAGE_TRANSFORMATION, &step->transform);
        }
    }
    return true;
}

static bool encode(const struct pipeline *pipeline, klamm_part part, const char *topic,
                   const klamm_data *data, klamm_arena *arena, struct bytes *bytes,
                   struct fault *fault) {
    const struct instance *converter = &pipeline->converters[part];
    struct attempts attempts = {0};
    klamm_bytes result = {0};
    for (klamm_error *error; (error = as_converter(converter)->encode(converter->state, topic, data,
                                                                      arena, &result));) {
        if (!should_retry(pipeline, error, &attempts, fault))
            return blame(fault, (enum stage)part, converter);
    }
    *bytes = result.data ? private_bytes(result) : NULL_BYTES;
    return true;
}

static bool decode(const struct pipeline *pipeline, klamm_part part, const char *topic,
                   struct bytes bytes, klamm_arena *arena, klamm_data *data, struct fault *fault) {
    const struct instance *converter = &pipeline->converters[part];
    struct attempts attempts = {0};
    for (klamm_error *error; (error = as_converter(converter)->decode(
                                  converter->state, topic, public_bytes(bytes), arena, data));) {
        if (!should_retry(pipeline, error, &attempts, fault))
            return blame(fault, (enum stage)part, converter);
    }
    return true;
}

bool pipeline_encode(struct pipeline *pipeline, klamm_record *record, klamm_arena *arena,
                     struct record *encoded, struct fault *fault) {
    if (!transform(pipeline, record, KLAMM_KIND_SOURCE, arena, fault))
        return false;
    const char *topic = record->topic;
    if (!topic)
        return true;
    pipeline->headers.size = 0;
    for (size_t i = 0; i < record->header_count; i++) {
        struct record_header header = {private_bytes(record->headers[i].key)};
        if (!encode(pipeline, KLAMM_PART_HEADER, topic, &record->headers[i].data, arena,
                    &header.value, fault))
            return false;
        record_header_append(&pipeline->headers, header);
    }
    encoded->offset = record->offset;
    encoded->timestamp =
        record->timestamp_ms == KLAMM_NO_TIMESTAMP ? clock_wall_ms() : record->timestamp_ms;
    encoded->header_count = (int32_t)record->header_count;
    encoded->headers = buffer_bytes(&pipeline->headers);
    return encode(pipeline, KLAMM_PART_KEY, topic, &record->key, arena, &encoded->key, fault) &&
           encode(pipeline, KLAMM_PART_VALUE, topic, &record->value, arena, &encoded->value, fault);
}

bool pipeline_decode(struct pipeline *pipeline, const struct record *encoded, klamm_arena *arena,
                     klamm_record *record, struct fault *fault) {
    const char *topic = record->topic;
    record->offset = encoded->offset;
    record->timestamp_ms = MAX(encoded->timestamp, KLAMM_NO_TIMESTAMP);
    if (!decode(pipeline, KLAMM_PART_KEY, topic, encoded->key, arena, &record->key, fault) ||
        !decode(pipeline, KLAMM_PART_VALUE, topic, encoded->value, arena, &record->value, fault))
        return false;
    size_t count = (size_t)encoded->header_count;
    klamm_header *headers = count > 0 ? klamm_allocate(arena, count, sizeof(*headers)) : NULL;
    record->headers = headers;
    struct bytes rest = encoded->headers;
    for (struct record_header header;
         headers && record->header_count < count && record_header_next(&rest, &header);) {
        klamm_header *next = &headers[record->header_count++];
        next->key = public_bytes(header.key);
        if (!decode(pipeline, KLAMM_PART_HEADER, topic, header.value, arena, &next->data, fault))
            return false;
    }
    return transform(pipeline, record, KLAMM_KIND_SINK, arena, fault);
}
