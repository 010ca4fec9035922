/* admin/described.h: turns what a broker says of each type of group into one kind of description.
 * The caller fills in the coordinator. */
#pragma once

#include "admin/description.h"
#include "schema/consumer_group_describe.h"
#include "schema/describe_groups.h"
#include "schema/share_group_describe.h"
#include "schema/streams_group_describe.h"

klamm_group *described_classic(const struct describe_groups_response_group *found);
klamm_group *described_consumer(const struct consumer_group_describe_response_group *found);
klamm_group *described_share(const struct share_group_describe_response_group *found);
klamm_group *described_streams(const struct streams_group_describe_response_group *found);
