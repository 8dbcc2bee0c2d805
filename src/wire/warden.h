/* What the gateway and the warden say to each other.
 *
 * The warden's control socket carries only descriptors. Each is a fresh connection for one request,
 * whose answer ends with FRAME_DONE or FRAME_ERROR. The two programs start together and are of one
 * release, so these numbers may change. */
#pragma once

#include "base/text.h"
#include "wire/frame.h"

#define WARDEN_CONTROL_FD 3
#define WARDEN_STATE_FD 4
#define WARDEN_LOCK_FD 5

/* The directory in the state directory where each guest listens, on "<id>.sock". */
#define WARDEN_SOCKETS "sockets"

enum warden_frame {
    /* Only as the first connection, which the gateway makes while it is still root. */
    WARDEN_SETUP = 16, /* GATEWAY_GID, DRIVER, POOL_MB, RESERVE_MB -> READY */

    WARDEN_START,     /* ID, LAYER, CPUS, MEMORY_MB, PROCESSES, DISK_MB -> SANDBOX */
    WARDEN_REMOVE,    /* ID -> KILLED at once; the end follows when nothing of it is left */
    WARDEN_LIST,      /* -> SANDBOX*, for all that have left any trace */
    WARDEN_MEASURE,   /* ID -> USAGE */
    WARDEN_BOOTSTRAP, /* -> FRAME_DATA* of the build's output, if the base layer is missing */

    WARDEN_READY,   /* DRIVER, the one in use */
    WARDEN_SANDBOX, /* ID, and PID if it is running */
    WARDEN_KILLED,
    WARDEN_USAGE, /* DISK_MB */
};

enum warden_field {
    WARDEN_GATEWAY_GID = 16,
    WARDEN_DRIVER,
    WARDEN_POOL_MB, /* 0 leaves the choice to the warden */
    WARDEN_RESERVE_MB,
    WARDEN_ID,
    WARDEN_LAYER,
    WARDEN_CPUS,
    WARDEN_MEMORY_MB,
    WARDEN_PROCESSES,
    WARDEN_DISK_MB,
    WARDEN_PID,
};

enum storage_driver {
    STORAGE_AUTO,
    STORAGE_BTRFS,
    STORAGE_DIRECTORY,
};

/* The layer that WARDEN_BOOTSTRAP makes. Sandboxes lie on top of it, so a new recipe takes a new
 * number rather than replacing it. */
#define BASE_LAYER "base-1"

#define WARDEN_NAME_MAX 40

/* Ids and layers become the names of files and cgroups, so they hold no '/' and no '.'. */
static inline bool warden_name_valid(const char *name)
{
    return name && text_made_of(name, TEXT_LOWER TEXT_DIGITS "-", WARDEN_NAME_MAX);
}
