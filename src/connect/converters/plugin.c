#include "base/base.h"
#include "connect/builtin.h"
#include "connect/converters/converters.h"

static const klamm_class *const classes[] = {&string_converter.base, &byte_array_converter.base};

const klamm_connect_plugin builtin_converters = {
    sizeof(klamm_connect_plugin), KLAMM_CONNECT_ABI_VERSION, classes, COUNT_OF(classes)};
