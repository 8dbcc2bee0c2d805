/* Adding certificate authorities to those that programs in the sandbox trust. */
#pragma once

#include "guest/job.h"

job_handler trust_add;
