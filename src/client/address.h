/* A server's base URL. */
#pragma once

#include "base/buf.h"

struct address {
    char url[512]; /* with no slash at its end */
    char host[256];
    int port;
    bool port_given;
    bool numeric; /* the host is an IP address */
    bool local;   /* it means this machine, whatever a resolver or a proxy may think */
};

/* Takes http[s]://host[:port][/path]. The error does not quote `url`. */
int address_parse(const char *url, struct address *address, struct error *err);
