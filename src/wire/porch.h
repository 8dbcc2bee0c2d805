/* How the gateway meets a guest that is a container's first process, and has no descriptor of its.
 *
 * The guest listens in a directory that the two share. Before any command runs, the gateway moves
 * the socket out and removes the directory, so the container has no path to replace and nowhere on
 * the host to write. The first connection carries one of these frames, and is answered with
 * FRAME_DONE or FRAME_ERROR. A stopped container starts again with the guest of the day, so these
 * numbers may change. */
#pragma once

#include <stdint.h>

#define PORCH_PATH "/.hutch/porch" /* in the container */
#define PORCH_SOCKET "socket"

/* A directory, made once it listens: under gVisor the socket is there before bind() is done. */
#define PORCH_SIGN "listening"

enum porch_frame {
    PORCH_SERVE = 16, /* PLACE*: become the guest, if each is mounted as it says */
    PORCH_CAPTURE,    /* STEER -> the sockets of a capture; then exit */
};

enum porch_field {
    PORCH_PLACE = 16, /* a struct porch_place, and then its path */
    PORCH_STEER,      /* false if that was done before */
};

struct porch_place {
    int64_t device;
    int64_t inode;
};
