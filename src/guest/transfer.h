/* Jobs that carry a file's contents out and in. */
#pragma once

#include "guest/job.h"

job_handler transfer_read, transfer_write;
