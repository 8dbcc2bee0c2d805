"""The routes of port 49999. The gateway has checked the caller's token."""

import asyncio
import os
import re
import socket
import uuid
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import Any

from .context import Context
from .kernel import HOME
from .languages import Language, language_named
from .web import Exchange, Refusal

KEEPALIVE_S = 5

contexts: dict[str, Context] = {}
defaults: dict[str, Context] = {}


def add_context(language: Language, cwd: str) -> Context:
    context = Context(str(uuid.uuid4()), language, cwd)
    contexts[context.id] = context
    return context


def default_context(language: Language) -> Context:
    if language.name not in defaults or defaults[language.name].id not in contexts:
        defaults[language.name] = add_context(language, HOME)
    return defaults[language.name]


def find_context(context_id: str) -> Context:
    if context_id not in contexts:
        raise Refusal(404, f"context {context_id} not found")
    return contexts[context_id]


def text_field(fields: dict[str, Any], name: str) -> str | None:
    value = fields.get(name)
    if value is None:
        return None
    if not isinstance(value, str) or re.search("[\0\ud800-\udfff]", value):
        raise Refusal(400, f"{name} must be a string of valid Unicode, without NUL")
    return value


def variables_field(fields: dict[str, Any]) -> dict[str, str]:
    given = fields.get("env_vars")
    if given is None:
        return {}
    if not isinstance(given, dict):
        raise Refusal(400, "env_vars must be an object of strings")
    for name in given:
        if not (name.isascii() and name.isidentifier()):
            raise Refusal(400, f"{name!r} in env_vars is not a name for a variable")
    return {name: text_field(given, name) or "" for name in given}


def language_field(fields: dict[str, Any]) -> Language:
    language = language_named(text_field(fields, "language") or "python")
    language.check()
    return language


async def keep_alive(http: Exchange) -> None:
    while True:
        await asyncio.sleep(KEEPALIVE_S)
        http.send({"type": "keepalive"})
        await http.drain()


async def execute(http: Exchange) -> None:
    fields = http.json()
    code, context_id = text_field(fields, "code"), text_field(fields, "context_id")
    variables = variables_field(fields)
    if code is None:
        raise Refusal(400, "code is required")
    if context_id and fields.get("language"):
        raise Refusal(400, "give context_id or language, but not both")
    context = find_context(context_id) if context_id else default_context(language_field(fields))
    context.language.check()

    http.begin_events()
    run = asyncio.create_task(context.run(code, variables, http))
    hangup = asyncio.create_task(http.hangup())
    hangup.add_done_callback(lambda _: run.cancel())
    pulse = asyncio.create_task(keep_alive(http))
    try:
        with suppress(asyncio.CancelledError):
            await run
            http.send({"type": "end_of_execution"})
            http.end_events()
    finally:
        hangup.cancel()
        pulse.cancel()


async def create_context(http: Exchange) -> None:
    fields = http.json()
    language = language_field(fields)
    cwd = os.path.normpath(os.path.join(HOME, text_field(fields, "cwd") or ""))
    if not os.path.isdir(cwd):
        raise Refusal(400, f"cwd {cwd} is not a directory: make it first")
    http.reply(add_context(language, cwd).describe())


async def list_contexts(http: Exchange) -> None:
    http.reply([context.describe() for context in contexts.values()])


async def restart_context(http: Exchange, context_id: str) -> None:
    await find_context(context_id).restart()
    http.reply({})


async def delete_context(http: Exchange, context_id: str) -> None:
    await contexts.pop(find_context(context_id).id).delete()
    http.reply({})


async def health(http: Exchange) -> None:
    http.reply("OK")


ROUTES: list[tuple[str, Callable[..., Awaitable[None]]]] = [
    ("POST /execute", execute),
    ("POST /contexts", create_context),
    ("GET /contexts", list_contexts),
    ("POST /contexts/([^/]+)/restart", restart_context),
    ("DELETE /contexts/([^/]+)", delete_context),
    ("GET /health", health),
]


async def route(http: Exchange) -> None:
    request = " ".join(await http.read())
    for pattern, handler in ROUTES:
        if match := re.fullmatch(pattern, request):
            return await handler(http, *match.groups())
    raise Refusal(404, f"the code interpreter has no route {request}")


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    http = Exchange(reader, writer)
    with closing(writer), suppress(ConnectionError, asyncio.IncompleteReadError):
        try:
            await route(http)
        except Refusal as refusal:
            http.refuse(refusal)
            await http.hangup()  # To close with a body unread would reset the connection.


def serve(listener: socket.socket) -> None:
    async def forever() -> None:
        server = await asyncio.start_server(answer, sock=listener, backlog=512, limit=1 << 17)
        await server.serve_forever()

    for name in ("python", "javascript"):
        default_context(language_named(name))
    asyncio.run(forever())
