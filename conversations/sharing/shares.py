"""Making, finding and revoking shares."""

from collections.abc import Callable, Collection

from django.db import transaction
from django.utils.translation import gettext as _

from agents.knowledge.links import holder_in
from agents.runtime.parts import Part, load_parts
from agents.runtime.sources import Source
from chatproject.accounts.models import User
from chatproject.core.refusals import Conflict, NotFound
from chatproject.core.repeats import NO_KEY, RepeatKey
from conversations.access import own_chat, readable_bases
from conversations.chats.sessions import checked_title
from conversations.models import Share, SharedExchange
from conversations.models.share import ShareQuerySet
from conversations.sharing.redaction import Choices, with_passages
from conversations.sharing.snapshots import Snapshot, take_snapshot
from conversations.turns.locks import lock_user

MAX_SHARES = 20  # of one chat. Each holds all its text again


class ChangedSincePreview(Conflict):
    pass


def share_chat(
    user: User,
    session_id: int,
    choices: Choices,
    title: str = "",
    *,
    last_id: int = 0,
    seen: str = "",
    key: RepeatKey = NO_KEY,
) -> Share:
    """`last_id` and `seen`, the digest, are those of a preview. Sharing the same again gives the same address."""
    snapshot = take_snapshot(own_chat(user, session_id, "agent"), choices, last_id)
    if seen and seen != snapshot.digest:
        raise ChangedSincePreview(_("The chat has changed since that preview, so nothing was shared. Look again."))
    title = checked_title(title) or snapshot.title
    return open_share(key.once(user, lambda: _store(user, session_id, snapshot, title).key))


def _store(user: User, session_id: int, snapshot: Snapshot, title: str) -> Share:
    lock_user(user)
    shares = own_chat(user, session_id).shares
    if same := shares.filter(digest=snapshot.digest, title=title).first():
        return same
    if shares.count() >= MAX_SHARES:
        raise Conflict(_("This chat has %(limit)s links, which is the most. Revoke one first.") % {"limit": MAX_SHARES})
    share = shares.create(
        title=title,
        agent_name=snapshot.agent_name,
        with_tools=snapshot.choices.with_tools,
        with_files=snapshot.choices.with_files,
        file_ids=snapshot.file_ids,
        digest=snapshot.digest,
    )
    for exchange in snapshot.exchanges:
        exchange.share = share
    SharedExchange.objects.bulk_create(snapshot.exchanges, batch_size=100)
    return share


def shares_of(user: User) -> ShareQuerySet:
    return Share.objects.standing().filter(session__user=user)


@transaction.atomic
def revoke(user: User, session_id: int, share_id: int | None = None) -> None:
    """One of a chat's shares, or all. Revoking twice is no error."""
    lock_user(user)
    shares = own_chat(user, session_id).shares.all()
    (shares if share_id is None else shares.filter(pk=share_id)).delete()


def open_share(key: str) -> Share:
    """The one way in which a reader's route finds a share. The caller has checked that they are logged in."""
    if not (share := Share.objects.standing().select_related("session__user").filter(key=key).first()):
        raise NotFound(_("There is no such shared chat. It may have been revoked or deleted."))
    return share


class ReadersView:
    """A share's replies as one person may see them, which depends on the knowledge bases that are open to them now."""

    def __init__(self, reader: User, file_ids: Collection[str], file_url: Callable[[str], str]) -> None:
        self._bases = {str(pk) for pk in readable_bases(reader).values_list("pk", flat=True)}
        self._file_ids, self._file_url = set(file_ids), file_url

    def parts_of(self, exchange: SharedExchange) -> list[Part]:
        return with_passages(load_parts(exchange.parts), self._address_of)

    def _address_of(self, passage: Source) -> str | None:
        holder = holder_in(passage.url)
        if holder in self._file_ids:  # its passages open only for its owner
            return self._file_url(holder)
        return passage.url if holder in self._bases else None
