/* What the profile keeps in data/docker: the id that marks its containers, a copy of the guest, and
 * the ways to each guest, as wire/porch.h describes. */
#pragma once

#include "wire/channel.h"

struct container_name {
    char text[80];
};

/* `program` is the guest's. */
int docker_home_prepare(int program, struct error *err);

const char *docker_instance(void);

/* The absolute path of data/docker. In it, "guest" is the program and "porches/ID" a directory. */
const char *docker_home(void);

/* Here an id is a sandbox's, with CAPTURE_SUFFIX for the container that captures its traffic. */
#define CAPTURE_SUFFIX "-capture"
struct container_name docker_name(const char *id);

/* Before the container is made or started. */
int docker_porch_make(const char *id, struct error *err);

/* Once it is started. Gives `guest` the first connection, and sends what has been written to it. */
int docker_porch_enter(const char *id, struct channel *guest, struct error *err);

/* ERROR_CLOSED if there is no guest. */
int docker_porch_connect(const char *id, struct error *err);

/* Whether it has been entered since the host started, and not forgotten. */
bool docker_porch_is_recent(const char *id);

void docker_porch_forget(const char *id);
