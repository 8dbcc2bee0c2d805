#include "sandbox/port.h"

int port_connect(struct operation *op, int port, struct error *err)
{
    struct frame started;
    op->user = "root";
    frame_put_int(operation_begin(op, GUEST_DIAL), GUEST_PORT, port);
    return operation_expect(op, GUEST_STARTED, &started, err) < 0 ? -1 : op->guest.fd;
}
