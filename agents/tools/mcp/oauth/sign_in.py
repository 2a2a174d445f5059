"""OAuth for remote services, per user. The SDK discovers, registers, exchanges and refreshes."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime

from django.db import Error as DatabaseError
from django.utils import timezone
from django.utils.translation import gettext as _
from mcp.client.oauth import (
    AuthContext,
    AuthorizationRequiredError,
    OAuthApp,
    OAuthError,
    OAuthSteps,
    ServerSettings,
    UserAuth,
)

from agents.models import MCPService
from agents.runtime.snapshots import ServiceSnapshot
from agents.tools.mcp.oauth.departures import Departure
from agents.tools.mcp.oauth.discovery import discover
from agents.tools.mcp.oauth.document import CLIENT_NAME, document_url
from agents.tools.mcp.oauth.failures import explain, name_departures
from agents.tools.mcp.oauth.scopes import well_formed, within_choice
from agents.tools.mcp.oauth.settings import departures_of, http_client, registered_client, server_settings
from agents.tools.mcp.oauth.steps import StartingSteps, StepsIgnoringIss, TokenSteps
from agents.tools.mcp.oauth.store import Store
from agents.tools.redaction import Redactor
from agents.tools.sign_ins import tokens_of
from chatproject.core.database import query, transact
from chatproject.core.updates import announced_update


class SignInError(Exception):
    """Its text is safe to show to the user. `next_url` is where they set out from, if that is known."""

    def __init__(self, message: str, next_url: str = "") -> None:
        super().__init__(message)
        self.next_url = next_url


@dataclass(frozen=True)
class SignedIn:
    next_url: str
    is_grant: bool  # of scopes that a call had demanded


def auth_for(service: ServiceSnapshot, user_id: int | None, redactor: Redactor) -> UserAuth | None:
    """`redactor` learns each token that is used."""
    if not service.oauth or user_id is None:
        return None
    return _auth(_app(service, user_id, redactor=redactor), service, user_id)


async def start_sign_in(
    service: ServiceSnapshot,
    user_id: int,
    *,
    session_key: str,
    callback: str,
    next_url: str,
    granting: Collection[str] = (),
) -> str:
    """The address of the page where the user gives consent. `callback` has {issuer_hash} in its path.

    `granting` names scopes to add. Only those count that the service has demanded of this user.
    """
    further_scopes = await query(_further_scopes, service, user_id, granting)
    with _explained(service):
        discovery, report = await discover(service)
        await transact(report.store, service)
        if report.needed_departures:
            refusal = _("Its authorization server does not follow the spec.")
            raise SignInError(f"{refusal} {name_departures(report.needed_departures)}")
        if "client_id" in service.config:
            unpinned = MCPService.objects.filter(pk=service.id, oauth_issuer="")
            await transact(unpinned.update, oauth_issuer=report.issuer)
        app = _app(service, user_id, steps=StartingSteps(service, discovery, report))
        request = await _auth(app, service, user_id).start_authorization(
            session_id=session_key,
            redirect_uri=callback,
            data={"next": next_url, "is_grant": bool(granting)},
            additional_scopes=further_scopes,
        )
    return request.url


async def finish_sign_in(service: ServiceSnapshot, user_id: int, *, session_key: str, requested_url: str) -> SignedIn:
    """Store the tokens. Only the user and browser that started a sign-in can finish it."""
    steps = StepsIgnoringIss() if Departure.UNRELIABLE_ISS in departures_of(service) else None
    app = _app(service, user_id, steps=steps)
    with _explained(service):
        result = await app.finish_authorization(requested_url, user_id=str(user_id), session_id=session_key)
        if not result.repeated and (tokens := await _auth(app, service, user_id).get_tokens()):
            await transact(_note_connected, service, user_id, tokens.requested_scopes)
    return SignedIn(result.data["next"], result.data.get("is_grant", False))


async def sign_out(service: ServiceSnapshot, user_id: int) -> None:
    """Forget the tokens, and ask their issuer to revoke them."""
    with _explained(service):
        await _auth(_app(service, user_id), service, user_id).delete_tokens()


async def note_refusal(
    service: ServiceSnapshot, user_id: int | None, signed_in_at: datetime | None, error: AuthorizationRequiredError
) -> None:
    """The user must connect again, unless they have done so in the meantime."""
    scopes = well_formed(error.challenge.scopes) if error.challenge and error.challenge.insufficient_scope else []
    refused = tokens_of(service, user_id).filter(connected_at=signed_in_at)
    with suppress(DatabaseError):  # the next refusal is noted instead
        await transact(announced_update, refused, connected_at=None, wanted_scopes=scopes)


def _further_scopes(service: ServiceSnapshot, user_id: int, granting: Collection[str]) -> list[str]:
    record = tokens_of(service, user_id).defer("value").first()
    if record is None:
        return []
    if record.connected_at is None:  # without these, the service would not even list its tools
        return record.wanted_scopes
    return [scope for scope in record.wanted_scopes if scope in granting]


def _note_connected(service: ServiceSnapshot, user_id: int, requested: Collection[str]) -> None:
    """A call that waits for a scope goes on once that is no longer among the wanted ones."""
    if record := tokens_of(service, user_id).select_for_update().defer("value").first():
        record.connected_at = timezone.now()
        still_wanted = [scope for scope in record.wanted_scopes if scope not in requested]
        record.wanted_scopes = within_choice(still_wanted, service.config.get("scopes"))
        record.save(update_fields=["connected_at", "wanted_scopes"])


def _auth(app: OAuthApp, service: ServiceSnapshot, user_id: int) -> UserAuth:
    return app.auth(service.config["url"], user_id=str(user_id))


def _app(
    service: ServiceSnapshot, user_id: int, *, redactor: Redactor | None = None, steps: OAuthSteps | None = None
) -> OAuthApp:
    async def settings(context: AuthContext) -> ServerSettings:
        return server_settings(context.server_url, await registered_client(service), departures_of(service))

    return OAuthApp(
        CLIENT_NAME,
        store=Store(service, user_id, redactor or Redactor()),
        client_metadata_url=document_url(),
        server_settings=settings,
        steps=steps or TokenSteps(),
        http_client_factory=http_client,
    )


@contextmanager
def _explained(service: ServiceSnapshot) -> Iterator[None]:
    try:
        yield
    except OAuthError as error:
        raise SignInError(explain(error, service), (getattr(error, "data", None) or {}).get("next", "")) from None
