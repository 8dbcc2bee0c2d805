#include "unit.h"

#include "base/file.h"
#include "base/text.h"
#include "server/settings.h"
#include "wire/warden.h"

static int load(const char *yaml, struct settings *settings, struct error *err)
{
    assert_int_equal(file_replace(unit_scratch_dir(), "hutch.yaml", yaml, strlen(yaml), err), 0);
    return settings_load("hutch.yaml", settings, err);
}

static struct settings loaded(const char *yaml)
{
    struct error err;
    struct settings settings;
    assert_int_equal(load(yaml, &settings, &err), 0);
    return settings;
}

TEST(a_file_that_sets_nothing_gives_the_defaults)
{
    struct settings settings = loaded("# a comment\nstorage:\nlisten: ~\n");
    assert_string_equal(settings.listen, "127.0.0.1:7749");
    assert_int_equal(settings.api.defaults.cpus, 2);
    assert_int_equal(settings.api.defaults.memory_mb, 2048);
    assert_int_equal(settings.api.defaults.processes, 1024);
    assert_int_equal(settings.api.defaults.disk_mb, 10240);
    assert_int_equal(settings.api.default_lifetime_s, 300);
}

TEST(text_numbers_and_choices_are_read)
{
    struct settings settings = loaded("public_url: https://hutch.example:8443/\n"
                                      "storage: {driver: directory, reserve_mb: 0}\n");
    assert_string_equal(settings.public_url, "https://hutch.example:8443");
    assert_int_equal(settings.storage_driver, STORAGE_DIRECTORY);
    assert_int_equal(settings.reserve_mb, 0);
}

TEST(a_default_and_its_cap_give_way_to_whichever_is_set)
{
    assert_int_equal(loaded("caps: {memory_mb: 64}").api.defaults.memory_mb, 64);
    assert_int_equal(loaded("defaults: {cpus: 100}").api.caps.cpus, 100);
}

TEST(a_relative_certificate_is_found_beside_the_file)
{
    struct settings settings = loaded("tls: {certificate: tls/chain.pem, key: /etc/key.pem}");
    auto_free char *directory = realpath(".", NULL);
    assert_string_equal(text_after(settings.tls_chain, directory), "/tls/chain.pem");
    assert_string_equal(settings.tls_key, "/etc/key.pem");
}

TEST(a_mistake_is_named_with_its_line)
{
    static const struct {
        const char *yaml, *words;
    } mistakes[] = {
        {"user: a\nlisen: b", "line 2: there is no setting \"lisen\": the nearest is \"listen\""},
        {"stroage:\n  pool_gb: 1", "the nearest is \"storage\""},
        {"pool_gb: 1", "the nearest is \"storage.pool_gb\""},
        {"metrics: {enabled: true}", "the nearest is \"metrics.tenants\""},
        {"caps:\n  cpus: 1\n  cpus: 2", "line 3: caps.cpus is set twice"},
        {"caps:\n  cpus: 1.5", "line 2: caps.cpus must be a whole number"},
        {"defaults: {memory_mb: 31}", "from 32"},
        {"storage: {driver: zfs}", "one of auto, btrfs, directory"},
        {"storage: btrfs", "storage must hold"},
        {"storage: &loop {driver: *loop}", "single value"},
        {"user: \"a\\0b\"", "single value"},
        {"user: a\nstate: \"open", "line 2: this is not YAML"},
        {"public_url: https://hutch.example/path", "no path"},
        {"defaults: {cpus: 4}\ncaps: {cpus: 2}", "defaults.cpus is above caps.cpus"},
        {"storage: {driver: directory, pool_gb: 1}", "has no pool"},
        {"domain: https://hutch.example", "domain must be a bare name"},
        {"domain: \"*.hutch.example\"", "domain must be a bare name"},
        {"domain: .hutch.example", "domain must be a bare name"},
        {"tls: {certificate: chain.pem}", "both a certificate and a key"},
        {"ucan: {trusted: [alice]}", "must be a did:key, a did:web or a did:ixo"},
        {"ucan: {trusted: [\"did:key:z6Mk\"]}", "not an Ed25519 key"},
        {"ucan: {trusted: [\"did:ixo:ixo1a\"]}", "ucan.ixo_indexer must be set"},
        {"ucan: {ixo_indexer: indexer.example}", "ucan.ixo_indexer must be like"},
        {"tls: {key: key.pem}", "both a certificate and a key"},
    };
    static struct settings for_good[COUNT(mistakes)]; /* as the server keeps its own */
    foreach_case (mistake, mistakes) {
        struct error err;
        assert_error(load(mistake->yaml, &for_good[mistake - mistakes], &err), err, ERROR_INVALID,
                     mistake->words);
    }
}

TEST(a_missing_file_is_an_error)
{
    struct error err;
    struct settings settings;
    unit_scratch_dir();
    assert_error(settings_load("absent.yaml", &settings, &err), err, ERROR_NOT_FOUND,
                 "absent.yaml");
}
