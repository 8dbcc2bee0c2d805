#include "guest/activity.h"

#include "base/file.h"
#include "base/text.h"
#include "guest/descendants.h"
#include "guest/listeners.h"

#define TEXT_SIZE 1024

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS = 15,
    STAT_PAGES = 24
};

/* Reads the start of a file, with a space for each NUL inside it. */
static char *read_start(pid_t pid, const char *name, char text[TEXT_SIZE])
{
    char path[48];
    text_format(path, sizeof path, "/proc/%d/%s", pid, name);
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t len = fd < 0 ? 0 : read(fd, text, TEXT_SIZE - 1);
    while (len > 0 && !text[len - 1])
        len--;
    text[MAX(len, 0)] = '\0';
    while (len-- > 0)
        if (!text[len])
            text[len] = ' ';
    return text;
}

/* Says nothing of one that has gone meanwhile. */
static void describe(struct job *job, pid_t pid)
{
    char stat[TEXT_SIZE], status[TEXT_SIZE], command[TEXT_SIZE];
    char *name = strchr(read_start(pid, "stat", stat), '('), *at = strrchr(stat, ')');
    const char *uid = strstr(read_start(pid, "status", status), "\nUid:");
    if (!name || !at || strlen(at) < 4 || !uid)
        return;
    *at = '\0';
    at += strlen(") S");
    int64_t fields[STAT_PAGES + 1];
    for (int i = STAT_PARENT; i <= STAT_PAGES; i++)
        fields[i] = strtoll(at, &at, 10);
    int64_t ticks = fields[STAT_USER_TICKS] + fields[STAT_SYSTEM_TICKS];

    struct frame_writer frame = frame_begin(&job->gateway->out, GUEST_PROCESS);
    frame_put_int(frame, GUEST_PID, pid);
    frame_put_int(frame, GUEST_PARENT, fields[STAT_PARENT]);
    frame_put_str(frame, GUEST_USER,
                  account_user_name((uid_t)strtoll(uid + strlen("\nUid:"), NULL, 10)).text);
    frame_put_int(frame, GUEST_CPU_MS, ticks * 1000 / sysconf(_SC_CLK_TCK));
    frame_put_int(frame, GUEST_SIZE, fields[STAT_PAGES] * sysconf(_SC_PAGESIZE));
    frame_put_str(frame, GUEST_NAME, *read_start(pid, "cmdline", command) ? command : name + 1);
}

int activity_processes(struct job *job, struct error *err)
{
    auto_buf struct buf pids = BUF(64 * MIB);
    descendants_list(getppid(), &pids);
    for (size_t i = 0; i < pids.len / sizeof(pid_t); i++) {
        pid_t pid = ((const pid_t *)pids.data)[i];
        if (pid != getpid())
            describe(job, pid);
        if (job_send_some(job, err) < 0)
            return -1;
    }
    return 0;
}

int activity_ports(struct job *job, struct error *err)
{
    bool open[UINT16_MAX + 1] = {0};
    listeners_mark(open);
    for (int port = 1; port <= UINT16_MAX; port++) {
        if (open[port] && listeners_admit((uint16_t)port))
            frame_put_int(frame_begin(&job->gateway->out, GUEST_LISTENER), GUEST_PORT, port);
        if (job_send_some(job, err) < 0)
            return -1;
    }
    return 0;
}
