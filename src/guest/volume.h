/* Changes to a volume, which is the job's root. Unlike those to a sandbox's own files, they are on
 * disk when they are answered, and take an owner and a mode. */
#pragma once

#include "guest/job.h"

job_handler volume_put;
job_handler volume_make_dir;
job_handler volume_change;
job_handler volume_remove;
