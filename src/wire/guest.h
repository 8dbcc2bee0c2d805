/* What the gateway and a guest say to each other. Each connection carries one request.
 *
 * Guests outlive upgrades of the gateway, so these numbers never change: only append. Any answer
 * may be cut short by FRAME_ERROR, and ends with FRAME_DONE unless it says otherwise. */
#pragma once

#include "wire/frame.h"

/* Sent as GUEST_VERSION in every request. Raise it only for a change that an older guest would
 * misread, and keep speaking the older versions to the guests that need them. */
#define GUEST_PROTOCOL 1

#define GUEST_DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Where GUEST_TRUST leaves all the authorities, and those that it has added. */
#define GUEST_BUNDLE "/etc/ssl/certs/ca-certificates.crt"
#define GUEST_ADDED_AUTHORITIES "/usr/local/share/ca-certificates/hutch.crt"

enum guest_frame {
    /* Commands. A selector is PID or TAG. */
    GUEST_START = 16,  /* USER, PROGRAM, ARG*, BASE_ENV*, ENV*, PATH, TAG, STDIN, COLS, ROWS,
                          TIMEOUT_MS -> STARTED, FRAME_DATA*, and last EXITED */
    GUEST_ATTACH,      /* selector -> the same */
    GUEST_LIST,        /* -> COMMAND* */
    GUEST_INPUT,       /* selector, then FRAME_DATA* and FRAME_DONE */
    GUEST_CLOSE_STDIN, /* selector */
    GUEST_SIGNAL,      /* selector, SIGNAL */
    GUEST_RESIZE,      /* selector, COLS, ROWS */

    /* Files. Each takes USER and PATH, and may take a ROOT to be confined to. */
    GUEST_STAT = 32, /* -> ENTRY */
    GUEST_MAKE_DIR,  /* -> ENTRY */
    GUEST_MOVE,      /* TARGET -> ENTRY */
    GUEST_REMOVE,    /* */
    GUEST_LIST_DIR,  /* DEPTH -> ENTRY* */
    GUEST_READ,      /* OFFSET, LENGTH -> CONTENT, FRAME_DATA* */
    GUEST_WRITE,     /* METADATA*, LENGTH if all is at hand; FRAME_DATA*, FRAME_DONE -> ENTRY */
    GUEST_WATCH,     /* RECURSIVE, WITH_ENTRY, REMOTE_OK -> STARTED, EVENT* without end */
    GUEST_WATCHER_CREATE, /* the same and WATCHER, a new id */
    GUEST_WATCHER_POLL,   /* only WATCHER -> EVENT* */
    GUEST_WATCHER_REMOVE, /* only WATCHER */

    /* In a volume, where each is on disk when it is answered. They may take UID, GID and MODE. */
    GUEST_PUT = 48, /* FORCE; FRAME_DATA*, FRAME_DONE -> ENTRY */
    GUEST_PUT_DIR,  /* FORCE -> ENTRY */
    GUEST_ALTER,    /* -> ENTRY */
    GUEST_ERASE,    /* */

    /* Setting up. The first two are followed by an archive, as FRAME_DATA* and FRAME_DONE. */
    GUEST_UNPACK_LAYER = 56,
    GUEST_UNPACK_COPY, /* PATH, and NAME in the archive; OWNER, MODE; or TARGET and FORCE, for a
                          restore */
    GUEST_TRUST,       /* FIELD_BYTES of certificates */

    /* Ports. */
    GUEST_DIAL = 64, /* PORT -> STARTED, and from then on bare bytes both ways */

    /* Whole trees, at PATH. */
    GUEST_CHANGES = 72, /* NAME* to skip, FORCE -> (SCOPE, FOUND*)* */
    GUEST_READ_MANY, /* NAME* -> for each, CONTENT with MODE and STAMP, FRAME_DATA*, CONTENT_END */
    GUEST_RESOLVE,   /* -> FOUND, with the real path as its NAME */
    GUEST_CENSUS,    /* no PATH -> FOUND, with the number of the workload's processes as its SIZE */

    /* What is running. */
    GUEST_PROCESSES = 80, /* -> PROCESS* */
    GUEST_PORTS,          /* -> LISTENER*, in rising order */

    /* Answers. */
    GUEST_STARTED = 128, /* PID, for a command */
    GUEST_EXITED,        /* EXIT_CODE or SIGNAL; TIMED_OUT, OUT_OF_MEMORY */
    GUEST_COMMAND,       /* PID, TAG, PROGRAM, ARG*, ENV*, PATH */
    GUEST_ENTRY,   /* PATH, MODE, SIZE, OWNER, GROUP, UID, GID, three times, METADATA*; for a link,
                      TARGET and TARGET_MODE */
    GUEST_CONTENT, /* SIZE, MODIFIED_MS, OFFSET, and LENGTH if it is known ahead */
    GUEST_EVENT,   /* NAME, CHANGE, and perhaps the fields of an ENTRY */
    GUEST_SCOPE,   /* NAME */
    GUEST_FOUND,   /* NAME, MODE, SIZE, STAMP */
    GUEST_CONTENT_END,
    GUEST_PROCESS,  /* PID, PARENT, USER, CPU_MS, SIZE in memory, and its command line as NAME */
    GUEST_LISTENER, /* PORT */
};

enum guest_field {
    GUEST_VERSION = 16,
    GUEST_USER,
    GUEST_PROGRAM,
    GUEST_ARG,
    GUEST_BASE_ENV, /* NAME=value, from the sandbox */
    GUEST_ENV,      /* NAME=value, from the request */
    GUEST_TAG,
    GUEST_STDIN,
    GUEST_COLS, /* its presence in START asks for a terminal */
    GUEST_ROWS,
    GUEST_TIMEOUT_MS,
    GUEST_PID,
    GUEST_STREAM, /* in a command's FRAME_DATA */
    GUEST_SIGNAL_NUMBER,
    GUEST_EXIT_CODE,
    GUEST_TIMED_OUT,
    GUEST_OUT_OF_MEMORY,
    GUEST_PATH,
    GUEST_TARGET,
    GUEST_DEPTH,
    GUEST_OFFSET, /* negative counts from the end */
    GUEST_LENGTH,
    GUEST_METADATA, /* key:value */
    GUEST_MODE,
    GUEST_TARGET_MODE,
    GUEST_SIZE,
    GUEST_OWNER,
    GUEST_GROUP,
    GUEST_MODIFIED_MS,
    GUEST_RECURSIVE,
    GUEST_WITH_ENTRY,
    GUEST_REMOTE_OK,
    GUEST_WATCHER,
    GUEST_NAME,
    GUEST_CHANGE,
    GUEST_PORT,
    GUEST_ROOT,
    GUEST_UID,
    GUEST_GID,
    GUEST_ACCESSED_MS,
    GUEST_CHANGED_MS,
    GUEST_FORCE,
    GUEST_STAMP,
    GUEST_PARENT,
    GUEST_CPU_MS,
};

enum stream {
    STREAM_STDIN,
    STREAM_STDOUT,
    STREAM_STDERR,
    STREAM_TERMINAL,
};

enum change {
    CHANGE_CREATE,
    CHANGE_WRITE,
    CHANGE_REMOVE,
    CHANGE_RENAME,
    CHANGE_CHMOD,
};
