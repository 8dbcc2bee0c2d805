#include "tools/skill_folder.h"

#include "base/text.h"
#include "http/json.h"
#include "sandbox/files.h"
#include "sandbox/skills.h"

#include <sys/stat.h>

#define DEPTH_MAX 64
#define NEIGHBOURS_MAX 10000

struct skill_path {
    char text[192];
};

static struct skill_path path_of(const char *name)
{
    struct skill_path path;
    text_format(path.text, sizeof path.text, SKILLS_FOLDER "/%s", name);
    return path;
}

/* The skill that an entry is a link to, or NULL. */
static const char *linked_skill(const struct file_entry *entry)
{
    const char *name = entry->target && S_ISDIR(entry->target_mode)
                           ? text_after(entry->target, SKILLS_FOLDER "/")
                           : NULL;
    return name && text_made_of(name, TEXT_LOWER TEXT_DIGITS "-", SKILL_NAME_MAX) ? name : NULL;
}

int skill_folder_find(struct operation *op, const char *cid, char name[SKILL_NAME_MAX + 1],
                      struct error *err)
{
    struct file_entry entry;
    if (files_stat(op, path_of(cid).text, &entry, err) < 0)
        return err->kind == ERROR_NOT_FOUND || err->kind == ERROR_INVALID ? 0 : -1;
    if (!linked_skill(&entry))
        return 0;
    text_format(name, SKILL_NAME_MAX + 1, "%s", linked_skill(&entry));

    /* A server that was killed as it installed one will have left the folder writable. */
    return sandbox_protect_skills(op->box, true, err) < 0 ? -1 : 1;
}

/* Its links go first, or an old cid would lead to the new files. */
static int remove_skill(struct operation *op, const char *name, struct error *err)
{
    json_auto_t *doomed = json_array();
    struct file_entry entry;
    int more = 0;
    files_begin_list(op, SKILLS_FOLDER, 1);
    for (int i = 0; i < NEIGHBOURS_MAX && (more = files_next_entry(op, &entry, err)) > 0; i++)
        if (linked_skill(&entry) && text_equal(linked_skill(&entry), name))
            json_array_append_new(doomed, json_string(entry.path));
    if (more < 0)
        return -1;

    json_array_append_new(doomed, json_string(path_of(name).text));
    for (size_t i = 0; i < json_array_size(doomed); i++)
        if (files_remove(op, json_string_value(json_array_get(doomed, i)), err) < 0 &&
            err->kind != ERROR_NOT_FOUND)
            return -1;
    return 0;
}

static int unpack(struct operation *op, struct source *tar, struct error *err)
{
    const struct file_copy copy = {.source = ".", .destination = SKILLS_FOLDER, .mode = -1};
    return files_unpack_copy(op, &copy, tar, err);
}

static int write_skill(struct operation *op, const char *cid, const char *name, struct source *tar,
                       struct error *err)
{
    struct file_entry mark;
    auto_buf struct buf link = BUF(16 * KIB);
    if (files_write(op, path_of(SKILLS_MARK).text, NULL, &SPAN_SOURCE("", 0).source, &mark, err) <
            0 ||
        remove_skill(op, name, err) < 0 || unpack(op, tar, err) < 0)
        return -1;
    if (text_equal(cid, name))
        return 0;
    return capsule_write_link(cid, name, &link, err) < 0
               ? -1
               : unpack(op, &SPAN_SOURCE(link.data, link.len).source, err);
}

int skill_folder_install(struct operation *op, const char *cid, const char *name,
                         struct source *tar, struct error *err)
{
    if (sandbox_protect_skills(op->box, false, err) < 0)
        return -1;
    struct error later;
    int written = write_skill(op, cid, name, tar, err);
    return sandbox_protect_skills(op->box, true, written < 0 ? &later : err) < 0 ? -1 : written;
}

int skill_folder_list(struct operation *op, const char *name, size_t room, json_t *paths,
                      struct error *err)
{
    struct file_entry entry;
    int more;
    files_begin_list(op, path_of(name).text, DEPTH_MAX);
    for (size_t used = 0; (more = files_next_entry(op, &entry, err)) > 0;) {
        if ((used += strlen(entry.path) + sizeof "\"\"") > room)
            return 1;
        if (!S_ISDIR(entry.mode))
            json_array_append_new(paths, json_text(entry.path));
    }
    return more;
}
