#include "base/home.h"

#include <limits.h>

#include "base/text.h"

/* The XDG specification has a relative path ignored. */
static const char *absolute(const char *variable)
{
    const char *path = getenv(variable);
    return path && path[0] == '/' ? path : NULL;
}

const char *home_state_directory(void)
{
    static char path[PATH_MAX];
    const char *states = absolute("XDG_STATE_HOME"), *home = absolute("HOME");
    if (geteuid() == 0 || (!states && !home))
        return HOME_OF_ROOT;
    text_format(path, sizeof path, states ? "%s/hutch" : "%s/.local/state/hutch",
                states ? states : home);
    return path;
}
