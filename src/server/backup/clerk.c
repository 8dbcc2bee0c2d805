#include "server/backup/clerk.h"

#include <curl/curl.h>
#include <grp.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/io.h"
#include "store/s3.h"
#include "store/tenants.h"

enum message_type {
    MESSAGE_NEEDED,
    MESSAGE_SIZE, /* of data/, between the lists */
    MESSAGE_FILE, /* a descriptor follows, and then the clerk waits for a byte */
    MESSAGE_LOST,
    MESSAGE_END, /* of either list */
    MESSAGE_FAILURE,
};

struct message {
    enum message_type type;
    enum stored_kind kind;
    char text[512];
};

static int say(int link, enum message_type type, enum stored_kind kind, const char *text,
               struct error *err)
{
    struct message message = {.type = type, .kind = kind};
    text_format(message.text, sizeof message.text, "%s", text);
    return write(link, &message, sizeof message) < 0 ? error_system(err, "answering") : 0;
}

/* One at a time, since one from S3 takes room until it is closed. */
static int offer(int link, const char *path, int file, struct error *err)
{
    if (say(link, file < 0 ? MESSAGE_LOST : MESSAGE_FILE, 0, path, err) < 0)
        return -1;
    if (file >= 0 && (io_send_fd(link, file, 0) < 0 || read(link, &(char){0}, 1) < 1))
        return error_system(err, "passing on %s", path);
    return 0;
}

static int offer_if_present(int link, const char *path, struct error *err)
{
    auto_fd int file = file_open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0);
    if (file < 0)
        return errno == ENOENT ? 0 : error_system(err, "opening data/%s", path);
    return offer(link, path, file, err);
}

static int offer_object(const char *name, int file, void *link, struct error *err)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "blobs/%s", name);
    return offer(*(int *)link, path, file, err);
}

typedef int upload_visitor(void *context, const char *path, struct error *err);

static void add_id(const struct tenant *tenant, void *ids)
{
    buf_add(ids, &tenant->id, sizeof tenant->id);
}

static int each_upload_of(int64_t tenant, upload_visitor *visit, void *context, struct error *err)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "uploads/%jd", (intmax_t)tenant);
    auto_dir DIR *listing = opendir(path);
    for (const char *name; listing && (name = file_next_name(listing));) {
        text_format(path, sizeof path, "uploads/%jd/%s", (intmax_t)tenant, name);
        if (name[0] != '.' && visit(context, path, err) < 0)
            return -1;
    }
    return 0;
}

/* They are a cache, which no row names. Those that start with a dot are still arriving. */
static int each_upload(upload_visitor *visit, void *context, struct error *err)
{
    auto_buf struct buf ids = BUF(64 * MIB);
    if (store_each_tenant(NULL, add_id, &ids, err) < 0)
        return -1;
    if (ids.failed)
        return error_no_memory(err);
    const int64_t *tenants = (const int64_t *)ids.data;
    for (size_t i = 0; i < ids.len / sizeof *tenants; i++)
        if (each_upload_of(tenants[i], visit, context, err) < 0)
            return -1;
    return 0;
}

static int offer_upload(void *link, const char *path, struct error *err)
{
    return offer_if_present(*(int *)link, path, err);
}

static int measure_upload(void *bytes, const char *path, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        *(int64_t *)bytes += status.st_size;
    return 0;
}

static int say_size(int link, struct error *err)
{
    int64_t bytes = 0;
    if (store_measure(&bytes, err) < 0 || each_upload(measure_upload, &bytes, err) < 0)
        return -1;
    char text[24];
    text_format(text, sizeof text, "%jd", (intmax_t)bytes);
    return say(link, MESSAGE_SIZE, 0, text, err);
}

static int say_needed(enum stored_kind kind, const char *name, void *link, struct error *err)
{
    return say(*(int *)link, MESSAGE_NEEDED, kind, name, err);
}

static int offer_all(int link, struct error *err)
{
    static const char *const keys[] = {"master.key", "default.key", "operator.key"};
    if (store_each_object(offer_object, &link, err) < 0 ||
        each_upload(offer_upload, &link, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(keys); i++)
        if (offer_if_present(link, keys[i], err) < 0)
            return -1;
    auto_fd int database = store_finish_backup(err);
    return database < 0 ? -1 : offer(link, STORE_DATABASE, database, err);
}

static int become_owner(int data, struct error *err)
{
    struct stat owner;
    if (fchdir(data) < 0 || fstat(data, &owner) < 0)
        return error_system(err, "entering data/");
    if (geteuid() == 0 &&
        (setgroups(0, NULL) < 0 || setgid(owner.st_gid) < 0 || setuid(owner.st_uid) < 0))
        return error_system(err, "becoming the owner of data/");
    return 0;
}

static int work(const struct job *job, int link, struct error *err)
{
    const struct s3_settings *s3 = &job->settings.tools.s3;
    bool use_s3 = s3->endpoint[0] || s3->bucket[0];
    curl_global_init(CURL_GLOBAL_DEFAULT);
    if ((use_s3 && s3_prepare(s3, err) < 0) || store_begin_backup(use_s3, err) < 0 ||
        store_each_needed(say_needed, &link, err) < 0 || say(link, MESSAGE_END, 0, "", err) < 0 ||
        say_size(link, err) < 0 || offer_all(link, err) < 0) {
        store_abandon_backup();
        return -1;
    }
    return say(link, MESSAGE_END, 0, "", err);
}

int clerk_start(struct clerk *clerk, const struct job *job, int data, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, "making a socket pair");
    clerk->link = ends[0];
    auto_fd int link = ends[1];
    if ((clerk->pid = fork()) != 0)
        return clerk->pid < 0 ? error_system(err, "starting a process") : 0;

    /* It leaves when the command does, having removed its copy. */
    setsid();
    umask(077);
    signal(SIGTERM, SIG_IGN);
    io_close_others((const int[]){link, data}, 2);
    if (become_owner(data, err) < 0 || work(job, link, err) < 0)
        (void)say(link, MESSAGE_FAILURE, 0, err->message, &(struct error){0});
    _exit(0);
}

/* Returns 0 at the end of a list. */
static int hear(const struct clerk *clerk, struct message *message, struct error *err)
{
    if (read(clerk->link, message, sizeof *message) != sizeof *message)
        return error_set(err, ERROR_INTERNAL, "the process that reads data/ has died");
    message->text[sizeof message->text - 1] = '\0';
    if (message->type == MESSAGE_FAILURE)
        return error_set(err, ERROR_INTERNAL, "%s", message->text);
    return message->type != MESSAGE_END;
}

int clerk_each_needed(struct clerk *clerk, stored_visitor *visit, void *context, struct error *err)
{
    struct message message;
    int result;
    while ((result = hear(clerk, &message, err)) > 0) {
        if (!warden_name_valid(message.text))
            return error_set(err, ERROR_INTERNAL, "the database names a disk or a layer badly");
        if (visit(message.kind, message.text, context, err) < 0)
            return -1;
    }
    return result;
}

int clerk_measure(struct clerk *clerk, int64_t *bytes, struct error *err)
{
    struct message message;
    if (hear(clerk, &message, err) < 0)
        return -1;
    if (message.type != MESSAGE_SIZE || !text_to_int(message.text, 0, INT64_MAX / 2, bytes))
        return error_set(err, ERROR_INTERNAL, "the process that reads data/ did not give its size");
    return 0;
}

int clerk_each_file(struct clerk *clerk, object_visitor *visit, void *context, struct error *err)
{
    struct message message;
    int result;
    while ((result = hear(clerk, &message, err)) > 0) {
        bool has_file = message.type == MESSAGE_FILE;
        auto_fd int file = has_file ? io_receive_fd(clerk->link) : -1;
        if (has_file && file < 0)
            return error_system(err, "receiving data/%s", message.text);
        if (visit(message.text, file, context, err) < 0)
            return -1;
        if (has_file && write(clerk->link, "", 1) < 0)
            return error_system(err, "asking for the next file of data/");
    }
    return result;
}

void clerk_dismiss(struct clerk *clerk)
{
    fd_close(&clerk->link);
    if (clerk->pid > 0)
        waitpid(clerk->pid, NULL, 0);
    clerk->pid = 0;
}
