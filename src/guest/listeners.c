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

/* Returns how many listen on the port, or -1 if one of them is a stranger. */
static int count_ours(const char *path, const char *port, const struct buf *pids)
{
    int count = 0;
    char line[256], own_port[5], state[3], inode[24];
    auto_file FILE *table = fopen(path, "re");
    while (table && fgets(line, sizeof line, table)) {
        if (sscanf(line, "%*s %*[^:]:%4s %*s %2s %*s %*s %*s %*s %*s %23s", own_port, state,
                   inode) != 3 ||
            !text_equal(own_port, port) || !text_equal(state, LISTENING))
            continue;
        if (!is_held(pids, inode))
            return -1;
        count++;
    }
    return count;
}

bool listeners_admit(uint16_t port)
{
    if (!guest)
        return true;
    char hex[5];
    text_format(hex, sizeof hex, "%04X", port);
    auto_buf struct buf pids = BUF(64 * MIB);
    descendants_list(guest, &pids);
    int v4 = count_ours("/proc/net/tcp", hex, &pids), v6 = count_ours("/proc/net/tcp6", hex, &pids);
    return v4 >= 0 && v6 >= 0 && v4 + v6 > 0;
}
