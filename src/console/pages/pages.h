/* console/pages/pages.h: the function of each page. See console/page.h. */
#pragma once

#include "console/widgets.h"

MUST_USE bool cluster_page(struct page *page);
MUST_USE bool plan_page(struct page *page);
MUST_USE bool topics_page(struct page *page);
MUST_USE bool topic_page(struct page *page);
MUST_USE bool records_page(struct page *page);
MUST_USE bool record_page(struct page *page);
MUST_USE bool groups_page(struct page *page);
MUST_USE bool group_page(struct page *page);
MUST_USE bool connectors_page(struct page *page);
MUST_USE bool connector_page(struct page *page);
