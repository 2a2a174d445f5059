"""Times a search of one user's chats, as other people's messages pile up around them.

python benchmarks/search.py                          # SQLite
scripts/with-backends python benchmarks/search.py    # PostgreSQL
"""

import os
import random
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"

import django

django.setup()

from django.db import connection, transaction  # noqa: E402

from agents.models import Agent, LLMConfig  # noqa: E402
from chatproject.accounts.models import User  # noqa: E402
from conversations.models import Message, Session  # noqa: E402
from conversations.search import search_sessions  # noqa: E402

MESSAGES_PER_SESSION = 20
WORDS = ["the", "report", "meeting", "quarter", "should", "because", "number", "für", "会议", "报告", "明天", "отчёт"]
SEARCHES = {"common": "report", "absent": "zebra", "absent, Chinese": "斑马", "absent, Cyrillic": "зебра"}

generator = random.Random(1)
# A short question and a longer reply, about 500 characters a message on average.
TEXTS = [" ".join(generator.choices(WORDS, k=160 if index % 2 else 20)) for index in range(1000)]


@transaction.atomic
def add_user(name, messages):
    user, agent = User.objects.create(username=name), Agent.objects.get()
    sessions = Session.objects.bulk_create(
        Session(user=user, agent=agent, title="A chat") for _ in range(messages // MESSAGES_PER_SESSION)
    )
    Message.objects.bulk_create(
        Message(session=sessions[index // MESSAGES_PER_SESSION], role="user", content=TEXTS[index % len(TEXTS)])
        for index in range(messages)
    )
    return user


def milliseconds(user, text):
    started = time.perf_counter()
    search_sessions(user, text)
    return (time.perf_counter() - started) * 1000


def measure():
    Agent.objects.create(slug="a", name="A", llm=LLMConfig.objects.create(name="a"))
    users = [add_user("2,000 messages", 2000), add_user("50,000 messages", 50_000)]
    for total in (100_000, 1_000_000):
        while (missing := total - Message.objects.count()) > 0:
            add_user(f"other {missing} of {total}", min(missing, 50_000))
        if connection.vendor == "postgresql":  # as autovacuum would
            connection.cursor().execute("ANALYZE")
        for user in users:
            times = {name: min(milliseconds(user, text) for _ in range(7)) for name, text in SEARCHES.items()}
            print(f"{total:,} stored, own {user}:", "; ".join(f"{name} {ms:.0f} ms" for name, ms in times.items()))


if __name__ == "__main__":
    original = connection.settings_dict["NAME"]
    connection.creation.create_test_db(verbosity=0, serialize=False)
    try:
        measure()
    finally:
        connection.creation.destroy_test_db(original, verbosity=0)
