/* Reads arbitrary text as a value of each of PostgreSQL's types, as a URL and as a table's name. */
#include "fuzz.h"

#include "../../plugins/postgresql/address.h"
#include "../../plugins/postgresql/decode.h"
#include "../../plugins/postgresql/encode.h"
#include "../../plugins/postgresql/names.h"

static void read_value(const char *text, struct pg_type type, const char *granularity,
                       klamm_arena *arena) {
    const struct pg_decoder *decoder =
        pg_decoder_new(type, (struct pg_mapping){"none", granularity}, arena);
    klamm_data data = {&decoder->schema};
    struct pg_parameter parameter;
    klamm_error *error = decoder->decode(decoder, text, strlen(text), arena, &data.value);
    if (!error && !(error = pg_encode(data, false, arena, &parameter)))
        ASSERT(parameter.text);
    klamm_error_free(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* Arrays of bytea, bigint, text, float8, date, time and numeric, and a timestamp. */
    static const uint32_t oids[] = {1001, 1016, 1009, 1022, 1182, 1183, 1231, PG_TIMESTAMPTZ};
    klamm_arena *arena = klamm_arena_new();
    const char *text = pg_copy(arena, (const char *)data, size);
    for (size_t i = 0; i < COUNT_OF(oids); i++)
        read_value(text, (struct pg_type){oids[i], (10 << 16 | 2) + 4}, "connect_logical", arena);
    read_value(text, (struct pg_type){PG_TIMESTAMPTZ}, "nanos_iso_datetime_string", arena);
    klamm_error_free(pg_address_add_url(&(struct pg_address){arena}, text));
    struct pg_name name, again;
    if (pg_name_parse(text, arena, &name)) {
        ASSERT(pg_name_parse(pg_name_quote(&name, arena), arena, &again));
        ASSERT(again.count == name.count && pg_equal(again.parts[0], name.parts[0]));
    }
    klamm_arena_free(arena);
    return 0;
}

void fuzz_seeds(void (*add)(struct bytes seed)) {
    static const char *const seeds[] = {
        "{1,NULL,-23.5}",
        "[0:1]={\"\\\\x00ff\",\"a,\\\"\"}",
        "{2020-01-02,\"0044-03-15 BC\",infinity}",
        "{23:59:59.123456}",
        "2020-01-02 03:04:05.678+05:45:30 BC",
        "postgresql://u:p%40@h:1/d?sslmode=require",
        "jdbc:postgresql://a:1,[::1]:2/d?user=u&password=p+%26&ssl",
        "d.\"s.\"\"\".t",
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        add(bytes_of_text(seeds[i]));
}
