#include "sandbox/network.h"

#include "base/lock.h"
#include "egress/authority.h"
#include "egress/rules.h"
#include "egress/trust.h"
#include "sandbox/lifecycle.h"
#include "sandbox/operation.h"
#include "sandbox/persist.h"

#define INSTALL_TIMEOUT_MS 20000

struct policy *sandbox_policy(const struct sandbox *box)
{
    HOLD(&registry_lock);
    return policy_retain(box->policy);
}

bool sandbox_has_network(const struct sandbox *box)
{
    return box->profile->has_network || box->profile->lacks_isolation;
}

int network_start(const struct admission_caps *caps, struct error *err)
{
    const struct uplink_settings settings = {caps->connections, caps->all_connections,
                                             journal_warn_of};
    return authority_prepare(err) < 0 ? -1 : uplinks_start(&settings, err);
}

int network_check(const struct sandbox *box, const struct policy *policy, struct error *err)
{
    if (profile_require(box->profile, policy_rules(policy) ? FEATURE_SECRETS : 0, err) < 0 ||
        profile_require(box->profile, policy_allows_all(policy) ? 0 : FEATURE_POLICY, err) < 0)
        return -1;
    if (box->profile->features & FEATURE_POLICY && !box->profile->has_network &&
        policy_needs_network(policy))
        return error_set(err, ERROR_INVALID,
                         "sandboxes on this server have no network, so nothing can be allowed");
    return rules_check_secrets(policy_rules(policy), box->info.spec.tenant, err);
}

int network_connect(struct sandbox *box, struct capture *capture, struct error *err)
{
    if (capture->sockets[CAPTURE_TAP] < 0)
        return 0;
    box->uplink = uplink_open(capture, box->info.spec.tenant, box->info.id, box->policy, err);
    return box->uplink ? 0 : -1;
}

void network_disconnect(struct sandbox *box)
{
    if (box->uplink)
        uplink_close(TAKE(box->uplink));
}

bool network_needs_trust(const struct sandbox *box)
{
    /* The host's own authorities are not ours to add to. */
    HOLD(&registry_lock);
    return !box->profile->lacks_isolation && (*trust_added() || policy_rules(box->policy));
}

static int install_trust(struct sandbox *box, const struct policy *policy, struct error *err)
{
    auto_buf struct buf text = BUF(FRAME_MAX);
    buf_printf(&text, "%s%s", trust_added(), policy_rules(policy) ? authority_certificate() : "");
    auto_operation struct operation op = OPERATION(box, "root", WAIT_MS(INSTALL_TIMEOUT_MS));
    frame_put(operation_begin(&op, GUEST_TRUST), FIELD_BYTES, text.data, text.len);
    return operation_complete(&op, err) < 0 ? error_wrap(err, "adding certificate authorities") : 0;
}

int sandbox_install_trust(struct sandbox *box, struct error *err)
{
    auto_policy struct policy *policy = sandbox_policy(box);
    return box->info.spec.role != ROLE_VOLUME && network_needs_trust(box)
               ? install_trust(box, policy, err)
               : 0;
}

static int replace_policy(struct sandbox *box, struct policy *policy, struct error *err)
{
    HOLD(&box->changing);
    const struct profile *profile = box->profile;
    if (lifecycle_check_running(box, err) < 0)
        return -1;
    if ((profile->set_policy && profile->set_policy(box->info.id, policy, err) < 0) ||
        persist_policy(box, policy, err) < 0) {
        if (profile->set_policy) /* it may have taken the new one all the same */
            (void)profile->set_policy(box->info.id, box->policy, &(struct error){0});
        return -1;
    }
    if (box->uplink)
        uplink_set_policy(box->uplink, policy);
    journal_note(box, "its network policy was changed");

    pthread_mutex_lock(&registry_lock);
    struct policy *earlier = box->policy;
    box->policy = policy_retain(policy);
    pthread_mutex_unlock(&registry_lock);
    policy_release(earlier);
    return 0;
}

/* Trust comes second, or a sandbox could keep its old policy by making that fail. */
int sandbox_set_policy(struct sandbox *box, struct policy *policy, struct error *err)
{
    if (network_check(box, policy, err) < 0 || replace_policy(box, policy, err) < 0)
        return -1;
    struct error failure;
    if (policy_rules(policy) && install_trust(box, policy, &failure) < 0)
        journal_warn(box, "%s", failure.message);
    return 0;
}
