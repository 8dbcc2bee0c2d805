/* Every table of routes. Each is at the foot of the file that has its handlers. */
#pragma once

#include "api/request.h"

/* For requests to the server. */
extern const struct service health_service, e2b_sandboxes_service, e2b_create_service,
    e2b_list_service, e2b_copies_service, e2b_observe_service, e2b_keys_service,
    e2b_secrets_service, e2b_volumes_service, e2b_volume_content_service, e2b_builds_service,
    e2b_tags_service, e2b_templates_service, v1_keys_service, v1_pairs_service, v1_tenants_service,
    v1_templates_service, v1_ended_service, v1_artifacts_service, v1_blobs_service,
    v1_profiles_service, v1_js_service, v1_apps_service, v1_actions_service, v1_skills_service,
    v1_mcp_servers_service, v1_grants_service, v1_sandboxes_service, v1_activity_service,
    mcp_service, identity_service;
extern const struct service metrics_service, dashboard_service;

/* For requests to a sandbox's guest, which E2B calls envd. */
extern const struct service e2b_envd_service, e2b_process_service, e2b_filesystem_service,
    e2b_files_service;

/* For requests to any other port of a sandbox, whatever their method and path. */
extern const struct service e2b_preview_service;
