"""A year of made-up use, written in SQL, since the ORM would take many minutes.

Each table is one INSERT … SELECT over the numbers `i`, and rows find each other by arithmetic on them.
"""

import json
import random
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.apps import apps
from django.core.management.color import no_style
from django.db import connection, transaction

YEAR_SECONDS = 365 * 24 * 3600
EARLIER = datetime.now(UTC) - timedelta(hours=1)  # or the stored turns would count against the limit per minute
WORDS = ["the", "report", "meeting", "quarter", "should", "because", "number", "für", "会议", "报告", "明天", "отчёт"]
_chance = random.Random(1)
# A short question, then a longer reply: about 500 characters a message.
TEXTS = [" ".join(_chance.choices(WORDS, k=160 if index % 2 else 20)) for index in range(1000)]
TOOLS_PER_SERVICE = 20


@dataclass(frozen=True)
class Size:
    name: str
    first_id: int  # in every table, so that one population can be stored beside another
    turns: int  # and as many rounds, tool runs, messages and audit records
    users: int
    agents: int
    services: int
    long_chat: int  # messages

    @property
    def busy_name(self):
        """The user who has one chat in 50, and approves every request."""
        return f"user{self.first_id}"


SMALL = Size("small", first_id=1000, turns=1000, users=50, agents=3, services=2, long_chat=20)
LARGE = Size("large", first_id=10**7, turns=1_000_000, users=50_000, agents=300, services=200, long_chat=2000)


def config(size, provider_url):
    """For load_config."""
    alike = {"input_price": 1, "output_price": 4, "vision": True}
    tools = {f"tool{number}": "allow" for number in range(TOOLS_PER_SERVICE)}
    return {
        "llms": [
            {"name": f"llm{number}", "base_url": provider_url, "model": "paced", "context_tokens": 32_000} | alike
            for number in range(5)
        ],
        "mcp_services": [
            {
                "name": f"service{number}",
                "config": {"url": f"http://127.0.0.1:9/{number}"},  # nothing connects to it
                "tools": tools,
                "rules": [{"tool": "tool0", "when": "amount > 500", "approvers": "managers"}],
            }
            for number in range(size.services)
        ],
        "knowledge": [{"name": "handbook"}],
        "agents": [{"slug": "agent0", "llm": "llm0"}]
        + [
            {
                "slug": f"agent{number}",
                "llm": f"llm{number % 5}",
                "system_prompt": TEXTS[1],
                "mcp_services": sorted({f"service{(number + step) % size.services}" for step in range(3)}),
                "knowledge": ["handbook"],
                "groups": [f"team{number % 50}"] if number % 2 else [],
            }
            for number in range(1, size.agents)
        ],
    }


def populate(size):
    """After `config(size)` has been loaded."""
    on_sqlite = connection.vendor == "sqlite"
    if on_sqlite:
        _execute("PRAGMA cache_size = -1000000", "PRAGMA foreign_keys = OFF", "PRAGMA synchronous = OFF")
    with transaction.atomic():
        if not on_sqlite:
            _execute("SET LOCAL session_replication_role = replica")  # no foreign key is checked
        Population(size).store()
        _execute(*connection.ops.sequence_reset_sql(no_style(), apps.get_models(include_auto_created=True)))
    _execute("PRAGMA wal_checkpoint(TRUNCATE)" if on_sqlite else "VACUUM ANALYZE")  # as autovacuum would have by now
    connection.close()


def _execute(*statements):
    for statement in statements:
        connection.cursor().execute(statement)


@contextmanager
def _indexed_afterwards(table):
    """SQLite builds an index quicker than it adds a million rows to one."""
    indexes = []
    if connection.vendor == "sqlite":
        found = "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL AND tbl_name = %s"
        indexes = connection.cursor().execute(found, [table]).fetchall()
    _execute(*(f'DROP INDEX "{name}"' for name, _sql in indexes))
    yield
    _execute(*(sql for _name, sql in indexes))


def _one_of(number, *names):
    cases = " ".join(f"WHEN {index} THEN '{name}'" for index, name in enumerate(names[:-1]))
    return f"CASE {number} {cases} ELSE '{names[-1]}' END"


def _json(text):
    return text if connection.vendor == "sqlite" else f"CAST({text} AS jsonb)"


def _time(seconds_from_earlier):
    stamp = f"{int(EARLIER.timestamp())} + {seconds_from_earlier}"
    return f"datetime({stamp}, 'unixepoch')" if connection.vendor == "sqlite" else f"to_timestamp({stamp})"


def _in_the_year(count):
    return _time(f"i * {YEAR_SECONDS} / {count} - {YEAR_SECONDS}")


class Population:
    """Every other turn is in a chat of five turns. The others came through /v1."""

    def __init__(self, size):
        from agents.models import Agent

        self.size, self.first = size, size.first_id
        self.first_agent = Agent.objects.get(slug="agent0").pk

    def store(self):
        for step in (self.people, self.chats, self.usage, self.audit, self.requests, self.triggers):
            step()

    def insert(self, model, count, /, **expressions):
        """A field without an SQL expression gets its default."""
        model = apps.get_model(model) if isinstance(model, str) else model
        expressions = {"id": f"{self.first} + i"} | expressions
        fields, values, defaults = model._meta.concrete_fields, [], []
        for field in fields:
            if field.name in expressions:
                values.append(str(expressions.pop(field.name)).replace("%", "%%"))
            else:
                values.append("%s")
                defaults.append(field.get_db_prep_save(field.get_default(), connection))
        assert not expressions
        numbers = (
            f"WITH RECURSIVE n(i) AS (SELECT CAST(0 AS bigint) UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {count})"
        )
        columns = ", ".join(connection.ops.quote_name(field.column) for field in fields)
        statement = f"{numbers} INSERT INTO {model._meta.db_table} ({columns}) SELECT {', '.join(values)} FROM n"
        with _indexed_afterwards(model._meta.db_table):
            connection.cursor().execute(statement, defaults)

    def user(self, number):
        return f"({self.first} + CASE ({number}) % 50 WHEN 0 THEN 0 ELSE ({number}) * 7919 % {self.size.users} END)"

    def agent(self, number):
        """The first agent has a third of the use."""
        return f"({self.first_agent} + CASE ({number}) % 3 WHEN 0 THEN 0 ELSE ({number}) / 3 % {self.size.agents} END)"

    def people(self):
        from django.contrib.auth.models import Group

        from chatproject.accounts.models import User
        from conversations.models import Budget

        users, own_id = self.size.users, f"({self.first} + i)"
        self.insert(
            User, users, username=f"'user' || {own_id}", email=f"'user' || {own_id} || '@example.com'", password="'!'"
        )
        teams = list(Group.objects.filter(name__startswith="team").values_list("pk", flat=True))
        team = " ".join(f"WHEN {index} THEN {pk}" for index, pk in enumerate(teams))
        self.insert(User.groups.through, users, user=own_id, group=f"CASE i % {len(teams)} {team} END")
        Group.objects.get(name="managers").user_set.add(self.first)
        tokens = users // 2
        self.insert("accounts.APIToken", tokens, user=own_id, digest=f"'' || {own_id}", created_at=_in_the_year(tokens))
        budgets = [
            Budget(name="everyone", max_tokens=10**12),
            Budget(name="each person", is_per_person=True, max_tokens=10**8),
            Budget(name="each person today", is_per_person=True, period="day", max_cost=1000),
            *(Budget(name=f"team {pk}", group_id=pk, max_cost=10**6) for pk in teams),
        ]
        Budget.objects.bulk_create(budgets, ignore_conflicts=True)

    def chats(self):
        turns, first = self.size.turns, self.first
        when = _in_the_year(turns // 10)
        self.insert(
            "conversations.Session",
            turns // 10,
            user=self.user("i"),
            agent=self.agent("i"),
            title="'Chat ' || i",
            created_at=when,
            updated_at=when,
        )
        text = f"substr('{TEXTS[1]}', CAST(1 + i % 200 AS int), CAST(80 + i % 2 * 320 AS int))"
        self.insert(
            "conversations.Message",
            turns,
            session=f"{first} + i / 10",
            parent=f"CASE WHEN i % 10 > 0 THEN {first} + i - 1 END",
            role=_one_of("i % 2", "user", "assistant"),
            content=text,
            parts=_json(f"""CASE i % 2 WHEN 0 THEN '[]' ELSE '[{{"kind": "text", "text": "' || {text} || '"}}]' END"""),
            created_at=_in_the_year(turns),
        )
        when = _in_the_year(turns)
        self.insert(
            "conversations.Turn",
            turns,
            user=self.user("i / 10"),
            agent=self.agent("i / 10"),
            session=f"CASE i % 2 WHEN 1 THEN {first} + i / 10 END",
            message=f"CASE i % 2 WHEN 1 THEN {first} + i END",
            source=_one_of("i % 2", "openai", "page"),
            llm="'llm' || (i % 5)",
            status=_one_of("i % 97", "failed", "stopped", "complete"),
            heartbeat_at=when,
            created_at=when,
            started_at=when,
        )
        rated = turns // 50
        self.insert(
            "conversations.Feedback",
            rated,
            message=f"{first} + i * 50 + 1",
            rating=_one_of("i % 4", "down", "up"),
            comment=_one_of("i % 5", "It missed the point.", ""),
            given_at=_in_the_year(rated),
        )

    def usage(self):
        from conversations.models import DailyUsage

        turns, first, when = self.size.turns, self.first, _in_the_year(self.size.turns)
        self.insert(
            "conversations.Round",
            turns,
            turn=f"{first} + i",
            number=1,
            day=f"date({when})",
            started_at=when,
            user_id=self.user("i / 10"),
            agent_id=self.agent("i / 10"),
            llm="'llm' || (i % 5)",
            model="'paced'",
            outcome="'complete'",
            prompt_tokens="500 + i % 3000",
            completion_tokens="i % 700",
            is_estimated="false",
            cost_billionths="1000 * (500 + i % 3000) + 4000 * (i % 700)",
            first_token_ms="200 + i % 900",
            duration_ms="1200 + i % 9000",
        )
        sums = dict.fromkeys(DailyUsage.COUNTS, "0") | dict.fromkeys(["turns", "rounds", "timed_rounds"], "count(*)")
        sums |= {name: f"sum({name})" for name in ("prompt_tokens", "cost_billionths", "first_token_ms")}
        sums["tokens"] = "sum(prompt_tokens + completion_tokens)"
        key = ", ".join(DailyUsage.KEY)
        _execute(
            f"INSERT INTO conversations_dailyusage ({key}, {', '.join(sums)}) SELECT {key}, {', '.join(sums.values())} "
            f"FROM conversations_round WHERE user_id >= {first} GROUP BY {key}"
        )
        self.insert(
            "conversations.ToolRun",
            turns,
            turn=f"{first} + i",
            call_id="'call'",
            service=f"'service' || (i % {self.size.services})",
            name=f"'tool' || (i % {TOOLS_PER_SERVICE})",
            outcome="'ok'",
            started_at=when,
        )

    def audit(self):
        turns = self.size.turns
        self.insert(
            "conversations.AuditRecord",
            turns,
            at=_in_the_year(turns),
            kind=_one_of("i % 19", "reading", "call"),
            user=f"'user' || {self.user('i / 10')}",
            agent=f"'agent' || ({self.agent('i / 10')} - {self.first_agent})",
            service=f"'service' || (i % {self.size.services})",
            tool=f"'tool' || (i % {TOOLS_PER_SERVICE})",
            arguments=_json(f"'{json.dumps({'order': 7, 'note': 'A sentence about the order. ' * 3})}'"),
            decided_by=_one_of("i % 47", self.size.busy_name, ""),
            decided_as=_one_of("i % 47", "approver", ""),
            outcome=_one_of("i % 53", "error", "denied", "ok"),
            session_id=f"{self.first} + i / 10",
            turn_id=f"{self.first} + i",
            call_id="'call'",
        )

    def requests(self):
        """One in ten waits."""
        from django.contrib.auth.models import Group

        count, next_week = self.size.turns // 20, _time(7 * 24 * 3600)
        self.insert(
            "conversations.ApprovalRequest",
            count,
            session=f"{self.first} + i * 2",
            turn=f"{self.first} + i * 20 + 9",
            call_id="'call'",
            requester=self.user("i * 2"),
            group=Group.objects.get(name="managers").pk,
            service="'service0'",
            tool="'tool0'",
            arguments=_json("""'{"amount": 900}'"""),
            created_at=_in_the_year(count),
            expires_at=next_week,
            state=_one_of("i % 10", "approved", "waiting", "approved"),
            decided_at=f"CASE WHEN i % 10 <> 1 THEN {_in_the_year(count)} END",
            due_at=f"CASE WHEN i % 10 = 1 THEN {next_week} END",
        )

    def triggers(self):
        count, runs = max(self.size.users // 25, 2), self.size.turns // 5
        self.insert(
            "conversations.Trigger",
            count,
            name=f"CASE i % 10 WHEN 1 THEN 'trigger' || ({self.first} + i) ELSE '' END",
            user=f"{self.first} + i",
            agent=self.first_agent,
            prompt="'Write the report.'",
            schedule="'0 8 * * 1-5'",
            next_at=_time(2 * 24 * 3600),
        )
        trigger, when = f"{self.first} + CASE i % 4 WHEN 0 THEN 0 ELSE i / 4 % {count} END", _in_the_year(runs)
        self.insert(
            "conversations.TriggerRun",
            runs,
            trigger=trigger,
            user=trigger,
            cause="'schedule'",
            due_at=when,
            started_at=when,
            ended_at=when,
            outcome=_one_of("i % 97", "failed", "complete"),
            turn=f"{self.first} + i * 5",
            session_id=f"{self.first} + i / 2",
        )


@transaction.atomic
def store_chats(user, agent, count, length):
    from conversations.models import Message, Session, Turn

    sessions = Session.objects.bulk_create(Session(user=user, agent=agent, title="A chat") for _ in range(count))
    first_id = (Message.objects.order_by("pk").values_list("pk", flat=True).last() or 0) + 10**6  # clear of live ones
    messages = []
    for number in range(count * length):
        text, is_reply = TEXTS[number % len(TEXTS)], number % 2
        messages.append(
            Message(
                pk=first_id + number,
                session=sessions[number // length],
                parent_id=first_id + number - 1 if number % length else None,
                role="assistant" if is_reply else "user",
                content=text,
                parts=[{"kind": "text", "text": text}] if is_reply else [],
            )
        )
    Message.objects.bulk_create(messages)
    Turn.objects.bulk_create(
        Turn(user=user, agent=agent, session_id=each.session_id, message=each, status="complete", started_at=EARLIER)
        for each in messages[1::2]
    )
    if connection.vendor == "postgresql":
        connection.cursor().execute("SELECT setval('conversations_message_id_seq', %s)", [messages[-1].pk])
    return sessions[-1]
