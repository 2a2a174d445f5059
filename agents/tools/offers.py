"""Offers and probes, for kinds that have their listing at hand and keep no connection to record it."""

import logging
from datetime import timedelta

from django.utils.translation import ngettext

from agents.runtime.snapshots import ServiceSnapshot
from agents.tools.caller import Caller
from agents.tools.definitions import Listing
from agents.tools.pinning import Stored, record_failure, record_listing
from agents.tools.source import Offer, Probe
from chatproject.core.database import query, transact

logger = logging.getLogger(__name__)

CONTACT_AGE = timedelta(minutes=10)  # keeps the admin's "last contact" about right without a write for each turn


async def offer_of(service: ServiceSnapshot, caller: Caller, listing: Listing) -> Offer:
    """Writes the listing down only if that would change something."""
    stored = await query(Stored.load, service, caller.user.pk, with_definitions=False)
    is_healthy = stored.was_checked_within(CONTACT_AGE) and not stored.last_error
    if not is_healthy or not stored.is_level_with(listing, varies_by_user=service.is_personal):
        await transact(record_listing, service, listing)
        stored = await query(Stored.load, service, caller.user.pk)
    return Offer(service, stored, listing)


async def failed_offer(service: ServiceSnapshot, caller: Caller, cause: str) -> Offer:
    """`cause` is shown to staff, so it must hold no secret."""
    stored = await query(Stored.load, service, caller.user.pk)
    if stored.last_error != cause or not stored.was_checked_within(CONTACT_AGE):
        await note_failure(service, cause)
    return Offer(service, stored, problem="service_unavailable")


async def probe_of(service: ServiceSnapshot, listing: Listing) -> Probe:
    await transact(record_listing, service, listing)
    count = len(listing)
    return Probe(True, ngettext("It has %(count)d tool.", "It has %(count)d tools.", count) % {"count": count})


async def failed_probe(service: ServiceSnapshot, cause: str) -> Probe:
    await note_failure(service, cause)
    return Probe(False, cause)


async def note_failure(service: ServiceSnapshot, cause: str, *, stalled: bool = False) -> None:
    logger.warning("Service %r failed: %s", service.name, cause.partition("\n")[0])
    await transact(record_failure, service, cause, stalled=stalled)
