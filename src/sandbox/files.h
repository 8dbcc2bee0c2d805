/* Files in a sandbox. Its guest does the work, so no path here ever means anything on the host.
 *
 * "~" and relative paths start from the home of the operation's user, who also owns what is made.
 * What these calls hand back lasts until the operation's next step, and need not be UTF-8. */
#pragma once

#include "base/source.h"
#include "sandbox/operation.h"

struct file_entry {
    const char *path;
    int64_t mode; /* with the type, as in stat() */
    int64_t size;
    const char *owner;
    const char *group;
    int64_t uid;
    int64_t gid;
    int64_t accessed_ms;
    int64_t modified_ms;
    int64_t changed_ms;
    const char *target;  /* of a link: absolute, unless it leads nowhere */
    int64_t target_mode; /* 0 then */
    struct frame source;
};

struct file_change {
    const char *name; /* relative to the directory being watched */
    enum change kind;
    bool has_entry;
    struct file_entry entry;
};

struct watch_spec {
    const char *path;
    bool recursive;
    bool with_entry;
    bool remote_ok;
};

/* A negative offset counts from the end. */
struct file_range {
    int64_t offset;
    int64_t length;
};

#define WHOLE_FILE ((struct file_range){0, INT64_MAX})

struct download {
    struct source contents;
    struct operation *op;
    int64_t size;
    int64_t modified_ms;
    struct file_range range; /* its length is -1 for a file of the kernel's, which is sent whole */
    int64_t received;
};

/* A new object of strings. */
json_t *file_entry_metadata(const struct file_entry *entry);

int files_stat(struct operation *op, const char *path, struct file_entry *entry, struct error *err);
/* Follows every link in it, even if it leads to nothing yet. `real` takes PATH_MAX bytes. */
int files_resolve(struct operation *op, const char *path, char *real, struct error *err);

int files_make_dir(struct operation *op, const char *path, struct file_entry *entry,
                   struct error *err);
int files_move(struct operation *op, const char *from, const char *to, struct file_entry *entry,
               struct error *err);
int files_remove(struct operation *op, const char *path, struct error *err);

/* Each call of the second returns 1 and an entry, or 0 after the last. */
void files_begin_list(struct operation *op, const char *path, int64_t depth);
int files_next_entry(struct operation *op, struct file_entry *entry, struct error *err);

int files_read(struct operation *op, const char *path, struct file_range range,
               struct download *download, struct error *err);

/* `metadata` is an object of strings or NULL, and replaces the file's. A transfer may take any
 * time, so long as it keeps moving. */
int files_write(struct operation *op, const char *path, json_t *metadata, struct source *contents,
                struct file_entry *entry, struct error *err);

/* A number is -1 where it is not given. */
struct file_attributes {
    int64_t uid;
    int64_t gid;
    int64_t mode;
    bool force; /* to replace a file, accept a directory that exists, and make those above */
};

/* These four are for a volume. Each is on disk when it returns, and a file appears whole or not at
 * all. */
int files_put(struct operation *op, const char *path, const struct file_attributes *wanted,
              struct source *contents, struct file_entry *entry, struct error *err);
int files_put_dir(struct operation *op, const char *path, const struct file_attributes *wanted,
                  struct file_entry *entry, struct error *err);
int files_change(struct operation *op, const char *path, const struct file_attributes *wanted,
                 struct file_entry *entry, struct error *err);
int files_erase(struct operation *op, const char *path, struct error *err);

struct file_copy {
    const char *source; /* a file or a directory in the archive */
    const char *destination;
    const char *owner; /* USER or USER:GROUP; or NULL */
    int64_t mode;      /* or -1 */
};

/* These two are for a build, and take a tar. */
int files_unpack_layer(struct operation *op, struct source *archive, struct error *err);
int files_unpack_copy(struct operation *op, const struct file_copy *copy, struct source *archive,
                      struct error *err);

/* A watch is armed when this returns, and lasts as long as the operation. */
int files_watch(struct operation *op, const struct watch_spec *spec, struct error *err);

/* A watcher lasts until it is removed, and queues its changes until they are asked for. */
int files_create_watcher(struct operation *op, const struct watch_spec *spec, const char *id,
                         struct error *err);
void files_poll_watcher(struct operation *op, const char *id);
int files_remove_watcher(struct operation *op, const char *id, struct error *err);

/* After files_watch or files_poll_watcher. Returns 1 and a change, or 0 at the end of a poll. */
int files_next_change(struct operation *op, struct file_change *change, struct error *err);
