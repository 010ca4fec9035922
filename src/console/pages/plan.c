/* What `klamm placement plan` would do. */
#include "console/pages/pages.h"
#include "survey/loads.h"

static void draw_choice(struct page *page, const struct layout *layout, int64_t drained) {
    PUT(page, "<form class='filter' action='/plan'><label>Drain <select name='drain'>"
              "<option value=''>no broker</option>");
    for (int32_t i = 0; i < layout->broker_count; i++)
        PUT(page, "<option value='%d'%s>broker %d</option>", layout->brokers[i].id,
            layout->brokers[i].id == drained ? " selected" : "", layout->brokers[i].id);
    PUT(page, "</select></label><button>Preview</button></form>");
}

static void shift(const struct layout *layout, struct replica_list replicas, int by,
                  struct load *loads) {
    for (int32_t i = 0; i < replicas.count; i++) {
        struct load *load = &loads[layout_find_broker(layout, replicas.ids[i])];
        load->of[MEASURE_REPLICAS] += by;
        load->of[MEASURE_PREFERRED_LEADERS] += i == 0 ? by : 0;
    }
}

static void draw_brokers(struct page *page, const struct placement_view *view,
                         const struct plan *plan) {
    const struct layout *layout = &view->layout;
    struct load *before = ARENA_ARRAY(&page->arena, struct load, layout->broker_count);
    for (int32_t i = 0; i < layout->partition_count; i++)
        shift(layout, layout->partitions[i].replicas, 1, before);
    struct load *after =
        arena_copy(&page->arena, before, (size_t)layout->broker_count * sizeof(*after));
    for (int32_t i = 0; i < plan->step_count; i++) {
        shift(layout, layout->partitions[plan->steps[i].partition].replicas, -1, after);
        shift(layout, plan->steps[i].replicas, 1, after);
    }
    PUT(page, "<h2>Brokers</h2>");
    draw_table_begin(page, "Broker|Rack|#Replicas now|#After|#Preferred leaders now|#After");
    for (int32_t i = 0; i < layout->broker_count; i++) {
        const char *rack = layout->brokers[i].rack;
        PUT(page, "<tr><th scope='row'>%d</th><td>%s</td>", layout->brokers[i].id,
            rack ? NAME(page, rack) : DASH);
        draw_number(page, COUNT(page, before[i].of[MEASURE_REPLICAS]));
        draw_number(page, COUNT(page, after[i].of[MEASURE_REPLICAS]));
        draw_number(page, COUNT(page, before[i].of[MEASURE_PREFERRED_LEADERS]));
        draw_number(page, COUNT(page, after[i].of[MEASURE_PREFERRED_LEADERS]));
        PUT(page, "</tr>");
    }
    draw_table_end(page);
}

static void draw_replicas(struct page *page, struct replica_list replicas,
                          struct replica_list other, const char *if_only_here) {
    PUT(page, "<td>");
    for (int32_t i = 0; i < replicas.count; i++) {
        bool is_in_both = false;
        for (int32_t j = 0; j < other.count; j++)
            is_in_both |= other.ids[j] == replicas.ids[i];
        PUT(page, "<span class='chip %s'>%d</span> ", is_in_both ? "" : if_only_here,
            replicas.ids[i]);
    }
    PUT(page, "</td>");
}

static void draw_steps(struct page *page, const struct placement_view *view,
                       const struct plan *plan, struct slice slice) {
    PUT(page, "<h2>Changes</h2><p class='note'>The first broker of each list is the preferred "
              "leader.</p>");
    draw_table_begin(page, "Topic|#Partition|From|To|#Size");
    for (size_t i = slice.first; i < slice.end; i++) {
        const struct plan_step *step = &plan->steps[i];
        const struct layout_partition *partition = &view->partitions[step->partition];
        const char *topic = view->layout.topics[partition->topic].name;
        PUT(page, "<tr><td class='name'><a href='%s'>%s</a></td>",
            URL(page, "/topic?name=%s", topic), topic);
        draw_number(page, OFFSET(page, partition->index));
        draw_replicas(page, partition->replicas, step->replicas, "leaving");
        draw_replicas(page, step->replicas, partition->replicas, "coming");
        draw_number(page, SIZE(page, view->viewed[step->partition].size_bytes));
        PUT(page, "</tr>");
    }
    draw_table_end(page);
    draw_pager(page, slice);
}

static struct finding sum_up(struct page *page, const struct placement_view *view,
                             const struct plan *plan) {
    if (plan->step_count == 0)
        return (struct finding){TONE_GOOD, "There is nothing to move.",
                                "Replicas and preferred leaders are as even as the racks allow."};
    return (struct finding){
        TONE_PLAIN,
        TEXT(page, "%s would change, and %s would be copied.",
             PLURAL(page, plan->step_count, "partition"),
             PLURAL(page, plan->move_count, "replica")),
        TEXT(page, "That is an estimated %s.", SIZE(page, placement_view_plan_bytes(view, plan)))};
}

static bool draw_plan(struct page *page, struct placement_view *view, int64_t drained) {
    int32_t place = layout_find_broker(&view->layout, (int32_t)drained);
    if (drained >= 0 && place < 0)
        return fail(&page->err, RESOURCE_NOT_FOUND, "the cluster has no broker %" PRId64, drained);
    if (place >= 0)
        view->brokers[place].role = BROKER_DRAINED;
    placement_view_hold_strays(view);
    struct plan plan = {0};
    finding_array findings = {0};
    if (plan_make(&view->layout, (struct plan_options){0}, &page->arena, &plan, &page->err)) {
        ARRAY_PUSH(&findings, sum_up(page, view, &plan));
    } else {
        plan = (struct plan){0};
        ARRAY_PUSH(&findings, (struct finding){TONE_BAD, "There is no plan.",
                                               TEXT(page, "%s.", page->err.message)});
    }
    int64_t held_count = 0;
    for (int32_t i = 0; i < view->layout.partition_count; i++)
        held_count += view->partitions[i].is_held;
    if (held_count > 0)
        ARRAY_PUSH(&findings,
                   (struct finding){
                       TONE_WARN, TEXT(page, "%s left out.", PLURAL(page, held_count, "partition")),
                       "They are offline, already being moved, or on a broker that the cluster no "
                       "longer has."});
    draw_choice(page, &view->layout, drained);
    draw_findings_take(page, &findings);
    struct slice slice;
    if (!slice_choose(page, "page", (size_t)plan.step_count, &slice))
        return false;
    if (plan.step_count > 0) {
        PUT(page,
            "<p class='note'>This is a preview. To carry it out:</p>"
            "<pre class='card'>klamm placement plan%s &gt; plan.json\nklamm placement apply "
            "plan.json</pre>",
            drained >= 0 ? TEXT(page, " --drain %" PRId64, drained) : "");
        draw_brokers(page, view, &plan);
        draw_steps(page, view, &plan, slice);
    }
    return true;
}

bool plan_page(struct page *page) {
    struct placement_view view = {0};
    int64_t drained = -1;
    page->title = "Rebalance plan";
    bool ok = page_number(page, "drain", INT32_MAX, &drained) &&
              placement_view_survey(&view, &page->survey) && draw_plan(page, &view, drained);
    placement_view_free(&view);
    return ok;
}
