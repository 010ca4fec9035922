#include "base/uuid.h"
#include "support/test.h"

TEST(uuid, prints_as_kafka_does) {
    struct uuid uuid;
    memcpy(uuid.bytes, "\xfb\xef\xff-a-topic-id-\xff", sizeof(uuid.bytes));
    EXPECT_TEXT(uuid_format(uuid).text, "--__LWEtdG9waWMtaWQt_w");
    EXPECT_TEXT(uuid_format((struct uuid){{[15] = 1}}).text, "AAAAAAAAAAAAAAAAAAAAAQ");
}

TEST(uuid, random_ones_read_back_and_never_look_like_flags) {
    for (int i = 0; i < 1000; i++) {
        struct uuid uuid = uuid_random(t->rng), parsed;
        EXPECT(uuid_format(uuid).text[0] != '-');
        EXPECT(uuid_parse(uuid_format(uuid).text, &parsed) && uuid_equal(parsed, uuid));
    }
}

TEST(uuid, other_text_is_refused) {
    struct uuid uuid;
    EXPECT(!uuid_parse("", &uuid));
    EXPECT(!uuid_parse("AAAAAAAAAAAAAAAAAAAAAQ==", &uuid));
    EXPECT(!uuid_parse("AAAAAAAAAAAAAAAAAAAA+Q", &uuid));
}
