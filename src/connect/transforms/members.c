#include "connect/transforms/members.h"

#include "connect/data/map.h"

klamm_error *members_check(const klamm_data *data, int depth) {
    const klamm_value *value = &data->value;
    if (value->type == KLAMM_NULL)
        return klamm_fail("found null, which has no fields; the predicate RecordIsTombstone can "
                          "keep a null value from a transform");
    if (value->type != (data->schema ? KLAMM_STRUCT : KLAMM_MAP))
        return klamm_fail("found type %s; only a struct, or a map with no schema, has fields",
                          data_type_name(value->type));
    klamm_error *error = value_check_surface(value, data->schema, depth);
    for (size_t i = 0; !error && !data->schema && i < value->as.list.count; i++) {
        if (value->as.list.items[2 * i].type != KLAMM_STRING)
            return klamm_fail("a map has a key that is not a string, and so cannot name a field");
    }
    return error;
}

static void reserve(struct members *members, size_t capacity) {
    struct member *items = arena_alloc(members->arena, capacity * sizeof(*items));
    if (members->count > 0)
        memcpy(items, members->items, members->count * sizeof(*items));
    members->items = items;
    members->capacity = capacity;
}

klamm_error *members_open(struct members *members, const struct job *job) {
    const klamm_schema *schema = job->data->schema;
    *members = (struct members){.arena = &job->arena->arena, .is_struct = schema != NULL};
    klamm_error *error = members_check(job->data, 0);
    if (error)
        return error;
    const klamm_value *items = job->data->value.as.list.items;
    size_t count = job->data->value.as.list.count;
    reserve(members, count + 2);
    members->count = count;
    members->map_capacity = map_capacity_of_copy(count);
    for (size_t i = 0; !schema && i < count; i++)
        members->items[i] =
            (struct member){private_bytes(items[2 * i].as.bytes), NULL, items[2 * i + 1]};
    for (size_t i = 0; schema && i < count; i++) {
        const klamm_field *field = &schema->fields[i];
        members->items[i] = (struct member){
            bytes_of_text(field->name), field->schema,
            job->uses_defaults ? *value_or_default(&items[i], field->schema) : items[i]};
    }
    if (schema) {
        members->labels = *schema;
        members->labels.is_optional = false;
        members->labels.default_value = (klamm_value){0};
    }
    return NULL;
}

void members_add(struct members *members, struct member member) {
    if (members->count == members->capacity)
        reserve(members, 2 * members->capacity + 8);
    members->items[members->count++] = member;
    members->has_new_names = true;
}

/* For each of the names that is not superseded, its member or NULL. */
static const struct member **locate(const struct members *members, const struct names *names) {
    const struct member **found = ARENA_ARRAY(members->arena, const struct member *, names->count);
    for (size_t i = 0; i < members->count; i++) {
        ptrdiff_t index = names_find(names, members->items[i].name);
        if (index >= 0)
            found[index] = &members->items[i];
    }
    return found;
}

void members_add_absent(struct members *members, const struct names *names) {
    if (members->is_struct)
        return;
    const struct member **found = locate(members, names);
    klamm_value *items = ARENA_ARRAY(members->arena, klamm_value, 2 * names->count);
    size_t count = 0;
    for (size_t i = 0; i < names->count; i++) {
        if (!found[i] && !names_is_superseded(names, i))
            items[2 * count++] = klamm_text_value(names->items[i]);
    }
    /* Kafka holds the names in a hash table, whose order decides between those in one bucket. */
    size_t capacity = MAX(map_capacity_of_copy(names->count), MAP_DEFAULT_CAPACITY);
    klamm_value absent = map_hashed(items, count, capacity, members->arena);
    for (size_t i = 0; i < count; i++)
        members_add(members, (struct member){private_bytes(absent.as.list.items[2 * i].as.bytes)});
}

klamm_error *members_select(const struct members *members, const struct names *names,
                            struct member **selected) {
    const struct member **found = locate(members, names);
    *selected = ARENA_ARRAY(members->arena, struct member, names->count);
    for (size_t i = 0; i < names->count; i++) {
        struct bytes name = bytes_of_text(names->items[i]);
        const struct member *member = found[names_find(names, name)];
        if (!member && members->is_struct)
            return klamm_fail("the struct has no field \"%.100s\"", names->items[i]);
        (*selected)[i] = member ? *member : (struct member){name};
    }
    return NULL;
}

static klamm_value close_map(const struct members *members) {
    klamm_value *items = arena_alloc(members->arena, 2 * members->count * sizeof(*items));
    for (size_t i = 0; i < members->count; i++) {
        items[2 * i] = string_value(members->items[i].name);
        items[2 * i + 1] = members->items[i].value;
    }
    if (members->map_capacity == MAP_IN_ORDER)
        return map_linked(items, members->count, members->arena);
    return map_hashed(items, members->count, members->map_capacity, members->arena);
}

klamm_error *members_close(const struct members *members, klamm_data *data) {
    if (!members->is_struct) {
        *data = (klamm_data){NULL, close_map(members)};
        return NULL;
    }
    klamm_field *fields = arena_alloc(members->arena, members->count * sizeof(*fields));
    klamm_value *items = arena_alloc(members->arena, members->count * sizeof(*items));
    for (size_t i = 0; i < members->count; i++) {
        const struct member *member = &members->items[i];
        fields[i] = (klamm_field){(const char *)member->name.data, member->schema};
        items[i] = member->value;
    }
    klamm_schema *schema = arena_copy(members->arena, &members->labels, sizeof(*schema));
    schema->type = KLAMM_STRUCT;
    schema->fields = fields;
    schema->field_count = members->count;
    klamm_error *error =
        members->has_new_names ? schema_check_field_names(schema, members->arena) : NULL;
    if (!error)
        *data = (klamm_data){schema, klamm_list_value(KLAMM_STRUCT, items, members->count)};
    return error;
}
