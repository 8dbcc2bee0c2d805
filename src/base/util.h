/* Small macros used everywhere, among them the ones that show ownership in a declaration. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

/* A variable declared with one of these is released when its scope ends. */
#define AUTO(release) __attribute__((cleanup(release)))
#define auto_free AUTO(release_memory)
#define auto_fd AUTO(fd_close)
#define auto_dir AUTO(release_dir)
#define auto_file AUTO(release_file)

/* Defines the function that AUTO needs for a pointer type, from the type's destructor. */
#define DEFINE_RELEASE(name, type, destroy)                                                        \
    static inline void name(__typeof__(type) *pointer)                                             \
    {                                                                                              \
        if (*pointer)                                                                              \
            (void)destroy(*pointer);                                                               \
    }

/* Hands a pointer to a new owner, leaving NULL behind. */
#define TAKE(variable)                                                                             \
    ({                                                                                             \
        __typeof__(variable) taken = (variable);                                                   \
        (variable) = NULL;                                                                         \
        taken;                                                                                     \
    })

DEFINE_RELEASE(release_dir, DIR *, closedir)
DEFINE_RELEASE(release_file, FILE *, fclose)

static inline void release_memory(void *pointer)
{
    free(*(void **)pointer);
}

/* Closes *fd if it is open and marks it closed. Keeps errno, so that it is safe on error paths. */
static inline void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

/* Hands a descriptor to a new owner, leaving -1 behind. */
static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
