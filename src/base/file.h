/* Files and directories. Paths are relative to a directory descriptor, as for openat(). */
#pragma once

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/buf.h"

struct fd_path {
    char text[128];
};

/* The next four fail as system calls do, with -1 or NULL and errno. */

/* openat2(), always with O_CLOEXEC. `resolve` is a set of RESOLVE_ flags. */
int file_open(int dir, const char *path, int flags, mode_t mode, uint64_t resolve);

/* Opens a path that must stay under `dir` and cross no symbolic link. */
int file_open_beneath(int dir, const char *path, int flags, mode_t mode);

int file_write_all(int fd, const void *bytes, size_t len);

/* Lists a directory that stays open, and may be an O_PATH one. */
DIR *file_list(int dir);

/* The next name in a listing other than "." and "..", or NULL at its end. */
const char *file_next_name(DIR *listing);

/* A path through /proc to `fd` or, given a name, to that entry in it: for
 * calls with no *at form. */
struct fd_path file_fd_path(int fd, const char *name);

/* Appends a whole file. Its last component must not be a link. */
int file_read(int dir, const char *path, struct buf *out, struct error *err);

/* The number that a small file starts with, or 0 if there is none or no such file. */
int64_t file_read_number(int dir, const char *path);

/* Writes to a file that exists, in one call, as the kernel's control files need. */
int file_set(int dir, const char *path, struct error *err, const char *format, ...) PRINTF(4, 5);

/* Makes or replaces a private file atomically. It is on disk when this returns. */
int file_replace(int dir, const char *name, const void *bytes, size_t len, struct error *err);

/* Opens the directory `name`, making it first if need be. */
int file_make_dir(int dir, const char *name, mode_t mode, struct error *err);

/* Removes a tree of any depth, following no link and entering no other mount. A missing one is
 * no error. */
int file_remove_tree(int dir, const char *name, struct error *err);

/* The path of a file that lies beside the running program. `out` takes PATH_MAX bytes. */
int file_beside_program(const char *name, char *out, struct error *err);

/* Puts /dev/null on any that is closed, so that no file of ours gets its number. */
void file_open_standard_streams(void);
