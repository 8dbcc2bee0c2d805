/* A job that joins the gateway to a port on the sandbox's loopback interface. */
#pragma once

#include "guest/job.h"

job_handler port_relay;
