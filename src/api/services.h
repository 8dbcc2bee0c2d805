/* Every table of routes. Each is at the foot of the file that has its handlers. */
#pragma once

#include "api/request.h"

/* For requests to the server. */
extern const struct service health_service, e2b_sandboxes_service, e2b_create_service,
    e2b_list_service, e2b_unsupported_service, v1_keys_service;

/* For requests to a sandbox's guest, which E2B calls envd. */
extern const struct service e2b_envd_service, e2b_process_service, e2b_filesystem_service,
    e2b_files_service;
