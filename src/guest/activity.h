/* What is running in the sandbox, whoever started it, and which ports it listens on. */
#pragma once

#include "guest/job.h"

job_handler activity_processes, activity_ports;
