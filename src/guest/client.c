#include "guest/client.h"

#include <sys/socket.h>

#include "guest/command.h"

#define ROOMY_MAX 64
#define ROOMY_SOCKET (104 * KIB) /* which Linux doubles, to its default */
#define SIP (4 * KIB)

static int roomy_count;

void client_follow(struct client *client, struct command *command, enum client_state state)
{
    client->command = command;
    client->state = state;
    LIST_INSERT_HEAD(&command->followers, client, among_followers);
}

static void set_send_buffer(const struct client *client, int size)
{
    (void)setsockopt(client->channel.fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
}

size_t client_appetite(struct client *client)
{
    if (!client->is_roomy && roomy_count < ROOMY_MAX) {
        client->is_roomy = true;
        roomy_count++;
    }
    if (client->is_narrowed == client->is_roomy)
        set_send_buffer(client, client->is_roomy ? ROOMY_SOCKET : SIP);
    client->is_narrowed = !client->is_roomy;
    return client->is_roomy ? CLIENT_GULP : SIP;
}

void client_free(struct client *client)
{
    client_release(client);
    roomy_count -= client->is_roomy;
    channel_close(&client->channel);
    free(client);
}

void client_release(struct client *client)
{
    if (TAKE(client->command))
        LIST_REMOVE(client, among_followers);
    client->state = CLIENT_LEAVING;
}

void client_finish(struct client *client, const struct error *error)
{
    if (error)
        frame_add_error(&client->channel.out, error);
    else
        frame_begin(&client->channel.out, FRAME_DONE);
    client_release(client);
}
