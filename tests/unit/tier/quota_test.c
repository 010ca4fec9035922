#include "tier/quota.h"

#include "support/test.h"

TEST(quota, a_burst_is_what_the_windows_allow_and_a_large_claim_pays_afterwards) {
    struct quota quota;
    quota_init(&quota);
    EXPECT(quota_claim(&quota, INT32_MAX, 1) == 0 && quota_claim(&quota, 1, 2) == 0);
    quota_set(&quota, 1000, 11, 1);
    EXPECT_INT(quota_claim(&quota, 10000, 1000), 0);
    EXPECT_INT(quota_claim(&quota, 5000, 1000), 0);
    EXPECT_INT(quota_claim(&quota, 1, 1000), 5000);
    EXPECT_INT(quota_claim(&quota, 1, 5999), 1);
    EXPECT_INT(quota_claim(&quota, 1, 6000), 0);
    quota_free(&quota);
}
