#include "sandbox/profiles/e2b/envd.h"

#include <endian.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "http/json.h"
#include "wire/door.h"

#define AS_ROOT "Authorization: Basic cm9vdDo=\r\n"
#define ENVELOPE_HEADER 5
#define RUN_MS 30000
#define EXIT_OTHER_MACHINE 4

static struct buf program = {.limit = 64 * MIB};

struct outcome {
    struct buf out, errors;
    int64_t exit_code;
};

#define OUTCOME ((struct outcome){BUF(256 * KIB), BUF(16 * KIB), 0})

static void outcome_free(struct outcome *outcome)
{
    buf_free(&outcome->out);
    buf_free(&outcome->errors);
}

int envd_prepare(struct error *err)
{
    char path[PATH_MAX];
    return file_beside_program("hutch-guest", path, err) < 0
               ? -1
               : file_read(AT_FDCWD, path, &program, err);
}

/* Its refusals are of our requests, so their kinds would mislead the tenant. */
static int post(const struct remote *remote, struct trip_request request, struct trip *trip,
                struct error *err)
{
    request.method = "POST";
    if (remote_ask(remote, ENVD_PORT, request, trip, err) == 0 &&
        (trip->status == 200 || service_refused(trip, err) == 0))
        return 0;
    err->kind = ERROR_UNAVAILABLE;
    return -1;
}

static void add_output(struct buf *out, const json_t *data, const char *stream)
{
    const char *text = member_text(data, stream);
    out->failed |= !text_decode_base64(out, text, strlen(text));
}

static int read_events(const struct buf *body, struct outcome *outcome, struct error *err)
{
    for (size_t at = 0; body->len - at >= ENVELOPE_HEADER;) {
        uint32_t len;
        memcpy(&len, body->data + at + 1, sizeof len);
        at += ENVELOPE_HEADER;
        if ((len = be32toh(len)) > body->len - at)
            break;
        json_auto_t *message = json_read_object(body->data + at, len, err);
        at += len;

        const json_t *event = json_object_get(message, "event");
        const json_t *end = json_object_get(event, "end");
        const json_t *failure = json_object_get(message, "error");
        add_output(&outcome->out, json_object_get(event, "data"), "stdout");
        add_output(&outcome->errors, json_object_get(event, "data"), "stderr");
        if (end)
            return member_int(end, "exitCode", INT32_MIN, INT32_MAX, &outcome->exit_code, err);
        if (failure)
            return error_set(err, ERROR_UNAVAILABLE, "the remote sandbox ran no command: %.300s",
                             member_text(failure, "message"));
    }
    return error_set(err, ERROR_UNAVAILABLE, "the remote sandbox's answer was cut short");
}

/* Takes `env`. */
static int run(const struct remote *remote, const char *script, json_t *env, bool as_root,
               struct outcome *outcome, struct error *err)
{
    auto_buf struct buf message = BUF(16 * KIB);
    json_append(&message, json_pack("{s{ss s[ss] so} sb}", "process", "cmd", "/bin/sh", "args",
                                    "-c", script, "envs", env, "stdin", false));
    char envelope[ENVELOPE_HEADER] = {0}, headers[200];
    memcpy(envelope + 1, &(uint32_t){htobe32((uint32_t)message.len)}, sizeof(uint32_t));
    text_format(headers, sizeof headers,
                "Content-Type: application/connect+json\r\nConnect-Protocol-Version: 1\r\n%s",
                as_root ? AS_ROOT : "");
    const struct trip_request request = {
        .path = "/process.Process/Start",
        .headers = headers,
        .body = {{envelope, sizeof envelope}, {message.data, message.len}},
        .timeout_ms = RUN_MS};
    auto_trip struct trip trip = TRIP;
    return buf_check(&message, "the command", err) < 0 || post(remote, request, &trip, err) < 0
               ? -1
               : read_events(&trip.body, outcome, err);
}

static int blame_script(const struct outcome *outcome, struct error *err)
{
    const char *said = buf_str(&outcome->errors);
    error_fill(err, ERROR_UNAVAILABLE, "it exited with %jd: %.*s", (intmax_t)outcome->exit_code,
               (int)MIN(strcspn(said, "\n"), 200), said);
    text_defuse(err->message);
    return -1;
}

/* As a form, which every version of the agent takes. */
static int upload(const struct remote *remote, struct error *err)
{
    char boundary[33], headers[128], before[200], after[48];
    random_text(boundary, sizeof boundary - 1, TEXT_LOWER TEXT_DIGITS);
    text_format(headers, sizeof headers, "Content-Type: multipart/form-data; boundary=%s\r\n",
                boundary);
    text_format(before, sizeof before,
                "--%s\r\nContent-Disposition: form-data; name=\"file\"; filename=\"upload\"\r\n"
                "Content-Type: application/octet-stream\r\n\r\n",
                boundary);
    text_format(after, sizeof after, "\r\n--%s--\r\n", boundary);
    const struct trip_request request = {
        .path = "/files?username=root&path=" DOOR_FOLDER "/upload",
        .headers = headers,
        .body = {{before, strlen(before)}, {program.data, program.len}, {after, strlen(after)}},
        .timeout_ms = SLOW_MS};
    auto_trip struct trip trip = TRIP;
    return post(remote, request, &trip, err);
}

/* The secrets go in variables, since any user there can read arguments. */
int envd_start_guest(const struct remote *remote, const char *token, const char *proof,
                     struct error *err)
{
    static const char script[] =
        "theirs=$(uname -m) && [ \"$theirs\" != \"$MACHINE\" ] && printf %s \"$theirs\" && exit 4\n"
        "cd " DOOR_FOLDER " && chmod 700 . upload && mv -f upload hutch-guest &&\n"
        "exec ./hutch-guest --plain --door";
    struct utsname ours;
    uname(&ours);
    AUTO(outcome_free) struct outcome outcome = OUTCOME;
    if (upload(remote, err) < 0 ||
        run(remote, script,
            json_pack("{ss ss ss}", DOOR_TOKEN_VARIABLE, token, DOOR_PROOF_VARIABLE, proof,
                      "MACHINE", ours.machine),
            true, &outcome, err) < 0)
        return error_wrap(err, "starting the guest");

    const char *theirs = buf_str(&outcome.out);
    if (outcome.exit_code == EXIT_OTHER_MACHINE)
        return error_set(err, ERROR_INVALID,
                         "the remote sandbox's architecture is %s, and this server's guest runs "
                         "only on %s: use a service or a server of the same one",
                         text_made_of(theirs, TEXT_LOWER TEXT_DIGITS "_", 32) ? theirs : "unknown",
                         ours.machine);
    if (outcome.exit_code == 0 || outcome.exit_code == DOOR_EXIT_PORT_TAKEN)
        return outcome.exit_code == 0;
    blame_script(&outcome, err);
    return error_wrap(err, "starting the guest");
}

/* These belong to a user, to a shell or to the service, and not to the template. */
static bool is_passed_on(const char *variable)
{
    static const char *const others[] = {
        "HOME=", "USER=", "LOGNAME=", "PWD=", "OLDPWD=", "SHLVL=", "_=", "E2B_"};
    for (size_t i = 0; i < COUNT(others); i++)
        if (text_after(variable, others[i]))
            return false;
    return *variable != '=' && strchr(variable, '=');
}

json_t *envd_ask_defaults(const struct remote *remote, struct error *err)
{
    static const char script[] =
        "set -e; user=$(id -un); [ \"$PWD\" = \"$HOME\" ] && folder= || folder=$PWD\n"
        "printf '%s\\0' \"$user\" \"$(id -u)\" \"$(id -g)\" \"$folder\"; cat /proc/self/environ";
    enum {
        USER,
        UID,
        GID,
        WORKDIR,
        VARIABLES
    };
    AUTO(outcome_free) struct outcome outcome = OUTCOME;
    if (run(remote, script, json_object(), false, &outcome, err) < 0 ||
        (outcome.exit_code != 0 && blame_script(&outcome, err) < 0) ||
        buf_check(&outcome.out, "the answer", err) < 0) {
        error_prefix(err, "asking for the template's defaults");
        return NULL;
    }

    const char *fields[VARIABLES] = {"", "", "", ""};
    json_auto_t *env = json_object();
    for (size_t at = 0, i = 0; at < outcome.out.len; at += strlen(outcome.out.data + at) + 1, i++)
        if (i < VARIABLES)
            fields[i] = outcome.out.data + at;
        else if (is_passed_on(outcome.out.data + at))
            json_set_pair(env, outcome.out.data + at, '=');

    int64_t uid, gid;
    json_t *defaults = NULL;
    if (text_to_int(fields[UID], 0, UINT32_MAX, &uid) &&
        text_to_int(fields[GID], 0, UINT32_MAX, &gid))
        defaults = json_pack("{ss sI sI ss* sO}", "user", fields[USER], "uid", uid, "gid", gid,
                             "workdir", *fields[WORKDIR] ? fields[WORKDIR] : NULL, "env", env);
    if (!defaults)
        error_fill(err, ERROR_UNAVAILABLE, "the remote template's defaults are malformed");
    return defaults;
}
