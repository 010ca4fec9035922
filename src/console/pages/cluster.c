/* The map of racks and brokers. */
#include "base/text.h"
#include "console/pages/pages.h"
#include "survey/loads.h"

static const char *const measure_titles[] = {"Replicas", "Leaders", "Preferred leaders", "Bytes"};

struct troubles {
    int64_t offline, under_minimum, under_replicated, down_brokers;
};

static struct troubles count_troubles(const struct placement_view *view) {
    struct troubles troubles = {0};
    for (int32_t i = 0; i < view->layout.partition_count; i++) {
        const klamm_partition *state = view->viewed[i].state;
        if (klamm_partition_leader(state) < 0)
            troubles.offline++;
        else if (klamm_partition_in_sync_replica_count(state) <
                 partition_minimum(&view->health.topics.items[view->partitions[i].topic], state))
            troubles.under_minimum++;
        else
            troubles.under_replicated += partition_is_under_replicated(state);
    }
    for (int32_t i = 0; i < view->layout.broker_count; i++)
        troubles.down_brokers += view->brokers[i].role == BROKER_HELD;
    return troubles;
}

static bool may_see_quorum(const klamm_cluster *cluster) {
    const char *problem = klamm_cluster_quorum_problem(cluster);
    return !problem || !strstr(problem, kafka_code_name(CLUSTER_AUTHORIZATION_FAILED));
}

static void note_partitions(struct page *page, finding_array *findings, enum tone tone,
                            int64_t count, const char *state, const char *detail) {
    if (count > 0)
        ARRAY_PUSH(findings,
                   (struct finding){tone,
                                    TEXT(page, "%s %s.", PLURAL(page, count, "partition"), state),
                                    detail, "/topics?show=troubled", "See the topics"});
}

static void draw_health(struct page *page, const struct placement_view *view,
                        struct troubles troubles) {
    finding_array findings = {0};
    const char *problem = klamm_cluster_quorum_problem(view->health.cluster);
    if (problem && may_see_quorum(view->health.cluster))
        ARRAY_PUSH(&findings,
                   (struct finding){TONE_BAD, "No controller answers.",
                                    TEXT(page, "This page may be out of date: %s.", problem)});
    if (troubles.down_brokers > 0)
        ARRAY_PUSH(&findings,
                   (struct finding){TONE_BAD, TEXT(page, "%s down.",
                                                   PLURAL(page, troubles.down_brokers, "broker"))});
    note_partitions(page, &findings, TONE_BAD, troubles.offline, "with no leader",
                    "They cannot be read or written.");
    note_partitions(page, &findings, TONE_BAD, troubles.under_minimum, "under min.insync.replicas",
                    "Writes with acks=all are refused.");
    note_partitions(page, &findings, TONE_WARN, troubles.under_replicated,
                    "with a replica out of sync", NULL);
    if (findings.count == 0)
        ARRAY_PUSH(
            &findings,
            (struct finding){TONE_GOOD, "Every broker is serving, and every replica is in sync.",
                             page->session->user ? "This counts the topics that you may describe."
                                                 : NULL});
    size_t move_count = klamm_reassignment_list_count(view->reassignments);
    if (move_count > 0)
        ARRAY_PUSH(&findings, (struct finding){TONE_PLAIN,
                                               TEXT(page, "%s being moved.",
                                                    PLURAL(page, move_count, "partition")),
                                               "The map counts them where they are going."});
    draw_findings_take(page, &findings);
}

/* Of the brokers from whom it is known; -1 if there are none. */
static int64_t bytes_in(const struct loads *loads, const int32_t *rack) {
    int64_t total = -1;
    for (int32_t i = 0; i < loads->view->layout.broker_count; i++)
        if (loads->view->broker_bytes[i] >= 0 && (!rack || loads->racks.of_broker[i] == *rack))
            total = add_saturating(MAX(total, 0), loads->view->broker_bytes[i]);
    return total;
}

static void draw_totals(struct page *page, const struct loads *loads, struct troubles troubles) {
    const struct layout *layout = &loads->view->layout;
    const klamm_cluster *cluster = loads->view->health.cluster;
    int32_t controller = klamm_cluster_controller_id(cluster);
    int32_t rack_count = loads->racks.count - (loads->racks.count > 0 && !loads->racks.names[0]);
    PUT(page, "<dl class='tiles'>");
    draw_tile(page, "Brokers serving",
              TEXT(page, "%" PRId64 " of %d", layout->broker_count - troubles.down_brokers,
                   layout->broker_count),
              rack_count > 0 ? TEXT(page, "in %s", PLURAL(page, rack_count, "rack")) : NULL);
    draw_tile(page, "Topics", COUNT(page, layout->topic_count), "with internal ones");
    draw_tile(page, "Partitions", COUNT(page, layout->partition_count), NULL);
    draw_tile(page, "On disk", SIZE(page, bytes_in(loads, NULL)), "with every replica");
    draw_tile(page, "Controller", controller < 0 ? DASH : TEXT(page, "Node %d", controller),
              controller < 0
                  ? NULL
                  : TEXT(page, "of %s", PLURAL(page, klamm_cluster_voter_count(cluster), "voter")));
    PUT(page, "</dl>");
}

static const char *amount_text(struct page *page, enum measure measure, int64_t amount) {
    return measure == MEASURE_BYTES ? SIZE(page, amount) : COUNT(page, amount);
}

static void draw_broker(struct page *page, const struct loads *loads, int32_t place,
                        struct load most) {
    const struct layout_broker *broker = &loads->view->brokers[place];
    int known = cluster_health_find_broker(&loads->view->health, broker->id);
    PUT(page, "<li class='%s'><h4>Broker %d", layout_broker_state(broker), broker->id);
    if (broker->role != BROKER_OPEN)
        draw_badge(page, broker->role == BROKER_HELD ? TONE_BAD : TONE_WARN,
                   broker->role == BROKER_HELD && !broker->is_unknown
                       ? "down"
                       : layout_broker_state(broker));
    if (known >= 0) {
        const klamm_broker *found =
            klamm_cluster_broker_at(loads->view->health.cluster, (size_t)known);
        PUT(page, " <small>%s</small>",
            host_and_port(klamm_broker_host(found), (int)klamm_broker_port(found)).text);
    }
    PUT(page, "</h4><dl>");
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        if (measure == MEASURE_PREFERRED_LEADERS)
            continue;
        PUT(page, "<dt>%s</dt><dd class='measure-%d'>", measure_titles[measure], (int)measure);
        draw_meter(page, loads->brokers[place].of[measure], most.of[measure]);
        PUT(page, "<span>%s</span></dd>",
            amount_text(page, measure, loads->brokers[place].of[measure]));
    }
    PUT(page, "</dl></li>");
}

static void draw_rack_risk(struct page *page, const struct loads *loads, int32_t rack) {
    const struct rack_load *load = &loads->rack_loads[rack];
    PUT(page, "<p class='risk'>");
    if (!loads->racks.names[rack])
        PUT(page, "Set broker.rack to see what the loss of a rack would do.");
    else if (load->offline_count == 0 && load->read_only_count == 0)
        PUT(page, "If lost: every partition stays %s",
            loads->view->health.lacks_minimums ? "readable" : "writable");
    else
        PUT(page, "If lost: <strong>%s offline, %s read-only</strong>",
            PLURAL(page, load->offline_count, "partition"), COUNT(page, load->read_only_count));
    PUT(page, "</p>");
}

static void draw_map(struct page *page, const struct loads *loads) {
    int32_t broker_count = loads->view->layout.broker_count;
    struct load most = {0};
    for (int32_t i = 0; i < broker_count; i++)
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
            most.of[measure] = MAX(most.of[measure], loads->brokers[i].of[measure]);
    PUT(page, "<h2>Racks and brokers</h2><div class='racks'>");
    for (int32_t rack = 0; rack < loads->racks.count; rack++) {
        const char *name = loads->racks.names[rack];
        const struct load *load = &loads->rack_loads[rack].load;
        PUT(page, "<section class='card rack'><h3>%s%s</h3><p class='note'>%s · %s · %s</p><ul>",
            name ? "Rack " : "No rack", NAME(page, name),
            PLURAL(page, load->of[MEASURE_REPLICAS], "replica"),
            PLURAL(page, load->of[MEASURE_LEADERS], "leader"), SIZE(page, bytes_in(loads, &rack)));
        for (int32_t i = 0; i < broker_count; i++)
            if (loads->racks.of_broker[i] == rack)
                draw_broker(page, loads, i, most);
        PUT(page, "</ul>");
        draw_rack_risk(page, loads, rack);
        PUT(page, "</section>");
    }
    PUT(page, "</div>");
}

static void draw_skews(struct page *page, const struct loads *loads) {
    PUT(page, "<h2>Skew</h2><p class='note'>Among the brokers that serve and are not cordoned. "
              "<a href='/plan'>Preview the rebalance plan</a></p>");
    draw_table_begin(page, "Of|#Least on a broker|#Most|#Spread|#Most, above the mean");
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        struct skew skew = loads->skews[measure];
        bool is_known = skew.count > 0 && skew.least >= 0;
        PUT(page, "<tr><th scope='row'>%s</th>", measure_titles[measure]);
        draw_number(page, amount_text(page, measure, is_known ? skew.least : -1));
        draw_number(page, amount_text(page, measure, is_known ? skew.most : -1));
        draw_number(page, amount_text(page, measure, is_known ? skew_spread(skew) : -1));
        draw_number(page, is_known ? TEXT(page, "%.1f%%", 100 * (skew_ratio(skew) - 1)) : DASH);
        PUT(page, "</tr>");
    }
    draw_table_end(page);
}

bool cluster_page(struct page *page) {
    struct placement_view view = {0};
    bool ok = placement_view_survey(&view, &page->survey);
    if (ok) {
        struct loads loads = loads_of(&view, &page->arena);
        struct troubles troubles = count_troubles(&view);
        page->title = "Cluster";
        draw_health(page, &view, troubles);
        draw_totals(page, &loads, troubles);
        draw_map(page, &loads);
        draw_skews(page, &loads);
        PUT(page,
            "<p class='note foot'>Cluster %s · Klamm %s · <a href='/metrics'>This node's "
            "metrics</a></p>",
            klamm_cluster_id(view.health.cluster), KLAMM_VERSION);
        ARRAY_FREE(&loads.risks);
    }
    placement_view_free(&view);
    return ok;
}
