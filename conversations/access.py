"""Who may read a chat, write in it and approve its calls.

Its owner may do all three, and writes for as long as its agent is open to them. Staff with a permission may read it
in the admin. Nobody else learns that it exists. Knowledge is read through an agent, so it has that agent's audience.
"""

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from agents.models import Agent, AgentVersion, KnowledgeBase
from agents.models.agent import agent_if_usable, may_change_agents
from agents.runtime.snapshots import AgentSnapshot
from agents.versions.rows import VersionError
from agents.versions.snapshots import agent_snapshot, version_snapshot
from chatproject.accounts.models import User
from chatproject.core import prepared
from chatproject.core.refusals import Conflict, NotFound
from conversations.models import READ_CONVERSATIONS, Attachment, Budget, Session, Trigger, Turn


def own_chat(user: User, session_id: int, related: str = "", *, ask_for_budgets: bool = False) -> Session:
    """The one way in which a route finds a conversation. `related` is a path for `select_related`."""
    if not (session := _owned.one(user.pk, session_id, related=related, ask_for_budgets=ask_for_budgets)):
        raise NotFound(_("There is no such chat."))
    session.user = user
    return session


@prepared.Select
def _owned(user_id: int, session_id: int, related: str, ask_for_budgets: bool) -> QuerySet[Session]:
    owned = Session.objects.filter(user=user_id, pk=session_id)
    has_files = Exists(Attachment.objects.filter(session=OuterRef("pk")))
    owned = owned.annotate(has_files=has_files)  # type: ignore[no-redef]
    if ask_for_budgets:
        has_budget = Exists(Budget.objects.covering(user_id, OuterRef("agent")))
        owned = owned.annotate(has_budget=has_budget)  # type: ignore[no-redef]
    return owned.select_related(related) if related else owned


def may_read(request: HttpRequest, record: Session | Turn | Trigger) -> bool:
    """For the admin, which logs each reading of another person's words."""
    return record.user_id == request.user.pk or request.user.has_perm(READ_CONVERSATIONS)


def agent_of(user: User, session: Session, version: AgentVersion | None = None) -> Agent | None:
    """The chat's agent with its LLM config, if it is open to this user. One that is switched off is open to tests."""
    agent = agent_if_usable(user, session.agent_id)
    if agent or not (session.uses_draft or version):
        return agent
    tested = Agent.objects.testable_by(user).select_related("llm").filter(pk=session.agent_id).first()
    return tested if tested and (version or tested.open_draft()) else None


def snapshot_for(user: User, session: Session, agent: Agent, version: AgentVersion | None) -> AgentSnapshot:
    """The given version, else the open draft in a chat with drafts, else the published one."""
    if session.uses_draft and not version:
        _require_staff(user)
        version = agent.open_draft()
    return snapshot_of_version(user, version) if version else agent_snapshot(agent)


def snapshot_of_version(user: User, version: AgentVersion) -> AgentSnapshot:
    if version.is_draft:
        _require_staff(user)
    try:
        return version_snapshot(version)
    except VersionError as error:
        raise Conflict(_("%(version)s cannot be used. %(cause)s") % {"version": version, "cause": error}) from None


def readable_bases(user: User) -> QuerySet[KnowledgeBase]:
    """The bases of the agents that this user may use, and of the agents and drafts that they may try."""
    testable = Agent.objects.testable_by(user)
    drafts = AgentVersion.objects.filter(is_open_draft=True, agent__in=testable)
    drafted = [base.id for draft in drafts for base in draft.behaviour.knowledge]
    links = Agent.knowledge.through.objects.filter(Q(agent__in=Agent.objects.usable_by(user)) | Q(agent__in=testable))
    return KnowledgeBase.objects.filter(Q(pk__in=links.values("knowledgebase")) | Q(pk__in=drafted))


def _require_staff(user: User) -> None:
    if not may_change_agents(user):
        raise NotFound(_("Only staff who may change this agent can use its draft."))
