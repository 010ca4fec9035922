#include "base/base.h"
#include "connect/builtin.h"
#include "connect/converters/converters.h"

static const klamm_class *const classes[] = {
    &string_converter.base,        &byte_array_converter.base, &json_converter.base,
    &simple_header_converter.base, &boolean_converter.base,    &short_converter.base,
    &integer_converter.base,       &long_converter.base,       &float_converter.base,
    &double_converter.base,
};

const klamm_connect_plugin builtin_converters = {
    sizeof(klamm_connect_plugin), KLAMM_CONNECT_ABI_VERSION, classes, COUNT_OF(classes)};
