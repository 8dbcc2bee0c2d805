#include "sandbox/profiles/docker/usage.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/lock.h"
#include "base/log.h"
#include "base/thread.h"
#include "http/json.h"
#include "sandbox/lifecycle.h"
#include "sandbox/profiles/docker/container.h"
#include "sandbox/profiles/docker/engine.h"
#include "sandbox/profiles/docker/home.h"

#define ROUND_MS 1000
#define REST_TO_WORK 5
#define LONGEST_REST_MS 30000
#define WALK_TRIES 3

int docker_measure(const char *id, struct usage *usage, struct error *err)
{
    const struct container_name name = docker_name(id);
    json_auto_t *container = engine_get(err, "/containers/%s/json?size=1", name.text);
    if (!container)
        return -1;
    *usage = (struct usage){
        .disk_bytes = MAX(0, json_integer_value(json_object_get(container, "SizeRw"))),
        .guest_ran_out_of_memory = json_is_true(engine_member(container, "State", "OOMKilled")),
    };
    if (!json_is_true(engine_member(container, "State", "Running")))
        return 0;

    json_auto_t *stats = engine_get(err, "/containers/%s/stats?stream=0&one-shot=1", name.text);
    const json_t *cpu = engine_member(stats, "cpu_stats", "cpu_usage");
    const json_t *memory = engine_member(stats, "memory_stats", "stats");
    usage->cpu_us = json_integer_value(json_object_get(cpu, "total_usage")) / 1000;
    usage->cache_bytes = json_integer_value(json_object_get(memory, "active_file")) +
                         json_integer_value(json_object_get(memory, "inactive_file"));
    usage->memory_bytes = MAX(0, json_integer_value(engine_member(stats, "memory_stats", "usage")) -
                                     usage->cache_bytes);
    return stats ? 0 : -1;
}

/* Docker gives -1 for files that it cannot walk, such as a tree deeper than PATH_MAX. Those could
 * be any size. A walk can also trip over a file that is being replaced, so it has more tries. */
static bool is_over(const struct sandbox *box)
{
    struct error err;
    for (int tries = 0; tries < WALK_TRIES; tries++) {
        json_auto_t *container =
            engine_get(&err, "/containers/%s/json?size=1", docker_name(box->info.id).text);
        if (!container && err.kind != ERROR_NOT_FOUND)
            log_warning("measuring the disk of sandbox %s: %s", box->info.id, err.message);
        const int64_t bytes = json_integer_value(json_object_get(container, "SizeRw"));
        if (bytes >= 0)
            return bytes / (int64_t)MIB > box->info.spec.limits.disk_mb;
    }
    return true;
}

static void end_if_over(const char *id)
{
    struct error ignored;
    auto_sandbox struct sandbox *box = sandbox_find_unchecked(id, &ignored);
    if (!box || !is_over(box))
        return;
    HOLD(&box->changing);
    if (box->status.state == SANDBOX_RUNNING)
        (void)lifecycle_end(box, ENDED_OUT_OF_DISK, &ignored);
}

/* Not by disk_needs_watching, for Docker takes up to a second over one's statistics. Nor by one
 * request for all sizes, which one container with enough files could make time out. */
static void *watch(void *unused)
{
    for (int64_t rest_ms = ROUND_MS;;) {
        clock_sleep_ms((int)rest_ms);
        struct error tried_again;
        const int64_t began = clock_steady_ms();
        json_auto_t *containers = container_list(&tried_again);
        const char *id;
        json_t *container;
        json_object_foreach (containers, id, container)
            if (text_equal(member_text(container, "State"), "running"))
                end_if_over(id);
        rest_ms = MAX(ROUND_MS, REST_TO_WORK * (clock_steady_ms() - began));
        rest_ms = MIN(rest_ms, LONGEST_REST_MS);
    }
    return NULL;
}

int docker_watch_disks(struct error *err)
{
    return thread_start(watch, NULL, err);
}

/* Docker's directory is closed to us, but any on the same file system will do. */
int docker_sync(struct error *err)
{
    json_auto_t *daemon = engine_get(err, "/info");
    if (!daemon)
        return -1;
    char path[PATH_MAX];
    struct stat data, above;
    text_format(path, sizeof path, "%s", member_text(daemon, "DockerRootDir"));
    bool is_seen = stat(path, &data) == 0;
    auto_fd int dir = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (is_seen && dir >= 0 && fstat(dir, &above) == 0 && above.st_dev == data.st_dev)
        return syncfs(dir) < 0 ? error_system(err, "syncing Docker's files") : 0;
    sync();
    return 0;
}
