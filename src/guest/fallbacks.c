/* Ways round two calls that gVisor does otherwise. The linker puts them in the guest alone: the
 * warden must never make do with less than the kernel's own checks. */
#include <limits.h>

#include "base/file.h"
#include "base/text.h"

int real_close_range(unsigned first, unsigned last, int flags) __asm__("__real_close_range");
int close_within_bounds(unsigned first, unsigned last, int flags) __asm__("__wrap_close_range");
int real_open_beneath(int dir, const char *path, int flags,
                      mode_t mode) __asm__("__real_file_open_beneath");
int open_by_steps(int dir, const char *path, int flags,
                  mode_t mode) __asm__("__wrap_file_open_beneath");

/* It refuses a bound above any descriptor's number, where Linux takes that to mean all. */
int close_within_bounds(unsigned first, unsigned last, int flags)
{
    return real_close_range(first, MIN(last, INT_MAX), flags);
}

/* It has no openat2. */
int open_by_steps(int dir, const char *path, int flags, mode_t mode)
{
    int fd = real_open_beneath(dir, path, flags, mode);
    if (fd >= 0 || errno != ENOSYS)
        return fd;

    char steps[PATH_MAX];
    if (path[0] == '/' || !text_format(steps, sizeof steps, "%s", path)) {
        errno = EXDEV;
        return -1;
    }
    auto_fd int reached = openat(dir, ".", O_PATH | O_CLOEXEC);
    for (char *rest = steps, *name; reached >= 0 && (name = strsep(&rest, "/"));) {
        auto_fd int above = fd_take(&reached);
        errno = EXDEV;
        if (!text_equal(name, ".."))
            reached = openat(above, name,
                             (rest ? O_PATH | O_DIRECTORY : flags) | O_NOFOLLOW | O_CLOEXEC, mode);
    }
    return fd_take(&reached);
}
