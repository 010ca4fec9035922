#include "load.h"

#include "base/err.h"
#include "base/text.h"
#include "rounds.h"

#include <stdarg.h>
#include <stdio.h>

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("bench_load: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    va_end(arguments);
    exit(1);
}

void expect_success(const char *api, int code) {
    if (code != NO_ERROR)
        die("%s was answered with %s", api, kafka_code_name(code));
}

double broker_cpu_seconds(const struct options *options) {
    double sum_s = 0;
    for (size_t i = 0; i < options->broker_clocks.count; i++)
        sum_s += clock_seconds(options->broker_clocks.items[i]);
    return sum_s;
}

/* "port" and "pid" may be given more than once. */
static bool set_option(struct options *options, const char *name, const char *value) {
    const struct {
        const char *name;
        int32_t *number;
    } numbers[] = {
        {"has_tls", &options->has_tls},
        {"shares_partition", &options->shares_partition},
        {"requests", &options->requests},
        {"connections", &options->connections},
        {"partitions", &options->partitions},
        {"records", &options->records},
        {"record_bytes", &options->record_bytes},
        {"codec", &options->codec},
        {"stored_batches", &options->stored_batches},
        {"fetch_bytes", &options->fetch_bytes},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (text_equal(name, numbers[i].name))
            return text_to_i32(value, numbers[i].number) && *numbers[i].number >= 0;
    int32_t number;
    clockid_t clock;
    if (text_equal(name, "port") && text_to_i32(value, &number)) {
        ARRAY_PUSH(&options->ports, number);
        return true;
    }
    if (text_equal(name, "pid") && text_to_i32(value, &number) &&
        clock_getcpuclockid(number, &clock) == 0) {
        ARRAY_PUSH(&options->broker_clocks, clock);
        return true;
    }
    if (text_equal(name, "topic_id"))
        return uuid_parse(value, &options->topic_id);
    return text_equal(name, "timestamp_ms") && text_to_i64(value, &options->timestamp_ms);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(const struct options *options);
    } workloads[] = {
        {"produce", run_produce}, {"check", run_check},     {"fetch", run_fetch},
        {"commit", run_commit},   {"latency", run_latency},
    };
    struct options options = {0};
    for (int i = 2; i + 1 < argc; i += 2)
        if (!set_option(&options, argv[i], argv[i + 1]))
            die("'%s %s' is not an option with a usable value", argv[i], argv[i + 1]);
    for (size_t i = 0; argc % 2 == 0 && options.ports.count > 0 && i < COUNT_OF(workloads); i++) {
        if (text_equal(argv[1], workloads[i].name)) {
            workloads[i].run(&options);
            ARRAY_FREE(&options.ports);
            ARRAY_FREE(&options.broker_clocks);
            return 0;
        }
    }
    fputs("usage: bench_load produce|check|fetch|commit|latency [NAME VALUE]...\n"
          "bench/run gives the options.\n",
          stderr);
    return 2;
}
