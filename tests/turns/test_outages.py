"""Two servers on a PostgreSQL and a Redis of their own, which restart under a running reply."""

import json
from contextlib import ExitStack
from threading import Event
from types import SimpleNamespace

import pytest
from django.db import connection

from tests.support.api import API
from tests.support.backends import Postgres, Redis
from tests.support.provider import says
from tests.support.servers import manage
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(connection.vendor != "postgresql", reason="runs with scripts/with-backends")


@pytest.fixture
def backends():
    with ExitStack() as stack:
        yield stack.enter_context(Postgres()), stack.enter_context(Redis())


@pytest.mark.timeout(300)
def test_restarts_of_redis_and_postgresql_cost_no_text(backends, start_server, provider, tmp_path):
    postgres, redis = backends
    env = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url}
    llms = [{"name": "main", "base_url": provider.url, "model": "scripted"}]
    (tmp_path / "config.json").write_text(json.dumps({"llms": llms, "agents": [{"slug": "a", "llm": "main"}]}))
    for command in (["migrate"], ["load_config", tmp_path / "config.json"], ["create_token", "u", "--create-user"]):
        done = manage(*command, **env)
        assert done.returncode == 0, done.stderr
    first, second = start_server(**env), start_server(**env)
    chat = API(first, token=done.stdout.strip()).chat(SimpleNamespace(slug="a"))
    gates = [Event(), Event(), Event()]
    provider.will(says("one", gates[0], " two", gates[1], " three", gates[2], " four"), says("Again."))
    own, follower = chat.send(), chat.via(second).follow()
    follower.until("delta")

    redis.stop()
    gates[0].set()
    assert follower.until("delta")["content"] == " two"
    redis.start()

    postgres.stop()
    gates[1].set()
    # With no database, only the relay over the restarted Redis can bring this to the other process.
    assert follower.until("delta")["content"] == " three"
    gates[2].set()
    eventually(lambda: own.until("delta")["content"].endswith("four"))
    postgres.start()

    assert own.ending == "complete"
    assert chat.via(second).settled()["content"] == own.text == "one two three four"
    assert chat.via(second).ask().text == "Again."
