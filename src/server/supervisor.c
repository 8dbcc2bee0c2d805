#include "server/supervisor.h"

#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

static int supervisor = -1;

bool supervisor_connect(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *name = getenv("NOTIFY_SOCKET");
    if (!name || !text_format(address.sun_path, sizeof address.sun_path, "%s", name))
        return false;
    size_t len = offsetof(struct sockaddr_un, sun_path) + strlen(name);
    if (name[0] == '@')
        address.sun_path[0] = '\0';

    supervisor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (supervisor < 0 || connect(supervisor, (struct sockaddr *)&address, (socklen_t)len) < 0) {
        log_warning("the service manager cannot be reached at %s: %s", name, strerror(errno));
        fd_close(&supervisor);
    }
    unsetenv("NOTIFY_SOCKET");
    return supervisor >= 0;
}

void supervisor_tell(const char *state)
{
    if (supervisor >= 0)
        (void)send(supervisor, state, strlen(state), MSG_NOSIGNAL);
}
