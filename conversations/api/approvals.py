"""Other people's calls that a rule has put to the caller."""

from datetime import datetime
from typing import Any

from ninja import Router, Status
from pydantic import BaseModel, StrictBool

from chatproject.core.database import query
from chatproject.core.repeats import RepeatKey
from conversations.api.auth import APIRequest
from conversations.api.schemas import REFUSALS
from conversations.api.sessions import Limit, Number
from conversations.models import ApprovalRequest
from conversations.turns.approvers import decide_request

router = Router(tags=["Approvals"])


class RequestOut(BaseModel):
    id: int
    service: str
    name: str
    arguments: dict[str, Any]
    made_up_addresses: list[str]
    requested_by: str
    agent: str
    created_at: datetime
    expires_at: datetime

    @classmethod
    def of(cls, request: ApprovalRequest) -> "RequestOut":
        return cls(
            id=request.pk,
            service=request.service,
            name=request.tool,
            arguments=request.arguments,
            made_up_addresses=request.made_up_addresses,
            requested_by=request.requester.username,
            agent=request.agent_slug,
            created_at=request.created_at,
            expires_at=request.expires_at,
        )


class RequestList(BaseModel):
    items: list[RequestOut]
    has_more: bool


class RequestDecision(BaseModel):
    approve: StrictBool
    comment: str | None = None


@router.get("", response=RequestList)
async def list_requests(request: APIRequest, limit: Limit = 100, offset: Number = 0) -> RequestList:
    """The calls that the caller may decide, oldest first."""
    decidable = ApprovalRequest.objects.decidable_by(request.auth).select_related("requester")
    page = await query(lambda: list(decidable[offset : offset + limit + 1]))
    return RequestList(items=[RequestOut.of(each) for each in page[:limit]], has_more=len(page) > limit)


@router.post("/{int:request_id}", response={204: None, **REFUSALS})
async def decide(request: APIRequest, request_id: int, body: RequestDecision) -> Status:
    """Approve or deny a call. Its turn goes on by itself."""
    await decide_request(request.auth, request_id, body.approve, body.comment or "", RepeatKey.of(request))
    return Status(204, None)
