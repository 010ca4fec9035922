/* TimestampConverter: between strings, Unix times and the logical types, by way of milliseconds. */
#include "connect/data/date_format.h"
#include "connect/data/unicode.h"
#include "connect/transforms/members.h"
#include "os/clock.h"

struct convert_time {
    struct transform base;
    struct names field; /* One, or none for the whole. */
    const char *field_name;
    bool has_format, makes_strings;
    enum logical_type target;
    struct date_format format;
    int64_t units_per_second, opened_ms;
};

static const klamm_key convert_time_keys[] = {
    {"field", KLAMM_KEY_STRING, "", "The field to convert, or empty for the whole."},
    {"target.type", KLAMM_KEY_STRING, NULL, "What it becomes.", KLAMM_KEY_REQUIRED,
     "string,unix,Date,Time,Timestamp"},
    {"format", KLAMM_KEY_STRING, "",
     "How strings are read and written, in UTC, as for Java's SimpleDateFormat."},
    {"unix.precision", KLAMM_KEY_STRING, "milliseconds", "The unit of a Unix time.",
     .choices = "nanoseconds,microseconds,milliseconds,seconds"},
    DEFAULTS_KEY,
};

static bool is_set_to(const klamm_config *config, const char *key, const char *choice) {
    return strcmp(klamm_config_text(config, key), choice) == 0;
}

static bool convert_time_configure(struct convert_time *convert, const klamm_config *config) {
    struct transform *base = &convert->base;
    convert->field_name = klamm_config_text(config, "field");
    names_init(&convert->field, &convert->field_name, *convert->field_name ? 1 : 0, base->arena);
    convert->makes_strings = is_set_to(config, "target.type", "string");
    convert->target = is_set_to(config, "target.type", "Date")        ? LOGICAL_DATE
                      : is_set_to(config, "target.type", "Time")      ? LOGICAL_TIME
                      : is_set_to(config, "target.type", "Timestamp") ? LOGICAL_TIMESTAMP
                                                                      : NOT_LOGICAL;
    convert->units_per_second = is_set_to(config, "unix.precision", "seconds")        ? 1
                                : is_set_to(config, "unix.precision", "milliseconds") ? 1000
                                : is_set_to(config, "unix.precision", "microseconds") ? 1000000
                                                                                      : 1000000000;
    convert->opened_ms = clock_wall_ms();
    const char *pattern = klamm_config_text(config, "format");
    convert->has_format = *pattern;
    if (convert->makes_strings && !convert->has_format)
        return transform_reject(base, "format", "target.type=string needs it");
    klamm_error *error = date_format_compile(&convert->format, pattern, &base->arena->arena);
    if (!error && !convert->makes_strings)
        error = date_format_check_readable(&convert->format);
    return transform_check_take(base, "format", error);
}

/* Cuts towards zero, and stops at the ends of the range. */
static int64_t change_unit(int64_t count, int64_t from_per_second, int64_t to_per_second) {
    int64_t product;
    if (from_per_second >= to_per_second)
        return count / (from_per_second / to_per_second);
    if (__builtin_mul_overflow(count, to_per_second / from_per_second, &product))
        return count < 0 ? INT64_MIN : INT64_MAX;
    return product;
}

static klamm_error *read_time(const struct convert_time *convert, const klamm_data *data,
                              int64_t *time_ms) {
    enum logical_type logical = schema_logical_type(data->schema);
    if (logical_type_is_moment(logical))
        *time_ms = moment_ms(logical, &data->value);
    else if (data->value.type == KLAMM_INT64)
        *time_ms = change_unit(data->value.as.integer, convert->units_per_second, SECOND_MS);
    else if (!convert->has_format)
        return klamm_fail("found a string, but no format is set to read it by");
    else
        return date_format_read(&convert->format, private_bytes(data->value.as.bytes),
                                convert->opened_ms, time_ms);
    return NULL;
}

static klamm_value write_time(const struct convert_time *convert, int64_t time_ms,
                              klamm_arena *arena) {
    if (convert->target)
        return moment_value(convert->target, time_ms);
    if (!convert->makes_strings)
        return klamm_integer_value(KLAMM_INT64,
                                   change_unit(time_ms, SECOND_MS, convert->units_per_second));
    struct buffer out = {0};
    date_format_write(&convert->format, time_ms, &out);
    return string_value(buffer_move_to(&out, &arena->arena));
}

/* Gives the data a schema even if it had none. */
static klamm_error *convert_data(const struct convert_time *convert, klamm_data *data,
                                 klamm_arena *arena) {
    klamm_type type = data->schema ? data->schema->type : data->value.type;
    if (type != KLAMM_NULL && type != KLAMM_STRING && type != KLAMM_INT64 &&
        !logical_type_is_moment(schema_logical_type(data->schema)))
        return klamm_fail("found type %s; expected a string, int64, Date, Time or Timestamp",
                          data_type_name(type));
    if (data->value.type != KLAMM_NULL) {
        int64_t time_ms = 0;
        klamm_error *error;
        if ((error = value_check_surface(&data->value, data->schema, 0)) ||
            (error = read_time(convert, data, &time_ms)))
            return error;
        klamm_value value = write_time(convert, time_ms, arena);
        if (value.type == KLAMM_INT32 && value.as.integer != (int32_t)value.as.integer)
            return klamm_fail("the time is beyond the range of a Date");
        data->value = value;
    }
    bool is_optional = !data->schema || data->schema->is_optional;
    klamm_type plain_type = convert->makes_strings ? KLAMM_STRING : KLAMM_INT64;
    data->schema = convert->target ? schema_of_moment(convert->target, is_optional)
                                   : klamm_schema_of(plain_type, is_optional);
    return NULL;
}

/* Without a schema there are no logical types. Milliseconds are what is least ambiguous. */
static klamm_error *convert_member(const struct convert_time *convert, struct member *member,
                                   klamm_arena *arena) {
    klamm_data data = {member->schema, member->value};
    klamm_error *error = convert_data(convert, &data, arena);
    if (error)
        return error;
    member->value = data.value;
    if (member->schema)
        member->schema = data.schema;
    else if (convert->target && data.value.type != KLAMM_NULL)
        member->value = klamm_integer_value(KLAMM_INT64, moment_ms(convert->target, &data.value));
    return NULL;
}

/* A null struct stays null, but its schema changes as any other's. */
static klamm_error *convert_field(const struct convert_time *convert, struct job *job) {
    klamm_data data = *job->data;
    struct job own = *job;
    own.data = &data;
    bool is_null = data.value.type == KLAMM_NULL;
    if (is_null) {
        size_t count = data.schema->field_count;
        klamm_value *nulls = klamm_allocate(job->arena, count, sizeof(klamm_value));
        data.value = klamm_list_value(data.schema->type, nulls, count);
    }
    struct members members;
    klamm_error *error = members_open(&members, &own);
    if (error)
        return error;
    for (size_t i = 0; i < members.count; i++) {
        struct member *member = &members.items[i];
        if (names_hold(&convert->field, member->name) &&
            (error = convert_member(convert, member, job->arena)))
            return error_within_field(error, member->name);
    }
    members_add_absent(&members, &convert->field);
    members.labels.is_optional = members.is_struct && data.schema->is_optional;
    error = members_close(&members, job->data);
    if (is_null)
        job->data->value = (klamm_value){0};
    return error;
}

static klamm_error *convert_time_apply(struct convert_time *convert, struct job *job) {
    bool has_schema = job->data->schema != NULL;
    if (!has_schema && job->data->value.type == KLAMM_NULL)
        return NULL;
    if (convert->field.count > 0)
        return convert_field(convert, job);
    klamm_error *error = convert_data(convert, job->data, job->arena);
    if (!has_schema && !convert->target)
        job->data->schema = NULL;
    return error;
}

DEFINE_KEY_AND_VALUE_TRANSFORMS(convert_time, "TimestampConverter");
