"""Searching a knowledge base over HTTP."""

from django.utils.translation import gettext as _
from ninja import Router
from pydantic import BaseModel, Field

from agents.knowledge.links import passage_url
from agents.knowledge.search import MAX_HITS, MAX_QUERY_CHARS, search
from chatproject.accounts.models import User
from chatproject.core.database import query
from chatproject.core.refusals import NotFound
from conversations.access import readable_bases
from conversations.api.auth import APIRequest
from conversations.api.schemas import REFUSALS

router = Router(tags=["Knowledge"])


class Question(BaseModel):
    query: str = Field(min_length=1, max_length=MAX_QUERY_CHARS)
    limit: int | None = Field(None, ge=1, description=f"8 if it is left out. At most {MAX_HITS} are returned")


class PassageOut(BaseModel):
    text: str
    title: str = Field(description="The file's path in the base")
    page: int | None
    url: str = Field(description="A path on this server that shows the passage. It takes a login or a token")


class Passages(BaseModel):
    items: list[PassageOut]


@router.post("/{slug:name}/search", response={200: Passages, **REFUSALS})
async def search_knowledge(request: APIRequest, name: str, body: Question) -> Passages:
    """The best passages first. The base must be that of an agent that you may use."""
    base_id = await query(_readable_base, request.auth, name)
    hits = await search(body.query, bases=[base_id], limit=body.limit or 8)
    items = [
        PassageOut(
            text=hit.text,
            title=hit.title,
            page=hit.page,
            url=passage_url(base_id, hit.document_id, hit.start, hit.end),
        )
        for hit in hits
    ]
    return Passages(items=items)


def _readable_base(user: User, name: str) -> int:
    if not (base := readable_bases(user).filter(name=name).first()):
        raise NotFound(_("There is no such knowledge base."))
    return base.pk
