/* The operator's TLS files, which often only root may read. The warden reads them for the gateway,
 * at paths that it was given while that was still root. */
#pragma once

#include "warden/warden.h"

request_handler certificate_read;
