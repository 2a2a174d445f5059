"""What a new installation starts with: an administrator, a model and three agents."""

import secrets

from django.db import transaction

from agents.llm.local import files, process
from agents.llm.presets import LOCAL
from agents.models import Agent, AgentVersion, KnowledgeBase, LLMConfig, MCPService
from agents.models.knowledge import MANUAL, MANUAL_BASE
from agents.versions import changes
from chatproject.accounts.models import User
from chatproject.models import FirstRun
from conversations.evals.starters import add_examples

ADMIN_USERNAME = "admin"
DEMO_SERVICE = "demo-tools"
# At the end of a prompt, so that a provider's cache can serve what comes before it to everybody.
WHO_AND_WHEN = "The user's name is {{user.name}}. Today is {{date}}."


def is_done() -> bool:
    return FirstRun.objects.exists()


def needs_model() -> bool:
    return not LLMConfig.objects.exists()


def local_llm() -> LLMConfig:
    return LLMConfig(
        name="local",
        provider=LOCAL,
        model=files.model_name(),
        context_tokens=process.DEFAULT_CONTEXT_TOKENS,
        timeout_seconds=300,  # a CPU reads a long prompt slowly, and says nothing meanwhile
        parameters={"temperature": 0},  # a small model calls tools most reliably this way
    )


@transaction.atomic
def set_up(new_llm: LLMConfig | None) -> str | None:
    """Add what is missing, all or nothing and only once. Returns the password of a new administrator."""
    if not FirstRun.objects.get_or_create(pk=1)[1]:
        return None
    if new_llm:
        new_llm.is_default = new_llm.chat_api = True
        new_llm.save()
    # The starter agents are open to everyone, which must not widen access that staff have already arranged.
    if not Agent.objects.exists():
        _create_agents(LLMConfig.objects.order_by("-is_active", "-is_default", "pk")[0])
        for agent in Agent.objects.all():
            changes.record(agent, changes.Author(AgentVersion.Origin.FIRST_RUN))
            add_examples(agent)
    return _create_admin()


def _create_admin() -> str | None:
    if has_admin() or User.objects.filter(username__iexact=ADMIN_USERNAME).exists():
        return None
    password = secrets.token_hex(12)  # hex, so that a double click selects all of it
    User.objects.create_superuser(ADMIN_USERNAME, password=password)
    return password


def has_admin() -> bool:
    return User.objects.filter(is_superuser=True, is_active=True).exists()


def _create_agents(llm: LLMConfig) -> None:
    Agent.objects.create(
        slug="assistant",
        name="Assistant",
        description="Answers questions and helps with writing. It has no tools.",
        system_prompt=f"You are a helpful assistant. Answer clearly and briefly. {WHO_AND_WHEN}",
        suggested_prompts=[
            "Explain what an API is in two sentences.",
            "Write a short thank-you note to a colleague.",
            "Give me three tips for a good meeting.",
        ],
        llm=llm,
        everyone=True,
    )
    # A service or a base that someone else made under these names is not ours to open to everyone.
    if not MCPService.objects.filter(name=DEMO_SERVICE).exists():
        _create_tools_demo(llm)
    if not KnowledgeBase.objects.filter(name=MANUAL_BASE).exists():
        _create_manual(llm)


def _create_tools_demo(llm: LLMConfig) -> None:
    service = MCPService.objects.create(
        name=DEMO_SERVICE,
        protocol="stdio",
        config={"command": "agentchat-demo-tools"},
        sharing=MCPService.Sharing.SHARED,
    )
    agent = Agent.objects.create(
        slug="tools-demo",
        name="Tools demo",
        description="Uses a calculator and a clock, so you can watch an agent call tools.",
        system_prompt=(
            "You are a helpful assistant. Use the calculate tool for arithmetic and the current_time tool for the "
            "time or date. Then answer in one short sentence with the tool's result. " + WHO_AND_WHEN
        ),
        suggested_prompts=["What is 17 * 23?", "What is 15% of 240?", "What time is it in Tokyo?"],
        llm=llm,
        max_rounds=5,
        everyone=True,
    )
    agent.mcp_services.add(service)


def _create_manual(llm: LLMConfig) -> None:
    """Each server fills the base as it starts."""
    base = KnowledgeBase.objects.create(name=MANUAL_BASE, description="The manual of Agent Chat", folder=MANUAL)
    agent = Agent.objects.create(
        slug="manual",
        name="Manual",
        description="Answers questions about Agent Chat from its manual, with sources that you can open.",
        # Told less plainly, the starter model begins with read_document, or writes until its context is full.
        system_prompt=(
            "You answer questions about Agent Chat. Always call search_documents first, with the user's question as "
            "the query. Then answer in one or two sentences from the passages."
        ),
        suggested_prompts=[
            "How do I make a backup?",
            "What is the largest file that I can upload?",
            "Which licence does Agent Chat have?",
        ],
        llm=llm,
        max_rounds=5,
        everyone=True,
    )
    agent.knowledge.add(base)
