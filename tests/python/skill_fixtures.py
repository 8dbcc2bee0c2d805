"""Capsules, and agents who load them."""

import io
import tarfile
import uuid
from contextlib import contextmanager

from helpers import tenant
from mcp_calls import Agent


def manifest(name, description="Says hello"):
    return f"---\nname: {name}\ndescription: {description}\n---\nRun run.sh.\n"


def member(name, kind=tarfile.REGTYPE, **attributes):
    made = tarfile.TarInfo(name)
    made.type = kind
    for attribute, value in attributes.items():
        setattr(made, attribute, value)
    return made


def tar_of(*members):
    """Each is a `member`, or a pair of one and its text."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as tar:
        for each in members:
            header, text = each if isinstance(each, tuple) else (each, "")
            header.size = len(text.encode())
            tar.addfile(header, io.BytesIO(text.encode()))
    return packed.getvalue()


def capsule(name="greet", *more, script="echo hello", description="Says hello"):
    return tar_of(
        (member(f"{name}/SKILL.md", mode=0o600), manifest(name, description)),
        (member(f"{name}/run.sh", mode=0o4700), f"#!/bin/sh\n{script}\n"),
        *more,
    )


def add_skill(agent, archive):
    return agent.client.post("/v1/skills", body=archive).expect(201)["cid"]


@contextmanager
def new_agent(server, **query):
    """An agent of a new tenant, which is erased afterwards."""
    name = f"agent-{uuid.uuid4().hex[:12]}"
    try:
        yield Agent(tenant(server, name), query)
    finally:
        server.operator.delete(f"/v1/tenants/{name}").expect(204)
