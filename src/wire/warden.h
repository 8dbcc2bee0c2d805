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

/* Followed by its id: where a local sandbox keeps what others keep in a /tmp of their own. */
#define LOCAL_SCRATCH "/tmp/hutch-local-"

/* Only a state directory that is served without root has this. */
#define WARDEN_ROOTLESS_MARK "owners"

/* A backup holds an exclusive flock on this file while it runs, and on this directory for as long
 * as no disk may be removed. */
#define WARDEN_BACKUP_LOCK "backup.lock"
#define WARDEN_BACKUP_HOLD "records"

/* After a disk's id: the copy of it that a backup reads. No server takes that for a disk. */
#define WARDEN_STAGED ".backup"

enum warden_frame {
    /* Only as the first connection, which the gateway makes while it is still root. */
    WARDEN_SETUP = 16, /* GATEWAY_GID, DRIVER, POOL_MB, RESERVE_MB, paths CHAIN and KEY, NETWORK,
                          HAS_ROOTS, ROOT*, GATEWAY_UID, LOCAL_USER, LOG_FORMAT -> READY */

    /* In place of that, with any directory on the state's file system. The warden then exits. */
    WARDEN_EXAMINE, /* DRIVER, NETWORK -> FINDING*, READY */

    /* In place of that too, for a backup or a restore. The warden then takes only the next three.
     * "Hands over" means a descriptor on the control socket, which is there when the answer is. */
    WARDEN_ASSIST,     /* RESERVE_MB -> READY; without root, hands over its user namespace */
    WARDEN_OPEN_DISKS, /* DRIVER, POOL_MB -> READY with POOL_MB; hands over disks/ */
    WARDEN_STAGE,      /* ID; the copy lasts until the warden exits */
    WARDEN_MAKE_DISK,  /* ID */

    /* An ID names a disk, and the sandbox that runs on it if one does. */
    WARDEN_START,        /* ID, LAYER, IMAGE, CPUS, MEMORY_MB, PROCESSES, DISK_MB, HAS_DISK, MOUNT*,
                            NETWORK, TRANSIENT -> with NETWORK, the sockets of a capture; then SANDBOX */
    WARDEN_CHECK_ROOM,   /* fails if START would, for want of storage */
    WARDEN_RECAPTURE,    /* ID -> those sockets */
    WARDEN_MAKE_VOLUME,  /* ID */
    WARDEN_FREEZE,       /* ID; its files are on disk at the end */
    WARDEN_THAW,         /* ID */
    WARDEN_STOP,         /* ID; only its files are left, and they are on disk */
    WARDEN_COPY,         /* ID, TARGET, DURABLY */
    WARDEN_REMOVE,       /* ID -> KILLED at once; the end follows when nothing of it is left */
    WARDEN_LIST,         /* -> SANDBOX*, for all that have left any trace */
    WARDEN_MEASURE,      /* ID -> USAGE */
    WARDEN_MEASURE_POOL, /* -> USAGE, whose DISK_BYTES are those that are free */
    WARDEN_SKILLS,       /* ID, READ_ONLY */

    WARDEN_LOCAL, /* ACTION, which is START with ID and FOLDER, STOP, REMOVE or LIST -> as for that,
                     but with no capture and no KILLED */

    WARDEN_FIND_LAYER,       /* LAYER; fails if it is missing */
    WARDEN_BOOTSTRAP,        /* LAYER -> FRAME_DATA* of the build's output, if it is missing */
    WARDEN_READ_CERTIFICATE, /* -> CERTIFICATE */
    WARDEN_DESCRIBE_FOLDER,  /* FOLDER, READ_ONLY -> PLACE*, the folder itself first */

    WARDEN_READY,   /* DRIVER, the one in use; NETWORK, HAS_CGROUPS, LIMITS_CPU, WEAKNESS* */
    WARDEN_FINDING, /* CHECK, OUTCOME, DETAIL, REMEDY */
    WARDEN_SANDBOX, /* ID, HAS_DISK, THIS_BOOT; PID and FROZEN if it has a guest */
    WARDEN_KILLED,
    WARDEN_USAGE,       /* CPU_US, GUEST_OOM_KILLS, all the _BYTES; HAS_CGROUPS if it is false */
    WARDEN_CERTIFICATE, /* the contents of CHAIN and KEY */
    WARDEN_PLACE,       /* PATH within the folder, READ_ONLY, USER, GROUP, DEVICE, INODE */
};

enum warden_field {
    WARDEN_GATEWAY_GID = 16,
    WARDEN_DRIVER,
    WARDEN_POOL_MB, /* 0 leaves the choice to the warden */
    WARDEN_RESERVE_MB,
    WARDEN_LOG_FORMAT,
    WARDEN_CHAIN,
    WARDEN_KEY,
    WARDEN_ID,
    WARDEN_TARGET,
    WARDEN_LAYER,
    WARDEN_CPUS,
    WARDEN_MEMORY_MB,
    WARDEN_PROCESSES,
    WARDEN_DISK_MB,
    WARDEN_HAS_DISK,
    WARDEN_DURABLY,
    WARDEN_NETWORK,
    WARDEN_TRANSIENT, /* it writes nothing of its own, so it may start when the pool is full */
    WARDEN_IMAGE,     /* a disk that lies between the layer and its own */
    WARDEN_MOUNT,     /* a frame: PATH, and ID and DISK_MB or FOLDER, READ_ONLY, USER and GROUP */
    WARDEN_PATH,
    WARDEN_FOLDER,
    WARDEN_READ_ONLY,
    WARDEN_USER,
    WARDEN_GROUP,
    WARDEN_HAS_ROOTS,
    WARDEN_ROOT,
    WARDEN_PID,
    WARDEN_FROZEN,
    WARDEN_THIS_BOOT, /* it was started since the host was */
    WARDEN_CPU_US,
    WARDEN_MEMORY_BYTES, /* which includes the cache */
    WARDEN_CACHE_BYTES,  /* which includes shared memory */
    WARDEN_SHARED_BYTES,
    WARDEN_GUEST_BYTES, /* of memory, besides */
    WARDEN_DISK_BYTES,
    WARDEN_GUEST_OOM_KILLS,
    WARDEN_GATEWAY_UID,
    WARDEN_LOCAL_USER, /* absent unless the profile `local` is on */
    WARDEN_ACTION,
    WARDEN_DEVICE,
    WARDEN_INODE,
    WARDEN_HAS_CGROUPS,
    WARDEN_LIMITS_CPU,
    WARDEN_WEAKNESS, /* a sentence */
    WARDEN_CHECK,
    WARDEN_OUTCOME,
    WARDEN_DETAIL,
    WARDEN_REMEDY,
};

enum outcome {
    OUTCOME_OK,
    OUTCOME_UNTRIED, /* it is not needed, or needs what has failed */
    OUTCOME_WEAKER,  /* hutch can work without it */
    OUTCOME_FAILED,
};

enum storage_driver {
    STORAGE_AUTO,
    STORAGE_BTRFS,
    STORAGE_DIRECTORY,
};

/* The layers that WARDEN_BOOTSTRAP makes. Sandboxes lie on top of them, so a new recipe takes a new
 * number rather than replacing the old. */
#define BASE_LAYER "base-1"
#define INTERPRETER_LAYER "interpreter-1"

/* Under an image that brings all of its own files. */
#define EMPTY_LAYER "empty-1"

#define WARDEN_MOUNTS_MAX 16
#define WARDEN_NAME_MAX 40

/* Ids and layers become the names of files and cgroups, so they hold no '/' and no '.'. */
static inline bool warden_name_valid(const char *name)
{
    return name && text_made_of(name, TEXT_LOWER TEXT_DIGITS "-", WARDEN_NAME_MAX);
}
