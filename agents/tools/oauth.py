"""OAuth for remote services, per user. The SDK discovers, registers, exchanges and refreshes."""

from mcp.client.oauth import AuthorizationRequiredError, OAuthApp, UserAuth

from agents.database import transact
from agents.snapshots import ServiceSnapshot
from agents.tools.oauth_store import TOKENS, Store, records


def auth_for(service: ServiceSnapshot, user_id: int | None) -> UserAuth | None:
    if not service.oauth or user_id is None:
        return None
    return OAuthApp("Agent Chat", store=Store(service, user_id)).auth(service.config["url"], user_id=str(user_id))


async def note_refusal(service: ServiceSnapshot, user_id: int, error: AuthorizationRequiredError | None = None) -> None:
    await transact(records(service, user_id).filter(key=TOKENS).update, connected_at=None)
