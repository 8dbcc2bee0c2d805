/* The two ways for a client to watch: as a stream, or by asking now and then what has queued. */
#pragma once

#include "guest/control.h"
#include "guest/job.h"

job_handler watcher_stream;

/* A watcher that is asked is a job that lives on. Pid 1 passes it each connection that names it. */
control_handler watcher_create, watcher_poll, watcher_remove;
