/* For a sandbox that can write to a folder of the host's, where a setuid file would be a way to
 * become that folder's owner. seccomp cannot tell one path from another, so this binds all. */
#pragma once

#include <stdbool.h>

/* From now on, the caller and its children can make no setuid or setgid file, and no device. It
 * takes CAP_SYS_ADMIN. */
bool modes_restrict(void);
