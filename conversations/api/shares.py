"""Shared chats over HTTP."""

from datetime import datetime

from asgiref.sync import sync_to_async
from ninja import Router, Status
from pydantic import BaseModel, ConfigDict, StrictBool

from chatproject.core.addresses import public_url
from chatproject.core.database import query, transact
from chatproject.core.repeats import RepeatKey
from conversations.access import own_chat
from conversations.api.auth import APIRequest
from conversations.api.schemas import REFUSALS, SessionOut
from conversations.models import Share
from conversations.sharing.copies import copy_share
from conversations.sharing.redaction import Choices
from conversations.sharing.shares import revoke, share_chat

router = Router(tags=["Sharing"])

PATH = "/agent-chat-sessions/{int:session_id}/share"


class NewShare(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str | None = None
    with_tools: StrictBool = False
    with_files: StrictBool = False


class ShareOut(BaseModel):
    id: int
    url: str
    title: str
    with_tools: bool
    with_files: bool
    created_at: datetime

    @classmethod
    def of(cls, request: APIRequest, share: Share) -> "ShareOut":
        fields = {name: getattr(share, name) for name in cls.model_fields if name != "url"}
        return cls(url=public_url(request, share.path), **fields)


class ShareList(BaseModel):
    items: list[ShareOut]


@router.post(PATH, response={200: ShareOut, **REFUSALS})
async def create_share(request: APIRequest, session_id: int, body: NewShare = NewShare()) -> ShareOut:  # noqa: B008
    """A snapshot of the current branch, for anybody who is logged in and has its address."""
    choices, key = Choices(body.with_tools, body.with_files), RepeatKey.of(request)
    share = await sync_to_async(share_chat)(request.auth, session_id, choices, body.title or "", key=key)
    return ShareOut.of(request, share)


@router.get(PATH, response={200: ShareList, **REFUSALS})
async def list_shares(request: APIRequest, session_id: int) -> ShareList:
    shares = await query(lambda: list(own_chat(request.auth, session_id).shares.all()))
    return ShareList(items=[ShareOut.of(request, share) for share in shares])


@router.delete(PATH, response={204: None, **REFUSALS})
async def revoke_shares(request: APIRequest, session_id: int) -> Status:
    """Revoke all of a chat's shares. Copies that readers have made stay theirs."""
    await transact(revoke, request.auth, session_id)
    return Status(204, None)


@router.delete(PATH + "/{int:share_id}", response={204: None, **REFUSALS})
async def revoke_share(request: APIRequest, session_id: int, share_id: int) -> Status:
    await transact(revoke, request.auth, session_id, share_id)
    return Status(204, None)


@router.post("/shared/{slug:key}/copy", response={201: SessionOut, **REFUSALS})
async def copy_shared_chat(request: APIRequest, key: str) -> Status:
    """Carry on in a chat of one's own. `key` is the last part of the share's address."""
    session_id = await copy_share(request.auth, key, RepeatKey.of(request))
    return Status(201, SessionOut.of(await query(own_chat, request.auth, session_id, "agent")))
