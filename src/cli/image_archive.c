#include "cli/image_archive.h"

#include "base/file.h"
#include "base/text.h"
#include "client/call.h"
#include "http/digest.h"

#include <archive.h>
#include <archive_entry.h>

#define DOCUMENT_MAX (4 * MIB)
#define DOCUMENTS_MAX (64 * MIB)
#define ENTRIES_MAX 20000
#define DEPTH_MAX 8 /* of links to links, and of indexes in indexes */
#define BLOBS "blobs/sha256/"

#ifdef __aarch64__
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE "amd64"
#endif

struct image_archive {
    struct source entry; /* the contents of the present one */
    const char *path;
    int fd;
    struct archive *tar;
    int64_t left; /* of its bytes */
    struct hasher hasher;
    char hash[65];        /* once all have been read */
    const char *expected; /* on the second reading */
    char piece[128 * KIB];

    json_t *files; /* by name: {hash, document?} or {link} */
    size_t documents_size;
    json_t *description;
};

static int blame(const struct image_archive *archive, struct error *err)
{
    const char *reason = archive_error_string(archive->tar);
    return error_set(err, ERROR_INVALID, "%s is damaged, or is not a tar: %s", archive->path,
                     reason ? reason : "it ends early");
}

/* A changed layer's last piece is withheld, or the layer would be kept under a false hash. */
static int read_entry(struct source *source, struct span *piece, struct error *err)
{
    struct image_archive *archive = (struct image_archive *)source;
    if (archive->hash[0])
        return 0;
    la_ssize_t len = archive_read_data(archive->tar, archive->piece, sizeof archive->piece);
    if (len < 0 || (len == 0 && archive->left > 0))
        return blame(archive, err);
    *piece = (struct span){archive->piece, (size_t)len};
    hasher_add(&archive->hasher, piece->bytes, piece->len);
    if ((archive->left -= len) > 0)
        return 1;

    memcpy(archive->hash, hasher_end(&archive->hasher).hex, sizeof archive->hash);
    if (archive->expected && !text_equal(archive->hash, archive->expected))
        return error_set(err, ERROR_INVALID, "%s has changed meanwhile", archive->path);
    return len > 0;
}

static int rewind_tar(struct image_archive *archive, struct error *err)
{
    archive_read_free(archive->tar);
    if (!(archive->tar = archive_read_new()))
        return error_no_memory(err);
    if (lseek(archive->fd, 0, SEEK_SET) < 0)
        return error_set(err, ERROR_INVALID, "%s is read twice, so it must be a file, not a pipe",
                         archive->path);
    archive_read_support_filter_gzip(archive->tar);
    archive_read_support_filter_zstd(archive->tar);
    archive_read_support_filter_xz(archive->tar);
    archive_read_support_format_tar(archive->tar);
    return archive_read_open_fd(archive->tar, archive->fd, sizeof archive->piece) == ARCHIVE_OK
               ? 0
               : blame(archive, err);
}

/* Returns 0 at the end. */
static int next_entry(struct image_archive *archive, struct archive_entry **entry,
                      struct error *err)
{
    int result = archive_read_next_header(archive->tar, entry);
    if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
        return result == ARCHIVE_EOF ? 0 : blame(archive, err);
    archive->left = archive_entry_size(*entry);
    archive->hash[0] = '\0';
    return hasher_begin(&archive->hasher, err) < 0 ? -1 : 1;
}

/* Docker's only links lead from one folder at the top to another, or to a file at the top. */
static const char *plain_name(const char *name)
{
    while (name && (text_after(name, "./") || text_after(name, "../")))
        name = strchr(name, '/') + 1;
    return name ? name : "";
}

/* Any small file of JSON may turn out to be a manifest or a config. */
static json_t *read_file(struct image_archive *archive, struct error *err)
{
    auto_buf struct buf text = BUF(MIN(DOCUMENT_MAX, DOCUMENTS_MAX - archive->documents_size));
    struct span piece;
    int more;
    while ((more = read_entry(&archive->entry, &piece, err)) > 0)
        buf_add(&text, piece.bytes, piece.len);
    if (more < 0)
        return NULL;
    json_t *document = text.failed ? NULL : json_loadb(buf_str(&text), text.len, 0, NULL);
    archive->documents_size += document ? text.len : 0;
    return call_pack(err, "{ss so*}", "hash", archive->hash, "document", document);
}

static int list_files(struct image_archive *archive, struct error *err)
{
    struct archive_entry *entry;
    int more;
    while ((more = next_entry(archive, &entry, err)) > 0) {
        const char *name = plain_name(archive_entry_pathname(entry));
        const char *link = archive_entry_symlink(entry), *digest = text_after(name, BLOBS);
        link = link ? link : archive_entry_hardlink(entry);
        if (!link && archive_entry_filetype(entry) != AE_IFREG)
            continue;
        if (json_object_size(archive->files) == ENTRIES_MAX)
            return error_set(err, ERROR_INVALID, "%s has too many files to be an image's archive",
                             archive->path);

        json_t *file =
            link ? call_pack(err, "{ss}", "link", plain_name(link)) : read_file(archive, err);
        if (!file)
            return -1;
        if (json_object_set_new_nocheck(archive->files, name, file) < 0)
            return error_no_memory(err);
        if (!link && digest && strlen(digest) == 64 && !text_equal(digest, archive->hash))
            return error_set(err, ERROR_INVALID, "%s is damaged: %s does not match its digest",
                             archive->path, name);
    }
    return more;
}

/* `reference` is a file's name, or a descriptor with its digest. NULL if it is not there. */
static json_t *find_file(const struct image_archive *archive, const json_t *reference)
{
    char blob[128];
    const char *digest = text_after(call_text(reference, "digest"), "sha256:");
    text_format(blob, sizeof blob, BLOBS "%s", digest ? digest : "");
    json_t *file =
        json_object_get(archive->files, digest ? blob : plain_name(json_string_value(reference)));
    for (int depth = 0; depth < DEPTH_MAX && json_object_get(file, "link"); depth++)
        file = json_object_get(archive->files, call_text(file, "link"));
    return json_object_get(file, "hash") ? file : NULL;
}

static json_t *document_of(const json_t *file)
{
    return json_object_get(file, "document");
}

/* An index names every platform, though only some were saved, and attestations too, whose platform
 * is "unknown". The images are kept by their config's hash, since each tag has an entry. */
static void gather_images(const struct image_archive *archive, json_t *manifest, int depth,
                          json_t *images)
{
    json_t *choices = json_incref(json_object_get(manifest, "manifests"));
    json_object_del(manifest, "manifests"); /* so that no index is walked twice */
    for (size_t i = 0; depth < DEPTH_MAX && i < json_array_size(choices); i++)
        gather_images(archive, document_of(find_file(archive, json_array_get(choices, i))),
                      depth + 1, images);
    json_decref(choices);

    const json_t *config = json_object_get(manifest, "config");
    const json_t *layers = json_object_get(manifest, "layers");
    config = find_file(archive, config ? config : json_object_get(manifest, "Config"));
    if (json_is_object(document_of(config)) &&
        !text_equal(call_text(document_of(config), "os"), "unknown"))
        json_object_set_new(images, call_text(config, "hash"),
                            json_pack("{sO sO*}", "config", document_of(config), "layers",
                                      layers ? layers : json_object_get(manifest, "Layers")));
}

/* Among several, the server is taken to be like this machine. It refuses one that does not suit. */
static json_t *choose_image(const struct image_archive *archive, struct error *err)
{
    json_auto_t *images = json_object();
    const json_t *saved = document_of(json_object_get(archive->files, "manifest.json"));
    gather_images(archive, document_of(json_object_get(archive->files, "index.json")), 0, images);
    for (size_t i = 0; i < json_array_size(saved); i++)
        gather_images(archive, json_array_get(saved, i), 0, images);

    const char *hash;
    json_t *image, *chosen = NULL;
    size_t count = 0;
    json_object_foreach (images, hash, image) {
        const json_t *config = json_object_get(image, "config");
        if (json_object_size(images) == 1 ||
            (text_equal(call_text(config, "architecture"), ARCHITECTURE) &&
             text_equal(call_text(config, "os"), "linux"))) {
            chosen = image;
            count++;
        }
    }
    if (count == 1)
        return json_incref(chosen);
    error_fill(err, ERROR_INVALID, "%s holds %s", archive->path,
               json_object_size(images) > 0
                   ? "several images: save only one"
                   : "no image: it must come from `docker save`, or be a tar of an OCI layout");
    return NULL;
}

static int describe(struct image_archive *archive, struct error *err)
{
    if (!(archive->description = choose_image(archive, err)))
        return -1;
    json_object_del(json_object_get(archive->description, "config"), "history"); /* it is long */

    const json_t *layers = json_object_get(archive->description, "layers");
    json_auto_t *hashes = json_array();
    for (size_t i = 0; i < json_array_size(layers); i++) {
        json_t *file = find_file(archive, json_array_get(layers, i));
        if (!file)
            return error_set(err, ERROR_INVALID, "%s lacks the image's layer %zu", archive->path,
                             i + 1);
        if (json_array_append(hashes, json_object_get(file, "hash")) < 0 ||
            json_object_set_new(file, "is_layer", json_true()) < 0)
            return error_no_memory(err);
    }
    return json_object_set(archive->description, "layers", hashes) < 0 ? error_no_memory(err) : 0;
}

struct image_archive *image_archive_open(const char *path, struct error *err)
{
    auto_image_archive struct image_archive *archive = calloc(1, sizeof *archive);
    if (!archive) {
        (void)error_no_memory(err);
        return NULL;
    }
    archive->entry.read = read_entry;
    archive->path = path;
    if ((archive->fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        (void)error_path(err, "opening %s", path);
    else if (!(archive->files = json_object()))
        (void)error_no_memory(err);
    else if (rewind_tar(archive, err) == 0 && list_files(archive, err) == 0 &&
             describe(archive, err) == 0)
        return TAKE(archive);
    return NULL;
}

void image_archive_close(struct image_archive *archive)
{
    archive_read_free(archive->tar);
    fd_close(&archive->fd);
    hasher_free(&archive->hasher);
    json_decref(archive->files);
    json_decref(archive->description);
    free(archive);
}

json_t *image_archive_describe(const struct image_archive *archive)
{
    return archive->description;
}

int image_archive_each_layer(struct image_archive *archive, image_layer_visitor *visit,
                             void *context, struct error *err)
{
    struct archive_entry *entry;
    int more = rewind_tar(archive, err);
    while (more >= 0 && (more = next_entry(archive, &entry, err)) > 0) {
        const json_t *file =
            json_object_get(archive->files, plain_name(archive_entry_pathname(entry)));
        archive->expected = call_text(file, "hash");
        if (json_object_get(file, "is_layer") &&
            visit(&(struct image_layer){archive->expected, archive->left, &archive->entry}, context,
                  err) < 0)
            return -1;
    }
    return more;
}
