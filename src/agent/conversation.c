#include "agent/conversation.h"

#include <pwd.h>
#include <sys/file.h>
#include <time.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "http/json.h"

#define VERSION 1
#define JOURNAL "journal.jsonl"
#define PIPELINE "pipeline.yaml"
#define ENTRY_MAX (128 * MIB)
#define RANDOM_LEN 6
#define LINES_TO_TASK 8 /* settings may come before it */

void conversation_close(struct conversation *conversation)
{
    fd_close(&conversation->journal);
    fd_close(&conversation->dir);
    json_decref(TAKE(conversation->settings));
    json_decref(TAKE(conversation->past));
}

/* Not in a server's state directory: the server may be another's, or elsewhere. */
static int find_home(char *path, struct error *err)
{
    const char *states = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    struct stat status;
    bool is_anothers =
        home && stat(home, &status) == 0 && status.st_uid != geteuid(); /* as after sudo -E */
    const struct passwd *account =
        home && *home == '/' && !is_anothers ? NULL : getpwuid(geteuid());
    bool has_states = states && *states == '/';
    home = has_states ? states : account ? account->pw_dir : home;
    if (!home || *home != '/' ||
        !text_format(path, PATH_MAX - CONVERSATION_ID_SIZE, "%s%s/hutch-agent", home,
                     has_states ? "" : "/.local/state"))
        return error_set(err, ERROR_INVALID,
                         "set HOME or XDG_STATE_HOME, to say where conversations are kept");
    return 0;
}

static int locate(struct conversation *conversation, struct error *err)
{
    char home[PATH_MAX];
    if (find_home(home, err) < 0)
        return -1;
    text_format(conversation->path, sizeof conversation->path, "%s/%s", home, conversation->id);
    return 0;
}

bool conversation_could_be_id(const char *text)
{
    return strlen(text) == CONVERSATION_ID_SIZE - 1 && strspn(text, TEXT_DIGITS) == 8 &&
           text_made_of(text, TEXT_DIGITS TEXT_LOWER "-", CONVERSATION_ID_SIZE);
}

void conversation_name(struct conversation *conversation)
{
    time_t now = time(NULL);
    size_t len = strftime(conversation->id, sizeof conversation->id, "%Y%m%d-%H%M%S-",
                          gmtime_r(&now, &(struct tm){0}));
    random_text(conversation->id + len, RANDOM_LEN, TEXT_DIGITS TEXT_LOWER);
}

static int make_directories(char *path, struct error *err)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void)mkdir(path, 0700); /* the last says why, if one that is needed cannot be made */
        *slash = '/';
    }
    return mkdir(path, 0700) < 0 ? error_system(err, "making %s", path) : 0;
}

static int open_journal(struct conversation *conversation, struct error *err)
{
    conversation->journal = file_open_beneath(conversation->dir, JOURNAL, O_RDWR | O_APPEND, 0);
    if (conversation->journal < 0)
        return error_system(err, "opening %s/" JOURNAL, conversation->path);
    if (flock(conversation->journal, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK
                   ? error_set(err, ERROR_EXISTS,
                               "another `hutch agent` is going on with the conversation %s",
                               conversation->id)
                   : error_system(err, "locking %s/" JOURNAL, conversation->path);
    return 0;
}

static int make_line(json_t *entry, struct buf *line, struct error *err)
{
    json_append(line, entry);
    buf_add_str(line, "\n");
    return buf_check(line, "the message", err);
}

int conversation_create(struct conversation *conversation, const struct buf *pipeline,
                        struct error *err)
{
    auto_buf struct buf line = BUF(ENTRY_MAX);
    json_object_set_new(conversation->settings, "version", json_integer(VERSION));
    if (make_line(json_incref(conversation->settings), &line, err) < 0 ||
        locate(conversation, err) < 0 || make_directories(conversation->path, err) < 0)
        return -1;
    int dir = conversation->dir = open(conversation->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return error_system(err, "opening %s", conversation->path);
    if ((pipeline->len > 0 &&
         file_replace(dir, PIPELINE, pipeline->data, pipeline->len, err) < 0) ||
        file_replace(dir, JOURNAL, line.data, line.len, err) < 0)
        return error_wrap(err, "in %s", conversation->path);
    auto_fd int parent = openat(dir, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0 || fsync(parent) < 0)
        return error_system(err, "syncing the directory that holds %s", conversation->path);
    return open_journal(conversation, err);
}

/* Reads up to `most` lines, and returns their length. A last one with no end was cut short by a
 * crash, before anything came of it. */
static off_t read_journal(int dir, const char *path, size_t most, json_t *entries,
                          struct error *err)
{
    auto_fd int fd = file_open_beneath(dir, path, O_RDONLY, 0);
    auto_file FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file)
        return error_system(err, "opening it");
    fd_take(&fd);

    auto_free char *line = NULL;
    size_t capacity = 0;
    off_t whole = 0;
    for (ssize_t len; json_array_size(entries) < most &&
                      (len = getline(&line, &capacity, file)) > 0 && line[len - 1] == '\n';
         whole += len)
        if (json_array_append_new(entries, json_loadb(line, (size_t)len, JSON_ALLOW_NUL, NULL)) < 0)
            return error_set(err, ERROR_INVALID, "line %zu is not JSON",
                             json_array_size(entries) + 1);
    return ferror(file) ? error_system(err, "reading it") : whole;
}

int conversation_open(const char *id, struct conversation *conversation, struct error *err)
{
    text_format(conversation->id, sizeof conversation->id, "%s", id);
    if (locate(conversation, err) < 0)
        return -1;
    conversation->dir = open(conversation->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (conversation->dir < 0)
        return errno == ENOENT
                   ? error_set(err, ERROR_NOT_FOUND,
                               "there is no conversation %s: see `hutch agent --list`", id)
                   : error_system(err, "opening %s", conversation->path);
    if (open_journal(conversation, err) < 0)
        return -1;

    conversation->past = json_array();
    off_t len = read_journal(conversation->dir, JOURNAL, SIZE_MAX, conversation->past, err);
    if (len < 0)
        return error_wrap(err, "%s/" JOURNAL, conversation->path);
    conversation->settings = json_incref(json_array_get(conversation->past, 0));
    json_array_remove(conversation->past, 0);
    if (json_integer_value(json_object_get(conversation->settings, "version")) != VERSION)
        return error_set(err, ERROR_UNSUPPORTED,
                         "%s/" JOURNAL " is damaged, or is from a later release",
                         conversation->path);
    for (size_t i = 0; i < json_array_size(conversation->past); i++)
        json_object_update(conversation->settings,
                           json_object_get(json_array_get(conversation->past, i), "settings"));
    return ftruncate(conversation->journal, len) < 0
               ? error_system(err, "mending %s/" JOURNAL, conversation->path)
               : 0;
}

int conversation_read_pipeline(const struct conversation *conversation, struct buf *text,
                               struct error *err)
{
    bool has_one = faccessat(conversation->dir, PIPELINE, F_OK, 0) == 0 || errno != ENOENT;
    return has_one ? file_read(conversation->dir, PIPELINE, text, err) : 0;
}

int conversation_add(struct conversation *conversation, json_t *entry, struct error *err)
{
    auto_buf struct buf line = BUF(ENTRY_MAX);
    if (make_line(entry, &line, err) < 0)
        return -1;
    off_t end = lseek(conversation->journal, 0, SEEK_END);
    if (file_write_all(conversation->journal, line.data, line.len) == 0 &&
        fdatasync(conversation->journal) == 0)
        return 0;
    error_fill_errno(err, ERROR_NO_SPACE, "saving the conversation in %s", conversation->path);
    (void)!ftruncate(conversation->journal, end); /* or half a line would spoil the next */
    return -1;
}

int conversation_set(struct conversation *conversation, json_t *changes, struct error *err)
{
    json_auto_t *owned = changes, *before = json_copy(conversation->settings);
    if (json_object_update(conversation->settings, owned) < 0)
        return error_no_memory(err);
    if (conversation->journal < 0 || json_equal(before, conversation->settings))
        return 0;
    return conversation_add(conversation, json_pack("{sO}", "settings", owned), err);
}

/* NULL if it is not a conversation. */
static json_t *describe(int home, const char *id)
{
    char path[NAME_MAX + sizeof "/" JOURNAL];
    struct stat status;
    json_auto_t *entries = json_array();
    text_format(path, sizeof path, "%s/" JOURNAL, id);
    if (!conversation_could_be_id(id) || fstatat(home, path, &status, 0) < 0 ||
        read_journal(home, path, LINES_TO_TASK, entries, &(struct error){0}) <= 0)
        return NULL;
    const json_t *start = json_array_get(entries, 0), *task = NULL;
    for (size_t i = 0; !task && i < json_array_size(entries); i++)
        task = json_object_get(json_array_get(entries, i), "message");
    return json_pack(
        "{ss ss ss ss ss}", "id", id, "updated",
        clock_format(status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000).text,
        "directory", member_text(start, "directory"), "path", member_text(start, "path"), "task",
        member_text(task, "content"));
}

json_t *conversation_list(struct error *err)
{
    char home[PATH_MAX];
    if (find_home(home, err) < 0)
        return NULL;
    auto_dir DIR *listing = opendir(home);
    if (!listing && errno != ENOENT) {
        (void)error_system(err, "listing %s", home);
        return NULL;
    }
    json_t *all = json_array();
    for (const char *id; listing && (id = file_next_name(listing));) {
        json_t *found = describe(dirfd(listing), id);
        size_t at = 0;
        while (at < json_array_size(all) && strcmp(member_text(json_array_get(all, at), "updated"),
                                                   member_text(found, "updated")) > 0)
            at++;
        json_array_insert_new(all, at, found);
    }
    return all;
}
