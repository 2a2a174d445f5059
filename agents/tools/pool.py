"""The connections that this process keeps."""

import asyncio
import json
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from django.conf import settings

from agents.background import per_loop
from agents.snapshots import ServiceSnapshot
from agents.tools.connection import Connection

ROOM_SECONDS = 5


class PoolFullError(Exception):
    """Every connection is in the middle of something."""


@dataclass(frozen=True)
class Key:
    service_id: int
    user_id: int | None  # None for a connection that users share
    version: Hashable = field(repr=False)  # an edit, or a new sign-in, needs a new connection

    @classmethod
    def of(cls, service: ServiceSnapshot, user_id: int, sign_in: Hashable = None) -> "Key":
        shared = service.sharing == "shared" and not service.oauth
        version = (service.protocol, json.dumps(service.config, sort_keys=True), service.oauth, sign_in)
        return cls(service.id, None if shared else user_id, version)


_connections = per_loop(dict[Connection, Key])


@asynccontextmanager
async def lease(service: ServiceSnapshot, key: Key) -> AsyncIterator[Connection]:
    """The kept connection, or one that has begun to connect. It is not closed for idleness while leased."""
    try:
        async with asyncio.timeout(ROOM_SECONDS):
            while not (connection := _find(key) or _open(service, key)):
                await _make_room()
    except TimeoutError:
        raise PoolFullError from None
    with connection.held():
        yield connection


def retire_outdated(current: Key) -> None:
    for connection, key in _connections().items():
        if (key.service_id, key.user_id) == (current.service_id, current.user_id) and key != current:
            connection.retire()


async def close() -> None:
    """Close the running loop's connections, and wait until their processes are gone."""
    await asyncio.gather(*(connection.close() for connection in _connections()))


def _find(key: Key) -> Connection | None:
    return next((found for found, its in _connections().items() if its == key and not found.is_retired), None)


def _open(service: ServiceSnapshot, key: Key) -> Connection | None:
    connections = _connections()
    if len(connections) >= settings.MCP_MAX_CONNECTIONS:
        return None
    connection = Connection(service, key.user_id)
    connections[connection] = key
    connection.task.add_done_callback(lambda _: connections.pop(connection))
    return connection


async def _make_room() -> None:
    idle = [connection for connection in _connections() if not connection.holders and not connection.is_retired]
    if idle:
        await min(idle, key=lambda connection: connection.used_at).close()
    else:
        await asyncio.sleep(0.05)
