/* Connect: the connectors and workers of one group of workers, and one connector's tasks. */
#include "base/text.h"
#include "console/connect_topics.h"
#include "console/pages/pages.h"

enum {
    SHOWN_VALUE_BYTES = 4096,
    SHOWN_TRACE_BYTES = 4096,
    SHOWN_TASK_KEYS = 50,
    SHOWN_WORKERS = 100,
    SHOWN_TASKS_OF_WORKER = 50
};

static enum tone tone_of(const struct status *status) {
    if (!status || status->state == UNIT_UNASSIGNED || status->state == UNIT_RESTARTING)
        return TONE_WARN;
    return status->state == UNIT_FAILED    ? TONE_BAD
           : status->state == UNIT_RUNNING ? TONE_GOOD
                                           : TONE_PLAIN;
}

static const char *state_of(const struct status *status) {
    return status ? unit_state_name(status->state) : "NO STATUS";
}

/* A unit that is not running keeps the id of its last worker. */
static const char *worker_of(const struct status *status) {
    return status && status->state != UNIT_UNASSIGNED ? status->worker_id : NULL;
}

static const char *url_of(struct page *page, const struct connect_cluster *cluster,
                          const char *name) {
    return name ? URL(page, "/connector?configs=%s&statuses=%s&name=%s", cluster->config_topic,
                      cluster->status_topic, name)
                : URL(page, "/connectors?configs=%s&statuses=%s", cluster->config_topic,
                      cluster->status_topic);
}

static void draw_liveness(struct page *page, const struct connect_cluster *cluster) {
    if (cluster->worker_count > 0)
        return;
    finding_array findings = {0};
    ARRAY_PUSH(
        &findings,
        (struct finding){
            TONE_WARN, "No running Klamm worker was found for these topics.",
            "The states below are the last that were recorded. The workers are stopped or are "
            "Kafka's, or you may not describe their group."});
    draw_findings_take(page, &findings);
}

/* The list */

static void draw_connector(struct page *page, const struct connect_cluster *cluster,
                           const struct connect_state *state, const struct connector *connector) {
    const struct status *own =
        status_view_find(&state->statuses, (struct unit){connector->name, NO_TASK});
    int64_t running = 0, failed = 0;
    for (int32_t task = 0; task < connector_task_count(connector); task++) {
        const struct status *status =
            status_view_find(&state->statuses, (struct unit){connector->name, task});
        running += status && status->state == UNIT_RUNNING;
        failed += status && status->state == UNIT_FAILED;
    }
    const char *class = properties_get(&connector->settings->properties, "connector.class");
    PUT(page, "<tr><td class='name'><a href='%s'>%s</a></td><td>",
        url_of(page, cluster, connector->name), NAME(page, connector->name));
    draw_badge(page, tone_of(own), state_of(own));
    PUT(page, "</td><td class='name'>%s</td><td>%s of %s",
        NAME(page, class && strrchr(class, '.') ? strrchr(class, '.') + 1 : class),
        COUNT(page, running), COUNT(page, connector_task_count(connector)));
    if (failed > 0)
        draw_badge(page, TONE_BAD, TEXT(page, "%s failed", COUNT(page, failed)));
    PUT(page, "</td></tr>");
}

struct placed {
    struct unit unit;
    const struct status *status;
};

static int compare_placed(const void *a, const void *b) {
    const struct placed *left = a, *right = b;
    int order = text_compare_nulls_last(worker_of(left->status), worker_of(right->status));
    return order ? order : unit_compare(&left->unit, &right->unit);
}

static void draw_worker(struct page *page, const struct connect_cluster *cluster,
                        const struct placed *tasks, size_t count) {
    const char *worker = worker_of(tasks->status);
    PUT(page, "<section class='card worker'><h3>%s</h3><p class='note'>%s</p><p>",
        worker ? NAME(page, worker) : "On no worker", PLURAL(page, count, "task"));
    for (size_t i = 0; i < MIN(count, SHOWN_TASKS_OF_WORKER); i++) {
        bool runs = tone_of(tasks[i].status) == TONE_GOOD;
        PUT(page, "<a class='chip %s' href='%s'>%s/%d%s%s</a> ",
            tone_of(tasks[i].status) == TONE_BAD ? "failed" : "",
            url_of(page, cluster, tasks[i].unit.connector),
            words_clip(&page->arena, tasks[i].unit.connector, 40), tasks[i].unit.task,
            runs ? "" : " ", runs ? "" : state_of(tasks[i].status));
    }
    if (count > SHOWN_TASKS_OF_WORKER)
        PUT(page, "and %s more", COUNT(page, count - SHOWN_TASKS_OF_WORKER));
    PUT(page, "</p></section>");
}

static void draw_workers(struct page *page, const struct connect_cluster *cluster,
                         const struct connect_state *state,
                         const struct connector *const *connectors, size_t count) {
    ARRAY(struct placed) tasks = {0};
    for (size_t i = 0; i < count; i++)
        for (struct unit unit = {connectors[i]->name, 0};
             unit.task < connector_task_count(connectors[i]); unit.task++)
            ARRAY_PUSH(&tasks, (struct placed){unit, status_view_find(&state->statuses, unit)});
    if (tasks.count == 0)
        return;
    ARRAY_SORT(&tasks, compare_placed);
    PUT(page, "<h2>Tasks by worker</h2><div class='racks'>");
    size_t first = 0;
    for (int shown = 0; first < tasks.count && shown < SHOWN_WORKERS; shown++) {
        size_t end = first + 1;
        while (end < tasks.count &&
               text_equal(worker_of(tasks.items[end].status), worker_of(tasks.items[first].status)))
            end++;
        draw_worker(page, cluster, tasks.items + first, end - first);
        first = end;
    }
    PUT(page, "</div>");
    if (first < tasks.count)
        PUT(page, "<p class='note'>And %s on other workers.</p>",
            PLURAL(page, tasks.count - first, "task"));
    ARRAY_FREE(&tasks);
}

static bool draw_cluster(struct page *page, const struct connect_cluster *cluster) {
    const struct connect_state *state = connect_state_read(&page->survey, cluster);
    if (!state)
        return false;
    const struct connector **connectors =
        ARENA_ARRAY(&page->arena, const struct connector *, state->configs.view.connectors.count);
    const char *wanted = page_typed(page, "q");
    size_t count = 0;
    TREE_EACH(&state->configs.view.connectors, struct connector, connector)
        if (strcasestr(connector->name, wanted))
            connectors[count++] = connector;
    struct slice slice;
    if (!slice_choose(page, "page", count, &slice))
        return false;
    draw_liveness(page, cluster);
    draw_filter_begin(page, "Name contains");
    PUT(page,
        "<input type='hidden' name='configs' value='%s'><input type='hidden' name='statuses' "
        "value='%s'>",
        cluster->config_topic, cluster->status_topic);
    draw_filter_end(page);
    if (count == 0) {
        draw_empty(page, *wanted ? "No connector matches." : "These workers have no connectors.");
        return true;
    }
    draw_table_begin(page, "Connector|State|Class|Tasks running");
    for (size_t i = slice.first; i < slice.end; i++)
        draw_connector(page, cluster, state, connectors[i]);
    draw_table_end(page);
    draw_pager(page, slice);
    draw_workers(page, cluster, state, connectors, count);
    return true;
}

static void draw_choices(struct page *page, struct connect_clusters all,
                         const struct connect_cluster *chosen) {
    PUT(page, "<h2>Groups of workers</h2>");
    if (all.count > 0)
        draw_table_begin(page, "Config topic|Status topic|Group|#Workers");
    for (const struct connect_cluster *each = all.items; each < all.items + all.count; each++) {
        if (each->status_topic)
            PUT(page, "<tr><td class='name'><a href='%s'>%s</a>", url_of(page, each, NULL),
                each->config_topic);
        else
            PUT(page, "<tr><td class='name'>%s", each->config_topic);
        if (chosen && text_equal(chosen->config_topic, each->config_topic))
            draw_badge(page, TONE_PLAIN, "shown");
        PUT(page, "</td><td class='name'>%s</td><td class='name'>%s</td>",
            each->status_topic ? each->status_topic : "name it below",
            each->group_id ? NAME(page, each->group_id) : DASH);
        draw_number(page, each->group_id ? COUNT(page, each->worker_count) : DASH);
        PUT(page, "</tr>");
    }
    if (all.count > 0)
        draw_table_end(page);
    PUT(page, "<form class='filter' action='/connectors'><label>config.storage.topic <input "
              "name='configs' required></label>"
              "<label>status.storage.topic <input name='statuses' required></label><button>Show "
              "another</button></form>");
}

/* The one that the query names, or else the first. It has no status topic if there is none. */
static struct connect_cluster choose(struct page *page, struct connect_clusters all) {
    const char *configs = page_typed(page, "configs"), *statuses = page_typed(page, "statuses");
    struct connect_cluster chosen = {configs};
    for (size_t i = all.count; i-- > 0;)
        if (*configs ? text_equal(all.items[i].config_topic, configs)
                     : all.items[i].status_topic != NULL)
            chosen = all.items[i];
    if (*configs && *statuses)
        chosen.status_topic = statuses;
    return chosen;
}

bool connectors_page(struct page *page) {
    struct connect_clusters all;
    if (!connect_clusters_find(&page->survey, &all))
        return false;
    page->title = "Connectors";
    struct connect_cluster chosen = choose(page, all);
    if (!chosen.status_topic)
        draw_empty(page, "No topics of Connect's were found. This page shows distributed workers, "
                         "which keep their "
                         "state in the cluster; a standalone worker has only its REST API.");
    else if (!draw_cluster(page, &chosen) &&
             (*page_typed(page, "configs") || !survey_tolerate(&page->survey, "the connectors")))
        return false;
    draw_choices(page, all, chosen.status_topic ? &chosen : NULL);
    return true;
}

/* One connector */

static void draw_setting(struct page *page, const struct property *setting) {
    PUT(page, "<dt>%s</dt><dd class='data'>", NAME(page, setting->key));
    if (connect_setting_may_be_secret(setting))
        PUT(page, "<i>hidden</i></dd>");
    else
        PUT(page, "%s</dd>", words_clip(&page->arena, setting->value, SHOWN_VALUE_BYTES));
}

/* What a task was given is what it does not merely inherit. */
static void draw_share(struct page *page, const struct connector *connector, int32_t task) {
    const struct properties *own = &connector->tasks[task]->properties;
    size_t count = 0;
    for (size_t i = 0; i < own->entries.count; i++) {
        const struct property *setting = &own->entries.items[i];
        if (text_equal(setting->key, "task.class") ||
            text_equal(setting->value,
                       properties_get(&connector->settings->properties, setting->key)))
            continue;
        if (count++ == 0)
            PUT(page, "<dl class='pairs'>");
        if (count <= SHOWN_TASK_KEYS)
            draw_setting(page, setting);
    }
    if (count == 0)
        PUT(page, "<span class='note'>the connector's own settings</span>");
    else
        PUT(page, "</dl>%s",
            count > SHOWN_TASK_KEYS ? TEXT(page, "and %zu more", count - SHOWN_TASK_KEYS) : "");
}

static void draw_trace(struct page *page, const struct status *status) {
    if (status && status->trace)
        PUT(page, "<pre class='trace'>%s</pre>",
            words_clip(&page->arena, status->trace, SHOWN_TRACE_BYTES));
}

static void draw_tasks(struct page *page, const struct connect_state *state,
                       const struct connector *connector, struct slice slice) {
    PUT(page, "<h2>Tasks</h2>");
    if (slice.count == 0) {
        draw_empty(page, "It has no tasks.");
        return;
    }
    draw_table_begin(page, "Task|State|Worker|What it was given");
    for (int32_t task = (int32_t)slice.first; task < (int32_t)slice.end; task++) {
        const struct status *status =
            status_view_find(&state->statuses, (struct unit){connector->name, task});
        PUT(page, "<tr><th scope='row'>%d</th><td>", task);
        draw_badge(page, tone_of(status), state_of(status));
        PUT(page, "</td><td>%s</td><td>", worker_of(status) ? NAME(page, worker_of(status)) : DASH);
        draw_share(page, connector, task);
        draw_trace(page, status);
        PUT(page, "</td></tr>");
    }
    draw_table_end(page);
    draw_pager(page, slice);
}

/* Which other keys are secret only the connector's class knows. */
static void draw_summary(struct page *page, const struct connect_state *state,
                         const struct connector *connector) {
    static const char *const keys[] = {"connector.class", "tasks.max", "task.grouping",
                                       "topic",           "topics",    "topics.regex"};
    const struct properties *settings = &connector->settings->properties;
    const struct status *status =
        status_view_find(&state->statuses, (struct unit){connector->name, NO_TASK});
    PUT(page, "<div class='card'><dl class='pairs'><dt>State</dt><dd>");
    draw_badge(page, tone_of(status), state_of(status));
    PUT(page, "%s%s</dd>", worker_of(status) ? " on " : "", NAME(page, worker_of(status)));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (properties_find(settings, keys[i]))
            draw_setting(page, properties_find(settings, keys[i]));
    const char *class = properties_get(settings, "connector.class");
    if (class && strcasestr(class, "sink")) {
        const char *group = properties_get(settings, "consumer.override.group.id");
        group = group ? group : TEXT(page, "connect-%s", connector->name);
        PUT(page, "<dt>Its partitions and lag</dt><dd><a href='%s'>%s</a></dd>",
            URL(page, "/group?id=%s", group), NAME(page, group));
    }
    PUT(page, "</dl>");
    draw_trace(page, status);
    PUT(page, "</div>");
}

bool connector_page(struct page *page) {
    const char *name = page_required(page, "name");
    struct connect_clusters all;
    if (!name || !connect_clusters_find(&page->survey, &all))
        return false;
    struct connect_cluster cluster = choose(page, all);
    const struct connect_state *state =
        cluster.status_topic ? connect_state_read(&page->survey, &cluster) : NULL;
    if (cluster.status_topic && !state)
        return false;
    const struct connector *connector = state ? config_view_find(&state->configs.view, name) : NULL;
    if (!connector)
        return fail(&page->err, RESOURCE_NOT_FOUND, "connector '%s' does not exist", name);
    struct slice slice;
    if (!slice_choose(page, "page", (size_t)connector_task_count(connector), &slice))
        return false;
    page->title = NAME(page, name);
    page->parent_title = cluster.config_topic;
    page->parent_url = url_of(page, &cluster, NULL);
    draw_liveness(page, &cluster);
    draw_summary(page, state, connector);
    draw_tasks(page, state, connector, slice);
    return true;
}
