/* What a plug-in built against version 1 of the headers has compiled into it, on a 64-bit machine.
 */
#include "support/test.h"

#include <klamm/clients.h>

#define EXPECT_AT(type, field, offset) EXPECT_INT(offsetof(type, field), offset)

TEST(abi, structs_that_never_grow_have_their_sizes) {
    EXPECT_INT(sizeof(klamm_value), 24);
    EXPECT_INT(sizeof(klamm_field), 16);
    EXPECT_INT(sizeof(klamm_schema), 104);
    EXPECT_INT(sizeof(klamm_data), 32);
    EXPECT_INT(sizeof(klamm_header), 48);
    EXPECT_INT(sizeof(klamm_key), 64);
    EXPECT_INT(sizeof(klamm_class), 48);
    EXPECT_INT(sizeof(klamm_planner), 32);
    EXPECT_INT(sizeof(klamm_element_group), 16);
}

TEST(abi, fields_stay_where_they_are) {
    EXPECT_AT(klamm_schema, version, 8);
    EXPECT_AT(klamm_schema, parameters, 32);
    EXPECT_AT(klamm_schema, fields, 72);
    EXPECT_AT(klamm_schema, value_schema, 96);
    EXPECT_AT(klamm_key, flags, 32);
    EXPECT_AT(klamm_key, max, 56);
    EXPECT_AT(klamm_record, topic, 8);
    EXPECT_AT(klamm_record, offset, 24);
    EXPECT_AT(klamm_record, value, 64);
    EXPECT_AT(klamm_record, receipt, 112);
    EXPECT_AT(klamm_delivery, offset, 24);
    EXPECT_AT(klamm_fetched, count, 16);
    EXPECT_AT(klamm_source_class, poll, 88);
    EXPECT_AT(klamm_source_class, check_offset, 120);
    EXPECT_AT(klamm_source_class, sets_boundaries, 136);
    EXPECT_AT(klamm_sink_class, put, 88);
    EXPECT_AT(klamm_sink_class, stop, 104);
    EXPECT_AT(klamm_converter_class, encode, 56);
    EXPECT_AT(klamm_converter_class, close, 72);
    EXPECT_AT(klamm_transform_class, close, 64);
    EXPECT_AT(klamm_predicate_class, close, 64);
    EXPECT_AT(klamm_connect_plugin, class_count, 16);
}
