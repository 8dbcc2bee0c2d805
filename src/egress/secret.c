#include "egress/secret.h"

#include "base/random.h"
#include "base/text.h"

#include <ctype.h>

#define NAME_MAX_BYTES 128
#define VALUE_MAX (32 * KIB)
#define METADATA_MAX (8 * KIB)
#define ID_PREFIX "sec_"

bool secret_fits_header(const char *value)
{
    while (*value == '\t' || ((unsigned char)*value >= ' ' && *value != 0x7f))
        value++;
    return !*value;
}

/* Leaves in `metadata` its text, or NULL if there is none. */
static int check_contents(const struct secret_spec *spec, char **metadata, struct error *err)
{
    if (!spec->value || !*spec->value || strlen(spec->value) > VALUE_MAX)
        return error_set(err, ERROR_INVALID, "\"value\" is required, and is at most %zu KiB",
                         VALUE_MAX / KIB);
    if (!secret_fits_header(spec->value))
        return error_set(err, ERROR_INVALID,
                         "\"value\" goes into a header, so it cannot hold a line break or another "
                         "control character");
    if (spec->metadata && !(*metadata = json_dumps(spec->metadata, JSON_COMPACT)))
        return error_no_memory(err);
    if (*metadata && strlen(*metadata) > METADATA_MAX)
        return error_set(err, ERROR_INVALID, "\"metadata\" is larger than %zu KiB",
                         METADATA_MAX / KIB);
    return 0;
}

static int read_name(const char *given, char name[NAME_MAX_BYTES + 1], struct error *err)
{
    if (!given || !text_made_of(given, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_-.", NAME_MAX_BYTES))
        return error_set(err, ERROR_INVALID,
                         "a secret's name is 1 to %d letters, digits and \"_-.\"", NAME_MAX_BYTES);
    for (size_t i = 0; i <= strlen(given); i++)
        name[i] = (char)tolower((unsigned char)given[i]);
    if (text_after(name, ID_PREFIX) || text_after(name, SECRET_RANDOMIZED))
        return error_set(err, ERROR_INVALID,
                         "a secret's name cannot start with " ID_PREFIX " or " SECRET_RANDOMIZED);
    return 0;
}

int secret_create(int64_t tenant, const struct secret_spec *spec, secret_visitor *visit,
                  void *context, struct error *err)
{
    char name[NAME_MAX_BYTES + 1], id[32] = ID_PREFIX, handle[48] = SECRET_RANDOMIZED;
    auto_free char *metadata = NULL;
    if (read_name(spec->name, name, err) < 0 || check_contents(spec, &metadata, err) < 0)
        return -1;
    random_text(id + strlen(id), 24, TEXT_LOWER TEXT_DIGITS);
    random_text(handle + strlen(handle), 32, TEXT_LOWER TEXT_DIGITS);

    const struct secret_row row = {.tenant = tenant,
                                   .id = id,
                                   .name = name,
                                   .handle = spec->randomized ? handle : name,
                                   .metadata = metadata ? metadata : "{}"};
    return store_add_secret(&row, spec->value, err) < 0
               ? -1
               : store_find_secret(tenant, id, visit, context, err);
}

int secret_update(int64_t tenant, const struct secret_spec *spec, secret_visitor *visit,
                  void *context, struct error *err)
{
    auto_free char *metadata = NULL;
    if (check_contents(spec, &metadata, err) < 0 ||
        store_update_secret(tenant, spec->name, spec->value, metadata, err) < 0)
        return -1;
    return store_find_secret(tenant, spec->name, visit, context, err);
}

static int note_randomized(const struct secret_row *row, void *is_randomized, struct error *err)
{
    *(bool *)is_randomized = !text_equal(row->handle, row->name);
    return 0;
}

static int refuse_handle(int64_t tenant, const char *handle, struct error *err)
{
    bool is_randomized = false;
    if (text_after(handle, SECRET_RANDOMIZED))
        handle = SECRET_RANDOMIZED "*";
    else if (store_find_secret(tenant, handle, note_randomized, &is_randomized, err) == 0 &&
             is_randomized)
        return error_set(
            err, ERROR_INVALID,
            "the secret \"%s\" has a randomized placeholder: use the \"placeholder\" that "
            "describing it gives, and not its name",
            handle);
    return error_set(err, ERROR_INVALID, "there is no secret \"%s\": create it first", handle);
}

int secret_fill(int64_t tenant, const char *text, struct buf *out, struct error *err)
{
    for (const char *found; (found = strstr(text, SECRET_OPENING));) {
        buf_add(out, text, (size_t)(found - text));
        const char *start = found + strlen(SECRET_OPENING), *end = strchr(start, '}');
        char handle[NAME_MAX_BYTES + 1];
        if (!end || !text_format(handle, sizeof handle, "%.*s", (int)(end - start), start))
            return error_set(err, ERROR_INVALID, "a placeholder is like " SECRET_OPENING "name}");

        int known = store_reveal_secret(tenant, handle, out, err);
        if (known == 0)
            return refuse_handle(tenant, handle, err);
        if (known < 0)
            return -1;
        text = end + 1;
    }
    buf_add_str(out, text);
    return buf_check(out, "the headers to add", err);
}
