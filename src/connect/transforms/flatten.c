/* Flatten: the fields of nested structs or maps become fields of one, named by their paths. */
#include "connect/transforms/members.h"

struct flatten {
    struct transform base;
    struct bytes delimiter;
};

static const klamm_key flatten_keys[] = {
    {"delimiter", KLAMM_KEY_STRING, ".", "What goes between the names in a path."},
};

static bool flatten_configure(struct flatten *flatten, const klamm_config *config) {
    flatten->delimiter = bytes_of_text(klamm_config_text(config, "delimiter"));
    return true;
}

struct walk {
    struct bytes delimiter;
    struct members leaves;
    size_t name_bytes; /* A long name is repeated in every path below it. */
};

/* A struct or map, and what it passes on to its members. */
struct branch {
    struct bytes path;
    klamm_data data;
    bool is_optional;
    klamm_value default_value;
    int depth;
};

static klamm_error *extend_path(struct walk *walk, struct bytes *path, struct bytes name) {
    if (path->size == 0) {
        *path = name;
        return NULL;
    }
    size_t size = path->size + walk->delimiter.size + name.size;
    klamm_error *error = output_check_size(walk->name_bytes += size);
    if (error)
        return error;
    uint8_t *joined = arena_zeroed(walk->leaves.arena, size + 1, 1);
    uint8_t *end = mempcpy(joined, path->data, path->size);
    end = mempcpy(end, walk->delimiter.data, walk->delimiter.size);
    memcpy(end, name.data, name.size);
    *path = (struct bytes){joined, size};
    return NULL;
}

static klamm_error *flatten_map(struct walk *walk, const struct branch *map) {
    klamm_error *error = members_check(&map->data, map->depth);
    for (size_t i = 0; !error && i < map->data.value.as.list.count; i++) {
        const klamm_value *entry = &map->data.value.as.list.items[2 * i];
        struct branch child = {map->path, {NULL, entry[1]}, .depth = map->depth + 1};
        error = extend_path(walk, &child.path, private_bytes(entry->as.bytes));
        if (!error && entry[1].type == KLAMM_MAP)
            error = flatten_map(walk, &child);
        else
            members_add(&walk->leaves, (struct member){child.path, NULL, entry[1]});
    }
    return error;
}

static struct branch child_of(const struct branch *parent, size_t index) {
    const klamm_schema *schema = parent->data.schema->fields[index].schema;
    struct branch child = {parent->path,
                           {schema},
                           parent->is_optional || schema->is_optional,
                           schema->default_value,
                           parent->depth + 1};
    if (parent->data.value.type != KLAMM_NULL) {
        const klamm_value *value = &parent->data.value.as.list.items[index];
        child.data.value = schema->type == KLAMM_STRUCT ? *value : *value_or_default(value, schema);
    }
    if (child.default_value.type == KLAMM_NULL && parent->default_value.type != KLAMM_NULL)
        child.default_value = parent->default_value.as.list.items[index];
    return child;
}

static void add_leaf(struct walk *walk, const struct branch *leaf) {
    klamm_schema *schema = arena_copy(walk->leaves.arena, leaf->data.schema, sizeof(*schema));
    schema->is_optional = leaf->is_optional;
    schema->default_value = leaf->default_value;
    members_add(&walk->leaves, (struct member){leaf->path, schema, leaf->data.value});
}

static klamm_error *flatten_struct(struct walk *walk, const struct branch *parent) {
    const klamm_schema *schema = parent->data.schema;
    klamm_error *error = parent->data.value.type == KLAMM_NULL
                             ? schema_check_list(schema, parent->depth)
                             : members_check(&parent->data, parent->depth);
    if (!error && parent->default_value.type != KLAMM_NULL)
        error = value_check_surface(&parent->default_value, schema, parent->depth);
    for (size_t i = 0; !error && i < schema->field_count; i++) {
        struct branch child = child_of(parent, i);
        if ((error = extend_path(walk, &child.path, bytes_of_text(schema->fields[i].name))))
            break;
        if (child.data.schema->type == KLAMM_MAP)
            error = klamm_fail("field \"%.100s\" is a map with a schema, which cannot be flattened",
                               child.path.data);
        else if (child.data.schema->type == KLAMM_STRUCT)
            error = flatten_struct(walk, &child);
        else
            add_leaf(walk, &child);
    }
    return error;
}

static klamm_error *flatten_apply(struct flatten *flatten, struct job *job) {
    if (job->data->value.type == KLAMM_NULL)
        return NULL;
    struct walk walk = {flatten->delimiter};
    klamm_error *error = members_open(&walk.leaves, job);
    if (error)
        return error;
    walk.leaves.count = 0;
    walk.leaves.map_capacity = MAP_IN_ORDER;
    const klamm_schema *schema = job->data->schema;
    struct branch root = {EMPTY_BYTES, *job->data};
    if (schema) {
        root.is_optional = schema->is_optional;
        root.default_value = schema->default_value;
    }
    error = schema ? flatten_struct(&walk, &root) : flatten_map(&walk, &root);
    return error ? error : members_close(&walk.leaves, job->data);
}

DEFINE_KEY_AND_VALUE_TRANSFORMS(flatten, "Flatten");
