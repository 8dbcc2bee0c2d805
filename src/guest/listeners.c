#include "guest/listeners.h"

#include "base/file.h"
#include "base/text.h"
#include "guest/descendants.h"

#define LISTENING "0A"

static pid_t guest;

void listeners_restrict(void)
{
    guest = getpid();
}

static bool holds(pid_t pid, const char *socket)
{
    char path[32];
    text_format(path, sizeof path, "/proc/%d/fd", pid);
    auto_dir DIR *listing = opendir(path);
    for (const char *name; listing && (name = file_next_name(listing));) {
        char target[48] = "";
        if (readlinkat(dirfd(listing), name, target, sizeof target - 1) > 0 &&
            text_equal(target, socket))
            return true;
    }
    return false;
}

static bool is_held(const struct buf *pids, const char *inode)
{
    char socket[48];
    text_format(socket, sizeof socket, "socket:[%s]", inode);
    for (size_t i = 0; i < pids->len / sizeof(pid_t); i++)
        if (holds(((const pid_t *)pids->data)[i], socket))
            return true;
    return false;
}

struct listener {
    uint16_t port;
    char inode[24];
};

static void read_table(const char *path, struct buf *listeners)
{
    char line[256], port[5], state[3];
    struct listener listener;
    auto_file FILE *table = fopen(path, "re");
    while (table && fgets(line, sizeof line, table)) {
        if (sscanf(line, "%*s %*[^:]:%4s %*s %2s %*s %*s %*s %*s %*s %23s", port, state,
                   listener.inode) != 3 ||
            !text_equal(state, LISTENING))
            continue;
        listener.port = (uint16_t)strtol(port, NULL, 16);
        buf_add(listeners, &listener, sizeof listener);
    }
}

/* Returns how many there are, or none if they do not all fit. */
static size_t read_tables(struct buf *listeners)
{
    read_table("/proc/net/tcp", listeners);
    read_table("/proc/net/tcp6", listeners);
    return listeners->failed ? 0 : listeners->len / sizeof(struct listener);
}

bool listeners_admit(uint16_t port)
{
    if (!guest)
        return true;
    auto_buf struct buf pids = BUF(64 * MIB), table = BUF(64 * MIB);
    descendants_list(guest, &pids);
    bool found = false;
    for (size_t i = read_tables(&table); i-- > 0;) {
        const struct listener *listener = (const struct listener *)table.data + i;
        if (listener->port == port && !(found = is_held(&pids, listener->inode)))
            break;
    }
    return found;
}

void listeners_mark(bool open[UINT16_MAX + 1])
{
    auto_buf struct buf table = BUF(64 * MIB);
    for (size_t i = read_tables(&table); i-- > 0;)
        open[((const struct listener *)table.data)[i].port] = true;
}
