/* The way in to a guest that runs in another service's sandbox: see wire/door.h. */
#pragma once

/* Exits once the port is listened on, leaving the door in the background. Returns only in a child
 * of that, which is to be the guest, with its listener. */
int door_open(void);
