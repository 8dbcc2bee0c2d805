#include "client/credentials.h"

#include "base/file.h"
#include "base/home.h"
#include "base/text.h"

bool credentials_could_be_key(const char *text)
{
    return text_made_of(text, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_-", CREDENTIALS_KEY_MAX);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static int explain(const char *state, struct error *err)
{
    bool root_has_one = geteuid() != 0 && access(HOME_OF_ROOT "/lock", F_OK) == 0;
    if (err->kind == ERROR_NOT_FOUND)
        return error_set(err, err->kind,
                         "no server has written its address and keys to %s yet: start one with "
                         "`hutch serve`, or name its directory with --state%s",
                         state, root_has_one ? ". For root's server, use sudo" : "");
    if (err->kind == ERROR_FORBIDDEN)
        return error_set(err, err->kind,
                         "no permission to read %s: use sudo, as in eval \"$(sudo hutch env)\"",
                         state);
    return error_wrap(err, "reading the state directory %s", state);
}

/* data/ belongs to the gateway's user, and the reader is usually root. So no link is followed, and
 * what a file holds is neither believed nor quoted until it has been checked. */
static int read_line(const char *state, const char *name, struct buf *line, struct error *err)
{
    auto_fd int top = open(state, O_PATH | O_DIRECTORY | O_CLOEXEC);
    auto_fd int data =
        top < 0 ? -1 : openat(top, "data", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if ((data < 0 ? error_path(err, "opening data") : file_read(data, name, line, err)) < 0)
        return explain(state, err);
    if (line->len > 0 && line->data[line->len - 1] == '\n')
        line->data[--line->len] = '\0';
    return 0;
}

static int read_address(const char *state, struct address *server, struct error *err)
{
    auto_buf struct buf line = BUF(sizeof server->url);
    if (read_line(state, "url", &line, err) < 0)
        return -1;
    if (address_parse(buf_str(&line), server, err) < 0)
        return error_wrap(err, "%s/data/url", state);
    return 0;
}

int credentials_read(const char *state, bool for_operator, struct credentials *found,
                     struct error *err)
{
    const char *name = for_operator ? "operator.key" : "default.key";
    auto_buf struct buf line = BUF(sizeof found->key);
    if (read_address(state, &found->server, err) < 0 || read_line(state, name, &line, err) < 0)
        return -1;

    const char *digits = text_after(buf_str(&line), "e2b_");
    if (!digits || !text_made_of(digits, TEXT_DIGITS "abcdef", 128))
        return error_set(err, ERROR_INVALID, "%s/data/%s does not hold a key", state, name);
    text_format(found->key, sizeof found->key, "%s", buf_str(&line));
    return 0;
}

int credentials_read_domain(const char *state, struct buf *domain, struct error *err)
{
    if (read_line(state, "domain", domain, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    if (!text_made_of(buf_str(domain), TEXT_LOWER TEXT_UPPER TEXT_DIGITS ".-:", SIZE_MAX))
        return error_set(err, ERROR_INVALID, "%s/data/domain does not hold a domain", state);
    return 0;
}

/* A server holds this lock for as long as it lives. */
bool credentials_have_server(const char *state)
{
    char path[PATH_MAX];
    struct flock lock = {.l_type = F_WRLCK};
    auto_fd int file = text_format(path, sizeof path, "%s/lock", state)
                           ? open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC)
                           : -1;
    return file < 0 ? errno == EACCES : fcntl(file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static int find_key_for(const char *state, struct credentials *found, struct error *err)
{
    struct credentials local;
    if (credentials_read(state, true, &local, err) < 0)
        return error_wrap(err, "HUTCH_URL is set but HUTCH_API_KEY is not");
    if (!text_equal(local.server.url, found->server.url))
        return error_set(err, ERROR_UNAUTHENTICATED,
                         "set HUTCH_API_KEY for %s: the key in %s is only for %s",
                         found->server.url, state, local.server.url);
    *found = local;
    return 0;
}

static int gather(const char *state, struct credentials *found, struct error *err)
{
    const char *url = variable("HUTCH_URL"), *key = variable("HUTCH_API_KEY");
    if (url && address_parse(url, &found->server, err) < 0)
        return error_wrap(err, "HUTCH_URL");
    if (!key)
        return url ? find_key_for(state, found, err) : credentials_read(state, true, found, err);

    if (!credentials_could_be_key(key))
        return error_set(err, ERROR_INVALID, "HUTCH_API_KEY does not hold a key");
    text_format(found->key, sizeof found->key, "%s", key);
    if (!url && read_address(state, &found->server, err) < 0)
        return error_wrap(err, "HUTCH_API_KEY is set but HUTCH_URL is not");
    return 0;
}

/* The port of a server that has gone may now be anyone's, who must not be sent a key. */
int credentials_find(const char *state, struct credentials *found, struct error *err)
{
    if (gather(state, found, err) < 0)
        return -1;
    if (credentials_in_environment() || credentials_have_server(state))
        return 0;
    return error_set(err, ERROR_UNAVAILABLE,
                     "no server is running on %s: start one with `hutch serve`", state);
}

bool credentials_in_environment(void)
{
    return variable("HUTCH_URL") && variable("HUTCH_API_KEY");
}

bool credentials_any_in_environment(void)
{
    return variable("HUTCH_URL") || variable("HUTCH_API_KEY");
}
