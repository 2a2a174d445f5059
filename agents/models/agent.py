from django.contrib.auth.models import Group
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from agents.models.tool import INSTRUCTIONS
from agents.models.version import AgentVersion
from chatproject.accounts.models import User
from chatproject.core import prepared


class AgentQuerySet(models.QuerySet["Agent"]):
    def usable_by(self, user: User) -> "AgentQuerySet":
        return self.open_to(user.pk, _needs_no_grant(user)) if user.is_active else self.none()

    def open_to(self, user_id: int, needs_no_grant: bool) -> "AgentQuerySet":
        """The one access rule. It covers the agent's model and tools too."""
        return self.filter(is_active=True, llm__is_active=True)._granted_to(user_id, needs_no_grant)

    def testable_by(self, user: User) -> "AgentQuerySet":
        """Switched off or not, so that a draft can be tried before anybody gets it. The groups still apply."""
        if not (user.is_active and may_change_agents(user)):
            return self.none()
        return self._granted_to(user.pk, _needs_no_grant(user))

    def _granted_to(self, user_id: int, needs_no_grant: bool) -> "AgentQuerySet":
        if needs_no_grant:
            return self
        granted = Agent.groups.through.objects.filter(group__user=user_id).values("agent")
        return self.filter(models.Q(everyone=True) | models.Q(pk__in=granted))


class Agent(models.Model):
    """A system prompt, a model and tools, open to some users."""

    name = models.CharField(_("name"), max_length=100)
    slug = models.SlugField(_("slug"), max_length=60, unique=True, help_text=_("Its name in the API and in scripts."))
    description = models.CharField(_("description"), max_length=300, blank=True)
    system_prompt = models.TextField(_("system prompt"), blank=True)
    suggested_prompts = models.JSONField(_("suggested prompts"), default=list, blank=True)
    llm = models.ForeignKey("LLMConfig", models.PROTECT, related_name="agents", verbose_name=_("LLM config"))
    mcp_services = models.ManyToManyField(
        "MCPService", blank=True, related_name="agents", verbose_name=_("MCP services")
    )
    tools = models.ManyToManyField(
        "Tool",
        blank=True,
        related_name="agents",
        limit_choices_to=~models.Q(name=INSTRUCTIONS),  # they go with any of the service's tools
        verbose_name=_("only these tools"),
        help_text=_("A service with no tool chosen here gives all of its tools."),
    )
    knowledge = models.ManyToManyField(
        "KnowledgeBase",
        blank=True,
        related_name="agents",
        verbose_name=_("knowledge bases"),
        help_text=_("Whoever may use this agent can read every file in them."),
    )
    max_rounds = models.PositiveSmallIntegerField(
        _("most rounds"),
        default=10,
        validators=[MinValueValidator(1), MaxValueValidator(200)],
        help_text=_("Rounds of tool calls in one turn."),
    )
    hide_tools = models.BooleanField(
        _("hide tools when there are many"),
        default=True,
        db_default=True,
        help_text=_("The model then searches for the tools that it needs, which costs far less than sending them all."),
    )
    standing_instructions = models.BooleanField(
        _("use standing instructions"),
        default=True,
        db_default=True,
        help_text=_("What each user has written about themselves on their account page follows the system prompt."),
    )
    # A flag of its own, so that deleting an agent's last group closes it and never opens it.
    everyone = models.BooleanField(_("open to everyone"), default=False)
    groups = models.ManyToManyField(
        Group,
        blank=True,
        related_name="agents",
        verbose_name=_("groups"),
        help_text=_("Members may use this agent, with its model and tools."),
    )
    is_active = models.BooleanField(_("active"), default=True)
    # Of the published version. It is kept here so that a turn needs no query to record it.
    version_number = models.PositiveIntegerField(_("version"), null=True, editable=False)

    objects = AgentQuerySet.as_manager()

    class Meta:
        verbose_name = _("agent")
        verbose_name_plural = _("agents")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def open_draft(self) -> AgentVersion | None:
        return self.versions.filter(is_open_draft=True).first()


def agent_if_usable(user: User, id_or_slug: int | str) -> Agent | None:
    """With its LLM config."""
    if not user.is_active:
        return None
    field = "slug" if isinstance(id_or_slug, str) else "pk"
    return _open_agent.one(id_or_slug, user.pk, field=field, needs_no_grant=_needs_no_grant(user))


@prepared.Select
def _open_agent(value: int | str, user_id: int, field: str, needs_no_grant: bool) -> AgentQuerySet:
    agent = Agent.objects.open_to(user_id, needs_no_grant).select_related("llm").filter(**{field: value}).order_by()
    bases = Agent.knowledge.through.objects.filter(agent=models.OuterRef("pk"))
    return agent.annotate(has_knowledge=models.Exists(bases))


def _needs_no_grant(user: User) -> bool:
    return user.is_superuser or user.is_command_line


def may_change_agents(user: User) -> bool:
    """Who may try drafts, and keep and run scripts."""
    return user.is_built_in or (user.is_staff and user.has_perm("agents.change_agent"))
