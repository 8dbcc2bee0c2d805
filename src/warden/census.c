#include "warden/census.h"

#include "base/file.h"

#define FIELDS_BEFORE_TIMES 11

struct totals {
    int64_t ticks;
    int64_t memory_kb;
};

static ino_t namespace_of(pid_t process)
{
    struct stat status;
    return stat(SHORT_PATH("/proc/%d/ns/pid", process), &status) < 0 ? 0 : status.st_ino;
}

/* A sandbox can make no pid namespace of its own. */
void census_take(const struct record *record, census_visitor *visit, void *context)
{
    struct error gone;
    ino_t wanted = namespace_of(record->pid);
    auto_fd int guest = record_open_guest(record, &gone);
    auto_dir DIR *all = guest < 0 || !wanted ? NULL : opendir("/proc");
    int64_t process;
    for (const char *name; all && (name = file_next_name(all));)
        if (text_to_int(name, 1, INT32_MAX, &process) && namespace_of((pid_t)process) == wanted)
            visit((pid_t)process, context);
}

static int64_t number_after(const struct buf *text, const char *label)
{
    const char *at = strstr(buf_str(text), label);
    return at ? strtoll(at + strlen(label), NULL, 10) : 0;
}

pid_t census_tracer(pid_t task)
{
    struct error gone;
    auto_buf struct buf text = BUF(MIB);
    (void)file_read(AT_FDCWD, SHORT_PATH("/proc/%d/status", task), &text, &gone);
    return (pid_t)number_after(&text, "\nTracerPid:");
}

char *census_stat(pid_t task, struct buf *text)
{
    struct error gone;
    char *end =
        file_read(AT_FDCWD, SHORT_PATH("/proc/%d/stat", task), text, &gone) < 0 || !text->len
            ? NULL
            : strrchr(text->data, ')');
    return end && end[1] ? end + 2 : NULL;
}

/* A process's times include those of the children that it has reaped, and the guest reaps orphans.
 * Memory is by proportional share, or each fork would count its parent's again. */
static void add_process(pid_t process, void *context)
{
    struct totals *totals = context;
    auto_buf struct buf text = BUF(4 * KIB);
    char *rest = census_stat(process, &text);
    for (int i = 0; i < FIELDS_BEFORE_TIMES; i++)
        strsep(&rest, " ");
    for (int i = 0; i < 4 && rest; i++)
        totals->ticks += strtoll(rest, &rest, 10);

    static const char *const kinds[] = {"\nPss_Anon:", "\nPss_Shmem:", "\nSwapPss:"};
    struct error gone;
    buf_clear(&text);
    (void)file_read(AT_FDCWD, SHORT_PATH("/proc/%d/smaps_rollup", process), &text, &gone);
    for (size_t i = 0; i < COUNT(kinds); i++)
        totals->memory_kb += number_after(&text, kinds[i]);
}

void census_measure(const struct record *record, struct frame_writer usage)
{
    struct totals totals = {0};
    census_take(record, add_process, &totals);
    frame_put_int(usage, WARDEN_CPU_US, totals.ticks * 1000000 / sysconf(_SC_CLK_TCK));
    frame_put_int(usage, WARDEN_MEMORY_BYTES, totals.memory_kb * (int64_t)KIB);
}
