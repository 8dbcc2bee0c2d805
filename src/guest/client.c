#include "guest/client.h"

#include "guest/command.h"

void client_follow(struct client *client, struct command *command, enum client_state state)
{
    client->command = command;
    client->state = state;
    LIST_INSERT_HEAD(&command->followers, client, among_followers);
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
