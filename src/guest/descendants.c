#include "guest/descendants.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define PATIENCE_MS 5000

struct process {
    pid_t pid, parent, group;
    bool has_exited;
};

static bool read_process(int proc, const char *name, struct process *process)
{
    char path[32], text[256] = "";
    if (!text_made_of(name, TEXT_DIGITS, 10) || !text_format(path, sizeof path, "%s/stat", name))
        return false;
    auto_fd int fd = openat(proc, path, O_RDONLY | O_CLOEXEC);

    /* "pid (name) state parent group", where the name may itself hold brackets. */
    char *at = fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    if (!at || strlen(at) < 4)
        return false;
    process->pid = (pid_t)strtol(name, NULL, 10);
    process->has_exited = at[2] == 'Z';
    process->parent = (pid_t)strtol(at + 3, &at, 10);
    process->group = (pid_t)strtol(at, NULL, 10);
    return true;
}

/* Fills `table` with every process that /proc shows, and returns how many. */
static size_t list_processes(struct buf *table)
{
    struct process process;
    auto_dir DIR *listing = opendir("/proc");
    for (const char *name; listing && (name = file_next_name(listing));)
        if (read_process(dirfd(listing), name, &process))
            buf_add(table, &process, sizeof process);
    return table->len / sizeof process;
}

void descendants_list(pid_t ancestor, struct buf *pids)
{
    auto_buf struct buf table = BUF(64 * MIB);
    size_t count = list_processes(&table), found = 0;
    struct process *all = (struct process *)table.data;

    /* Breadth first, moving each that is found to the front. */
    for (size_t visited = 0; visited <= found; visited++) {
        pid_t parent = visited ? all[visited - 1].pid : ancestor;
        for (size_t i = found; i < count; i++) {
            const struct process child = all[i];
            if (child.parent != parent)
                continue;
            all[i] = all[found];
            all[found++] = child;
            if (!child.has_exited)
                buf_add(pids, &child.pid, sizeof child.pid);
        }
    }
}

int64_t descendants_count(void)
{
    auto_buf struct buf pids = BUF(64 * MIB);
    descendants_list(getpid(), &pids);
    return (int64_t)(pids.len / sizeof(pid_t));
}

/* Only children, whose numbers cannot pass to a stranger until we reap them. Theirs become ours for
 * the next round. Killing the group too catches a line of processes that each fork and exit. */
static void kill_children(void)
{
    auto_buf struct buf table = BUF(64 * MIB);
    size_t count = list_processes(&table);
    const struct process *all = (const struct process *)table.data;
    for (size_t i = 0; i < count; i++) {
        if (all[i].parent != getpid())
            continue;
        if (all[i].group > 1 && all[i].group != getpgrp())
            kill(-all[i].group, SIGKILL);
        kill(all[i].pid, SIGKILL);
    }
}

int descendants_end(void)
{
    for (int64_t deadline = clock_steady_ms() + PATIENCE_MS; clock_steady_ms() < deadline;) {
        kill_children();
        pid_t pid;
        while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
            continue;
        if (pid < 0)
            return 0;
        clock_sleep_ms(2);
    }
    return -1;
}
