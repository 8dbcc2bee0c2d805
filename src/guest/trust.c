#include "guest/trust.h"

#include "base/file.h"

#include <sys/mman.h>
#include <sys/stat.h>

/* The first is made if it is missing. The second is where Red Hat's family keeps its own. */
static const char *const bundles[] = {GUEST_BUNDLE, "/etc/pki/tls/certs/ca-bundle.crt"};

static int append_once(const struct job *job, const char *name, bool make, struct field text,
                       struct error *err)
{
    struct path path;
    struct stat status;
    if (path_resolve(&job->account, name, &path, err) < 0)
        return -1;
    auto_fd int parent = path_open_parent(&path, make ? &job->account : NULL, err);
    auto_fd int fd = path_open(parent, path_name(&path),
                               O_RDWR | O_APPEND | O_NONBLOCK | O_NOCTTY | (make ? O_CREAT : 0));
    if (fd < 0 || fstat(fd, &status) < 0)
        return make ? error_path(err, "opening %s", name) : 0;

    const void *held = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (held != MAP_FAILED && memmem(held, (size_t)status.st_size, text.value, text.len))
        return 0;
    if (file_write_all(fd, "\n", 1) < 0 || file_write_all(fd, text.value, text.len) < 0)
        return error_path(err, "writing %s", name);
    return 0;
}

int trust_add(struct job *job, struct error *err)
{
    struct field text = frame_bytes(job->request, FIELD_BYTES);
    for (size_t i = 0; i < COUNT(bundles); i++)
        if (append_once(job, bundles[i], i == 0, text, err) < 0)
            return -1;
    return append_once(job, GUEST_ADDED_AUTHORITIES, true, text, err);
}
