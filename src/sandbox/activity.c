#include "sandbox/activity.h"

#include "wire/capture.h"
#include "wire/door.h"

void activity_begin_processes(struct operation *op)
{
    op->user = "root";
    operation_begin(op, GUEST_PROCESSES);
}

int activity_next_process(struct operation *op, struct running_process *process, struct error *err)
{
    struct frame frame;
    int result = operation_next(op, &frame, err);
    if (result <= 0)
        return result;
    *process = (struct running_process){
        .pid = frame_int(&frame, GUEST_PID, 0),
        .parent = frame_int(&frame, GUEST_PARENT, 0),
        .user = frame_str(&frame, GUEST_USER),
        .command = frame_str(&frame, GUEST_NAME),
        .cpu_ms = frame_int(&frame, GUEST_CPU_MS, 0),
        .memory_bytes = frame_int(&frame, GUEST_SIZE, 0),
    };
    return frame.type == GUEST_PROCESS && process->user && process->command
               ? 1
               : operation_unexpected(err);
}

void activity_begin_ports(struct operation *op)
{
    op->user = "root";
    operation_begin(op, GUEST_PORTS);
}

static bool is_ours(int64_t port)
{
    return port == ENVD_PORT || port == DOOR_PORT || port == CAPTURE_PORT;
}

int activity_next_port(struct operation *op, int64_t *port, struct error *err)
{
    struct frame frame;
    int result;
    while ((result = operation_next(op, &frame, err)) > 0) {
        int64_t next = frame_int(&frame, GUEST_PORT, 0);
        if (frame.type != GUEST_LISTENER || next <= *port || next > UINT16_MAX)
            return operation_unexpected(err);
        if (!is_ours(*port = next))
            break;
    }
    return result;
}
