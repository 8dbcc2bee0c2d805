#include "server/serve.h"

#include <openssl/crypto.h>
#include <pthread.h>
#include <signal.h>

#include "auth/keys.h"
#include "base/file.h"
#include "base/home.h"
#include "base/log.h"
#include "base/thread.h"
#include "egress/dial.h"
#include "egress/guard.h"
#include "egress/trust.h"
#include "http/server.h"
#include "http/tls.h"
#include "sandbox/profiles/local.h"
#include "sandbox/profiles/native.h"
#include "server/address.h"
#include "server/identity.h"
#include "server/inherited.h"
#include "server/on_demand.h"
#include "server/options.h"
#include "server/settings.h"
#include "server/state.h"
#include "server/supervisor.h"
#include "store/tenants.h"
#include "template/builtin.h"
#include "tools/script/workers.h"
#include "tools/tools.h"
#include <curl/curl.h>

#define MAX_CONNECTIONS 4096
#define MAX_OUTBOUND 8192
#define RETRY_BASE_MINUTES 5
#define ANY_LOCAL_PORT "127.0.0.1:0"

static const char usage[] =
    "Usage: hutch serve [--listen HOST:PORT] [--state DIR] [--config FILE]\n"
    "\n"
    "Runs the server, as root or as an ordinary user. Sandboxes keep running when it stops, and\n"
    "the next one adopts them.\n"
    "\n"
    "  --listen HOST:PORT  where to serve (" DEFAULT_LISTEN "); port 0 is any that is free\n"
    "  --state DIR         where to keep keys, templates and disks\n"
    "                      (" HOME_DESCRIPTION ")\n"
    "  --config FILE       settings, in YAML (" OWN_SETTINGS
    " in the state directory, if it is there)\n"
    "  --on-demand         run in the background, on any port, and leave once idle\n";

static struct settings settings;
static bool is_on_demand, is_service, is_managed;
static sigset_t signals;

/* Returns 1 if only help was asked for. */
static int read_arguments(int argc, char **argv, struct error *err)
{
    const char *listen = NULL, *state = NULL, *config = NULL, *on_demand = NULL;
    const struct server_option options[] = {
        {"listen", &listen, false},
        {"state", &state, false},
        {"config", &config, false},
        {"on-demand", &on_demand, true},
        {0},
    };
    int result = options_read(argc, argv, options, err);
    if (result != 0)
        return result;

    is_on_demand = on_demand;
    is_service = !is_on_demand && supervisor_connect();
    is_managed = config || is_service;
    if ((is_on_demand && on_demand_detach(state ? state : home_state_directory(), err) < 0) ||
        options_load_settings(config, state, &settings, err) < 0)
        return -1;
    log_format = (enum log_format)settings.log_format;
    if (is_on_demand && !listen && text_equal(settings.listen, DEFAULT_LISTEN))
        listen = ANY_LOCAL_PORT;
    return options_override(settings.listen, sizeof settings.listen, listen, err);
}

/* A connection takes two descriptors, whether it comes in or goes out, and a sandbox four. That
 * leaves some for passing needs. */
static int share_out_descriptors(struct error *err)
{
    rlim_t files = inherited_raise_file_limit();
    settings.api.max_connections = MIN(MAX_CONNECTIONS, files / 6);

    struct admission_caps *caps = &settings.admission;
    caps->all_connections = (int64_t)MIN(MAX_OUTBOUND, files / 16);
    int64_t room = (int64_t)MIN(MAX_SANDBOXES, files / 8);
    if (caps->sandboxes > room)
        return error_set(
            err, ERROR_INVALID,
            "admission.sandboxes can be at most %jd, an eighth of the hard limit on open files",
            (intmax_t)room);
    if (!caps->tenant_sandboxes)
        caps->tenant_sandboxes = caps->sandboxes ? MAX_SANDBOXES : room / 2;
    if (!caps->sandboxes)
        caps->sandboxes = room;
    caps->spares = MIN(caps->spares, room / 8); /* each holds as many as a sandbox, uncounted */
    return 0;
}

/* The programs that make the built-in templates learn of the proxy from the warden's environment.
 */
static int prepare_egress(struct error *err)
{
    if (settings.proxy[0]) {
        dial_use_proxy(settings.proxy);
        if (setenv("http_proxy", settings.proxy, true) < 0 ||
            setenv("https_proxy", settings.proxy, true) < 0)
            return error_no_memory(err);
    }
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return settings.ca_certificates[0] ? trust_add(settings.ca_certificates, err) : 0;
}

static void prepare_process(void)
{
    inherited_reset();
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL); /* threads are still at work as we exit */
    json_object_seed(0);
}

/* Returns the listener. All that needs root happens here, and nothing from the network is read. */
static int start_as_root(struct buf *address, struct error *err)
{
    struct state state;
    struct passwd user;
    if (identity_find(&settings, &user, err) < 0)
        return -1;
    if (state_claim(settings.state, &user, &state, err) < 0 ||
        on_demand_claim(state.dir, is_managed, err) < 0)
        return -1;
    unlinkat(state.data, "url", 0);

    const struct warden_settings warden = {
        .state_dir = state.dir,
        .lock = state.lock,
        .gateway_user = user.pw_uid,
        .gateway_group = user.pw_gid,
        .driver = geteuid() == 0 ? (enum storage_driver)settings.storage_driver : STORAGE_DIRECTORY,
        .pool_mb = settings.pool_gb * 1024,
        .reserve_mb = settings.reserve_mb,
        .tls_chain = settings.tls_chain,
        .tls_key = settings.tls_key,
        .network = settings.network_enabled,
        .mount_roots = settings.mount_roots,
        .local_user = settings.local_enabled ? settings.local_user : NULL,
    };
    auto_fd int listener = http_listen(settings.listen, address, err);
    if (listener < 0 || workers_prepare(err) < 0 || native_prepare(&warden, err) < 0 ||
        identity_assume(&user, &state, err) < 0)
        return -1;
    e2b_offer();
    local_add(warden.local_user);
    return fd_take(&listener);
}

/* The next server recovers as it would from a crash. */
static _Noreturn void stop(const struct error *failure)
{
    static pthread_mutex_t stopping = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&stopping);
    if (failure)
        log_error("%s", failure->message);
    else
        log_info("stopping; sandboxes keep running");
    upstream_stop();
    on_demand_report(failure);
    sandboxes_stop();
    warden_dismiss();
    exit(failure ? 1 : 0);
}

static int load_certificate(struct error *err)
{
    auto_buf struct buf chain = BUF(MIB), key = BUF(MIB);
    if (settings.tls_chain[0] &&
        (warden_read_certificate(&chain, &key, err) < 0 || tls_load(&chain, &key, err) < 0))
        return error_wrap(err, "loading the certificate");
    return 0;
}

static void reload(void)
{
    struct error err;
    if (load_certificate(&err) < 0)
        log_error("%s; the earlier one stays in use", err.message);
    else
        log_info("%s", settings.tls_chain[0] ? "reloaded the certificate"
                                             : "there is no certificate to reload");
}

static void *await_signals(void *unused)
{
    for (int number; sigwait(&signals, &number) == 0;) {
        if (number == SIGHUP)
            reload();
        else if (number != SIGCHLD)
            stop(NULL);
        else if (warden_has_exited())
            stop(&(struct error){
                .message =
                    "the warden has died; sandboxes keep running, so start the server again"});
    }
    return NULL;
}

static int watch_signals(struct error *err)
{
    static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT(handled); i++)
        sigaddset(&signals, handled[i]);

    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return thread_start(await_signals, NULL, err);
}

/* A service is started again at once, and each try may download all of Debian. */
static int fail_slowly(const struct error *err)
{
    log_error("%s; giving up in %d minutes, to be started again", err->message, RETRY_BASE_MINUTES);
    supervisor_tell("STATUS=the base template could not be made: see the log");
    clock_sleep_ms(RETRY_BASE_MINUTES * 60000);
    return -1;
}

static int start(struct error *err)
{
    prepare_process();
    if (share_out_descriptors(err) < 0 || prepare_egress(err) < 0 ||
        e2b_prepare(&settings.e2b, settings.network_enabled, err) < 0 ||
        docker_prepare(&settings.docker, settings.network_enabled, err) < 0)
        return -1;
    api_prepare(&settings.api);

    auto_buf struct buf address = BUF(KIB);
    const struct http_server server = {start_as_root(&address, err), settings.api.max_connections,
                                       api_handle};
    if (server.listener < 0 || watch_signals(err) < 0 || load_certificate(err) < 0 ||
        store_open(err) < 0 || keys_prepare(err) < 0 || tools_prepare(&settings.tools, err) < 0 ||
        docker_start(err) < 0 || sandboxes_start(&settings.admission, err) < 0 ||
        tools_start(err) < 0 || upstream_start(&settings.upstream, err) < 0 ||
        builds_start(&settings.builds, err) < 0 ||
        address_publish(&settings, address.data, err) < 0)
        return -1;
    guard_warn_of_unknown_tenants();
    store_warn_of_unknown_tenants("metrics.tenants", settings.api.metrics_tenants);
    store_warn_of_unknown_tenants("e2b.tenants", settings.e2b.tenants);
    builtins_find();
    if (http_serve(&server, err) < 0)
        return -1;
    on_demand_report(NULL);
    supervisor_tell("READY=1\nSTATUS=making the base template");
    if (builtins_prepare(err) < 0)
        return is_service ? fail_slowly(err) : -1;
    supervisor_tell("STATUS=ready");
    log_info("ready at http://%s%s", address.data,
             settings.tls_chain[0] ? ", and by HTTPS on that port" : "");
    return 0;
}

int serve_main(int argc, char **argv)
{
    struct error err;
    int result = read_arguments(argc, argv, &err);
    if (result > 0)
        return fputs(usage, stdout) < 0;
    if (result < 0 || start(&err) < 0)
        stop(&err);
    while (!is_on_demand)
        pause();
    on_demand_await_idleness(settings.on_demand_idle_s);
    log_info("leaving, since nothing has needed this server for a while");
    stop(NULL);
}
