#include "base/text.h"
#include "cli/command.h"
#include "os/crash.h"
#include "plugin/placer_host.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static const struct command commands[] = {
    {"serve", command_serve, "Run a node."},
    {"dev", command_dev, "Run a cluster on this machine."},
    {"connect", command_connect, "Run a Connect worker."},
    {"cluster", command_cluster, "Describe a cluster, check it before a stop, back it up."},
    {"placement", command_placement, "Show, simulate and mend where replicas are."},
    {"topics", command_topics, "List, describe, create, delete and grow topics."},
    {"groups", command_groups, "List, describe, reset and delete groups."},
    {"configs", command_configs, "Show and change settings, and check a file of them."},
    {"acls", command_acls, "List, add and remove ACLs."},
    {"users", command_users, "List, create and delete SCRAM users, and set passwords."},
    {"quotas", command_quotas, "List, set and delete clients' quotas."},
    {"tier", command_tier, "Show the state of tiered storage."},
    {"log", command_log, "Dump and verify segment files."},
    {"produce", command_produce, "Send lines to a topic."},
    {"consume", command_consume, "Print a topic's records as lines."},
    {0},
};

/* If one of the three was left closed, the next file or socket would get its number, and with it
 * our messages. Opened for reading, it still fails every write. */
static void occupy_standard_descriptors(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
            exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv) {
    occupy_standard_descriptors();
    crash_report_from_now();
    signal(SIGPIPE, SIG_IGN); /* A closed pipe or socket is an error for its writer to handle. */
    if (argc == 2 && text_equal(argv[1], "--version")) {
        puts("klamm " KLAMM_VERSION);
        return EXIT_SUCCESS;
    }
    if (argc == 2 && text_equal(argv[1], PLACER_HOST_COMMAND))
        return placer_host_run();
    return command_dispatch("klamm",
                            "Event streaming that speaks Apache Kafka's protocol. "
                            "'klamm --version' prints the release.",
                            commands, argc, argv);
}
