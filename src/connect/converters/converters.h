/* connect/converters/converters.h: the built-in converters. Each serves keys, values and headers.
 */
#pragma once

#include <klamm/connector.h>

extern const klamm_converter_class string_converter, byte_array_converter, json_converter,
    simple_header_converter;
extern const klamm_converter_class boolean_converter, short_converter, integer_converter,
    long_converter, float_converter, double_converter;

/* The `base` of a converter's class. Its keys and its check may follow the name. */
#define CONVERTER(name, ...)                                                                       \
    {sizeof(klamm_converter_class), KLAMM_KIND_CONVERTER, "org.apache.kafka.connect." name,        \
     __VA_ARGS__}
