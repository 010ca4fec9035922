/* items BOOTSTRAP CALL [TOPIC PARTITION NUMBER]...: makes one call about many partitions, and
 * prints "TOPIC PARTITION CODE OFFSET TIMESTAMP" for each outcome. NUMBER is the query of
 * `offsets`, the offset of `commit=GROUP` or the only replica of `reassign`. `annotate=GROUP`
 * commits it as the metadata too, `elect` and `unclean` pass over it, and `topics` prints "TOPIC
 * PARTITION_COUNT CODE". */
#include <klamm/admin.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ITEMS = 16 };

static klamm_error *print_topics(klamm_admin *admin, const char *const *names, size_t count) {
    klamm_topic_list *list;
    klamm_error *error = klamm_admin_describe_topics(admin, names, count, NULL, &list);
    const klamm_topic *topic;
    for (size_t i = 0; (topic = klamm_topic_list_get(list, i)); i++)
        printf("%s %u %d\n", klamm_topic_name(topic), klamm_topic_partition_count(topic),
               klamm_error_code(klamm_topic_error(topic)));
    klamm_topic_list_free(list);
    return error;
}

static klamm_error *make_call(klamm_admin *admin, const char *call, char **words, size_t count,
                              klamm_outcome_list **outcomes) {
    const char *names[MAX_ITEMS], *notes[MAX_ITEMS];
    klamm_topic_partition partitions[MAX_ITEMS];
    klamm_offset offsets[MAX_ITEMS];
    klamm_assignment assignments[MAX_ITEMS];
    int32_t replicas[MAX_ITEMS];
    for (size_t i = 0; i < count; i++, words += 3) {
        int32_t index = (int32_t)strtol(words[1], NULL, 10);
        names[i] = words[0];
        notes[i] = words[2];
        partitions[i] = (klamm_topic_partition){words[0], index};
        offsets[i] = (klamm_offset){words[0], index, strtoll(words[2], NULL, 10)};
        replicas[i] = (int32_t)offsets[i].offset;
        assignments[i] = (klamm_assignment){words[0], index, 1, &replicas[i]};
    }
    if (strcmp(call, "topics") == 0)
        return print_topics(admin, names, count);
    if (strcmp(call, "offsets") == 0)
        return klamm_admin_list_offsets(admin, offsets, count, NULL, outcomes);
    if (strcmp(call, "reassign") == 0)
        return klamm_admin_reassign(admin, assignments, count, NULL, outcomes);
    if (strncmp(call, "commit=", 7) == 0)
        return klamm_admin_alter_group_offsets(admin, call + 7, offsets, count, NULL, outcomes);
    if (strncmp(call, "annotate=", 9) == 0)
        return klamm_admin_commit_group_offsets(admin, call + 9, offsets, notes, count, NULL,
                                                outcomes);
    klamm_election election =
        strcmp(call, "unclean") == 0 ? KLAMM_ELECTION_UNCLEAN : KLAMM_ELECTION_PREFERRED;
    return klamm_admin_elect_leaders(admin, election, partitions, count, NULL, outcomes);
}

int main(int argc, char **argv) {
    if (argc < 6 || argc % 3 != 0 || argc / 3 - 1 > MAX_ITEMS)
        return 2;
    klamm_admin_options options = KLAMM_ADMIN_OPTIONS_INIT;
    options.bootstrap_servers = argv[1];
    klamm_admin *admin;
    klamm_outcome_list *outcomes = NULL;
    klamm_error *error = klamm_admin_open(&options, &admin);
    if (!error)
        error = make_call(admin, argv[2], argv + 3, (size_t)argc / 3 - 1, &outcomes);
    const klamm_outcome *next;
    for (size_t i = 0; (next = klamm_outcome_list_get(outcomes, i)); i++)
        printf("%s %d %d %" PRId64 " %" PRId64 "\n", klamm_outcome_name(next),
               klamm_outcome_partition(next), klamm_error_code(klamm_outcome_error(next)),
               klamm_outcome_offset(next), klamm_outcome_timestamp_ms(next));
    int status = error != NULL;
    if (error)
        fprintf(stderr, "%s\n", klamm_error_message(error));
    klamm_error_free(error);
    klamm_outcome_list_free(outcomes);
    klamm_admin_close(admin);
    return status;
}
