#include "sandbox/profiles/docker/home.h"

#include <sys/sysinfo.h>
#include <time.h>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "sandbox/profiles/docker/engine.h"
#include "sandbox/profiles/socket.h"
#include "wire/porch.h"

#define HOME "docker"
#define INSTANCE_LEN 16
#define START_TIMEOUT_MS 60000
#define KNOCK_EVERY_MS 2
#define KNOCKS_TO_A_CHECK 250

static char instance[INSTANCE_LEN + 1];
static char home[PATH_MAX];

/* The paths are short, for the working directory is data/. */
static struct fd_path path_in(const char *directory, const char *id, const char *rest)
{
    struct fd_path path;
    text_format(path.text, sizeof path.text, HOME "/%s/%s%s", directory, id, rest);
    return path;
}

static int load_instance(int dir, struct error *err)
{
    if (faccessat(dir, "instance", F_OK, 0) < 0) {
        random_text(instance, INSTANCE_LEN, TEXT_LOWER TEXT_DIGITS);
        return file_replace(dir, "instance", instance, INSTANCE_LEN, err);
    }
    auto_buf struct buf text = BUF(KIB);
    if (file_read(dir, "instance", &text, err) < 0)
        return -1;
    if (!text_made_of(buf_str(&text), TEXT_LOWER TEXT_DIGITS, INSTANCE_LEN))
        return error_set(err, ERROR_INVALID, "data/" HOME "/instance is damaged: restore it");
    text_format(instance, sizeof instance, "%s", text.data);
    return 0;
}

/* A copy of the state directory has the same instance, and would take the original's containers for
 * its own. One that has been moved could not start them, for they mount its files by path. */
static int check_not_copied(int dir, struct error *err)
{
    if (faccessat(dir, "path", F_OK, 0) < 0)
        return file_replace(dir, "path", home, strlen(home), err);
    auto_buf struct buf first = BUF(2 * PATH_MAX);
    if (file_read(dir, "path", &first, err) < 0)
        return -1;
    if (text_equal(buf_str(&first), home))
        return 0;
    return error_set(
        err, ERROR_INVALID,
        "the state directory has been copied or moved: put it back, or delete data/" HOME
        " in it, which leaves its containers to %s",
        buf_str(&first));
}

/* A container remembers its mounts' paths, and the next release may be installed elsewhere. */
static int copy_guest(int dir, int program, struct error *err)
{
    auto_buf struct buf bytes = BUF(64 * MIB);
    ssize_t len = 0;
    for (char *room; (room = buf_reserve(&bytes, MIB)) && (len = read(program, room, MIB)) > 0;)
        buf_commit(&bytes, (size_t)len);
    if (len < 0)
        return error_system(err, "reading hutch-guest");
    if (buf_check(&bytes, "hutch-guest", err) < 0 ||
        file_replace(dir, "guest", bytes.data, bytes.len, err) < 0)
        return -1;
    return fchmodat(dir, "guest", 0555, 0) < 0 ? error_system(err, "copying hutch-guest") : 0;
}

int docker_home_prepare(int program, struct error *err)
{
    char data[PATH_MAX];
    if (!getcwd(data, sizeof data) || !text_format(home, sizeof home, "%s/" HOME, data))
        return error_system(err, "finding the state directory's path");
    auto_fd int dir = file_make_dir(AT_FDCWD, HOME, 0700, err);
    if (dir < 0 || check_not_copied(dir, err) < 0 || load_instance(dir, err) < 0 ||
        copy_guest(dir, program, err) < 0 || file_remove_tree(dir, "porches", err) < 0)
        return -1;
    auto_fd int porches = file_make_dir(dir, "porches", 0700, err);
    auto_fd int sockets = porches < 0 ? -1 : file_make_dir(dir, "sockets", 0700, err);
    return MIN(sockets, 0);
}

const char *docker_instance(void)
{
    return instance;
}

const char *docker_home(void)
{
    return home;
}

struct container_name docker_name(const char *id)
{
    struct container_name name;
    text_format(name.text, sizeof name.text, "hutch-%s-%s", instance, id);
    return name;
}

/* Open to whichever user the container has. Nobody on the host can get as far as it. */
int docker_porch_make(const char *id, struct error *err)
{
    docker_porch_forget(id);
    const struct fd_path porch = path_in("porches", id, "");
    return mkdir(porch.text, 0700) < 0 || chmod(porch.text, 0777) < 0
               ? error_system(err, "making %s", porch.text)
               : 0;
}

int docker_porch_connect(const char *id, struct error *err)
{
    return guest_socket_connect(path_in("sockets", id, "").text, err);
}

/* It is examined only once the container cannot reach it. ERROR_CLOSED if it is not there yet. */
static int take_socket(const char *id, struct error *err)
{
    struct stat status;
    const struct fd_path kept = path_in("sockets", id, "");
    if (rmdir(path_in("porches", id, "/" PORCH_SIGN).text) < 0)
        return error_set(err, ERROR_CLOSED, "the guest is not listening");
    if (rename(path_in("porches", id, "/" PORCH_SOCKET).text, kept.text) < 0 ||
        lstat(kept.text, &status) < 0 || !S_ISSOCK(status.st_mode)) {
        unlink(kept.text);
        return error_set(err, ERROR_INTERNAL, "the guest left no socket");
    }
    return docker_porch_connect(id, err);
}

static int check_running(const char *id, struct error *err)
{
    json_auto_t *container = engine_get(err, "/containers/%s/json", docker_name(id).text);
    if (!container || json_is_true(engine_member(container, "State", "Running")))
        return container ? 0 : -1;
    return error_set(
        err, ERROR_INTERNAL,
        "the container exited at once, with %jd: its runtime must let it make a socket "
        "in a mounted directory, as runsc does with --host-uds=create",
        (intmax_t)json_integer_value(engine_member(container, "State", "ExitCode")));
}

int docker_porch_enter(const char *id, struct channel *guest, struct error *err)
{
    const struct wait wait = WAIT_MS(START_TIMEOUT_MS);
    for (int knocks = 1; (guest->fd = take_socket(id, err)) < 0; knocks++) {
        if (err->kind != ERROR_CLOSED || clock_steady_ms() > wait.deadline ||
            (knocks % KNOCKS_TO_A_CHECK == 0 && check_running(id, err) < 0))
            return -1;
        clock_sleep_ms(KNOCK_EVERY_MS);
    }
    if (rmdir(path_in("porches", id, "").text) < 0)
        return error_system(err, "closing the directory that the container shares");
    return channel_flush(guest, wait, err);
}

bool docker_porch_is_recent(const char *id)
{
    struct stat status;
    struct sysinfo host;
    return lstat(path_in("sockets", id, "").text, &status) == 0 && sysinfo(&host) == 0 &&
           status.st_mtime >= time(NULL) - host.uptime;
}

void docker_porch_forget(const char *id)
{
    struct error swept_at_next_start;
    unlink(path_in("sockets", id, "").text);
    (void)file_remove_tree(AT_FDCWD, path_in("porches", id, "").text, &swept_at_next_start);
}
