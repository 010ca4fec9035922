/* user BOOTSTRAP PREFIX: threads that share one handle each create a topic, change it and find
 * that it exists. */
#include <klamm/admin.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 8, TOPIC_ALREADY_EXISTS = 36 };

/* The library has a function of this name too, which must not clash with it. */
void buffer_free(void);
void buffer_free(void) { abort(); }

struct worker {
    pthread_t thread;
    klamm_admin *admin;
    char topic[256];
};

static void check(klamm_error *error, int32_t expected_code) {
    if ((error ? klamm_error_code(error) : 0) != expected_code) {
        fprintf(stderr, "expected code %d: %s\n", expected_code, klamm_error_message(error));
        abort();
    }
    klamm_error_free(error);
}

static void *work(void *argument) {
    struct worker *worker = argument;
    klamm_property retention = {"retention.ms", "1000"}, segment = {"segment.ms", "2000"};
    klamm_topic_options options = KLAMM_TOPIC_OPTIONS_INIT;
    options.settings = &retention;
    options.setting_count = 1;
    check(klamm_admin_create_topic(worker->admin, worker->topic, &options), 0);
    check(klamm_admin_create_topic(worker->admin, worker->topic, NULL), TOPIC_ALREADY_EXISTS);
    check(klamm_admin_add_partitions(worker->admin, worker->topic, 2, NULL), 0);
    check(klamm_admin_alter_settings(worker->admin, KLAMM_RESOURCE_TOPIC, worker->topic, &segment,
                                     1, NULL),
          0);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    klamm_admin_options options = KLAMM_ADMIN_OPTIONS_INIT;
    options.bootstrap_servers = argv[1];
    klamm_admin *admin;
    check(klamm_admin_open(&options, &admin), 0);
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i].admin = admin;
        snprintf(workers[i].topic, sizeof(workers[i].topic), "%s-%d", argv[2], i);
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            abort();
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    klamm_admin_close(admin);
    puts(klamm_version());
    return 0;
}
