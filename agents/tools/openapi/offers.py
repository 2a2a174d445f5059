"""Which tools an OpenAPI service offers to a turn, and when its document is read again."""

import asyncio
import logging
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from agents.runtime.snapshots import ServiceSnapshot
from agents.tools import personal_keys
from agents.tools.definitions import Definition, Listing
from agents.tools.offers import note_failure
from agents.tools.openapi.catalogue import Entry
from agents.tools.openapi.causes import DocumentError, KeyRefused, Unreachable
from agents.tools.openapi.documents import catalogue_of
from agents.tools.openapi.pins import Reading, pinned_origins, reading_of, record_reading, with_trusted_hosts
from agents.tools.openapi.plans import Place, header_key
from agents.tools.openapi.requests import fixed_names
from agents.tools.openapi.servers import origin_of, server_address
from agents.tools.pinning import Stored
from agents.tools.source import Offer
from chatproject.core.background import per_loop, spawn, translated_in_thread
from chatproject.core.database import query, transact
from chatproject.core.text import storable

logger = logging.getLogger(__name__)

FRESH_FOR = timedelta(minutes=10)
RETRY_AFTER = timedelta(minutes=1)
# How long a turn waits, counted from when the reading began.
FIRST_READING_SECONDS = 20  # it has nothing else to go by
KNOWN_SECONDS = 3  # the accepted tools can stand in, or the last attempt failed too


@dataclass
class _Watch:
    """What a process keeps of one service, for all its users."""

    reading: asyncio.Task[bool] | None = None
    read_for: ServiceSnapshot | None = None
    began_at: float = 0
    listing: Listing = field(default_factory=dict)
    listing_key: Any = None
    listing_lock: asyncio.Lock = field(default_factory=asyncio.Lock)


@per_loop
def _watches() -> dict[int, _Watch]:
    return defaultdict(_Watch)


async def find_offer(service: ServiceSnapshot) -> Offer:
    watch = _watches()[service.id]
    offer = await _pinned_offer(watch, service)
    seconds = _read_if_due(watch, offer)
    if (reading := watch.reading) and seconds > 0:
        is_own = watch.read_for is service
        await asyncio.wait([reading], timeout=seconds)
        if reading.done() and not reading.result():  # a key was refused
            return Offer(service, offer.stored, problem="key_refused") if is_own else await find_offer(service)
        offer = await _pinned_offer(watch, service)
    if not offer.listing and (offer.stored.last_error or offer.stored.checked_at is None):
        return replace(offer, problem="service_unavailable")
    return offer


def _read_if_due(watch: _Watch, offer: Offer) -> float:
    """Returns how many seconds the turn should wait for the reading."""
    service, stored, has_tools = offer.service, offer.stored, bool(offer.listing)
    is_news = stored.checked_at is None or watch.reading is None  # the config has changed, or this process is new
    is_urgent = is_news or (stored.is_stalled and not has_tools)
    is_old = not stored.was_checked_within(RETRY_AFTER if stored.last_error else FRESH_FOR)
    is_for_this_config = watch.read_for and watch.read_for.stored_config == service.stored_config
    is_under_way = watch.reading and not watch.reading.done() and is_for_this_config
    if not is_under_way:
        if not (is_urgent or is_old):
            return 0
        watch.reading = spawn(_read_in_background(service))
        watch.read_for, watch.began_at = service, time.monotonic()
    if has_tools and not is_news:
        return 0
    patience = KNOWN_SECONDS if has_tools or stored.is_stalled else FIRST_READING_SECONDS
    return watch.began_at + patience - time.monotonic()


async def _read_in_background(service: ServiceSnapshot) -> bool:
    """False if it was the caller's own key that stood in the way."""
    try:
        await read_again(service)
    except DocumentError as error:  # which is on record
        return not isinstance(error, KeyRefused)
    except Exception:  # the boundary: such as a database that takes no writes
        logger.exception("The document of service %r could not be read", service.name)
    return True


async def read_again(service: ServiceSnapshot) -> Reading:
    """Records the tools and the service's health. Raises DocumentError."""
    pinned = await query(pinned_origins, service)
    try:
        catalogue = await catalogue_of(service, pinned)
    except KeyRefused:
        await personal_keys.note_refusal(service)
        raise
    except DocumentError as error:
        await note_failure(service, storable(str(error)), stalled=isinstance(error, Unreachable))
        raise
    reading = await translated_in_thread(reading_of, catalogue, service, pinned)
    await transact(record_reading, service, reading, pinned)
    return reading


async def operations_to_choose(service: ServiceSnapshot) -> list[Entry]:
    """As the document has them now. Nothing is recorded. Raises DocumentError."""
    pinned = await query(pinned_origins, service)
    return with_trusted_hosts(await catalogue_of(service, pinned), service, pinned)[0]


async def end_readings() -> None:
    readings = [watch.reading for watch in _watches().values() if watch.reading]
    _watches().clear()
    for reading in readings:
        reading.cancel()
    await asyncio.gather(*readings, return_exceptions=True)


async def _pinned_offer(watch: _Watch, service: ServiceSnapshot) -> Offer:
    """Its listing is kept between turns, since reducing hundreds of schemas for a provider takes a noticeable time."""
    stored, origins = await query(_load, service, with_definitions=False)
    async with watch.listing_lock:
        if watch.listing_key != (_digests(stored), origins, service.stored_config):
            stored, origins = await query(_load, service, with_definitions=True)
            watch.listing = await asyncio.to_thread(callable_listing, stored, service.stored_config, origins)
            watch.listing_key = (_digests(stored), origins, service.stored_config)
        return Offer(service, stored, watch.listing)


def _load(service: ServiceSnapshot, *, with_definitions: bool) -> tuple[Stored, list[str]]:
    return Stored.load(service, None, with_definitions=with_definitions), pinned_origins(service)


def _digests(stored: Stored) -> dict[str, Any]:
    return {name: (tool.accepted_digests, tool.pending_digest) for name, tool in stored.tools.items() if tool.is_listed}


def callable_listing(stored: Stored, config: dict[str, Any], origins: list[str]) -> Listing:
    """The rows may be older than the config, if its document could not be read since."""
    listing, fixed = {}, fixed_names(config)
    chosen = set(config.get("operations", stored.tools))
    for name, definition in stored.accepted().items():
        plan = definition.stored.get("request")
        address = plan and server_address(plan, config)
        is_trusted = address and ("base_url" in config or origin_of(address) in origins)
        if is_trusted and name in chosen and not stored.tools[name].pending_digest:
            listing[name] = Definition(_without_fixed(definition.stored, fixed), definition.digest)
            listing[name].parameters  # noqa: B018 (it is cached, and so worked out in this thread)
    return listing


def _without_fixed(stored: dict[str, Any], fixed: set[tuple[str, str]]) -> dict[str, Any]:
    """A parameter that staff have set is no argument."""

    def is_fixed(place: Place) -> bool:
        name = header_key(place["name"]) if place["location"] == "header" else place["name"]
        return (place["location"], name) in fixed

    plan, schema = stored["request"], stored["input_schema"]
    places = {name: place for name, place in plan["places"].items() if not is_fixed(place)}
    properties = {name: schema["properties"][name] for name in places}
    required = [name for name in schema["required"] if name in places]
    schema = schema | {"properties": properties, "required": required}
    return stored | {"input_schema": schema, "request": plan | {"places": places}}
