"""What each released version stored still opens, whole. A fixture is never written again."""

import hashlib
import json
import re
import shutil
import sqlite3
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest
from django.apps import apps
from django.db import connection

from tests.knowledge.shelf import embeds
from tests.pages.conftest import Visitor
from tests.rules.conftest import Approver, finished, states
from tests.sharing.steps import copied
from tests.support.api import API, Chat
from tests.support.provider import calls, says, tool_results
from tests.support.servers import command_environment, manage
from tests.support.waiting import eventually
from tests.triggers.conftest import post

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("*.zip"))


def as_known_then(now, then):
    """`now` without the keys that later versions added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_known_then(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [as_known_then(*pair) for pair in zip(now, then, strict=True)]
    return now


def succeed(*args, **env):
    done = manage(*args, **env)
    assert done.returncode == 0, done.stderr


@contextmanager
def upgraded_on_sqlite(fixture, folder):
    """Yields the environment of the upgraded installation, and a connection to its database."""
    env = {"DATA_DIR": folder, "DATABASE_URL": ""}
    succeed("restore", fixture, **env)
    with closing(sqlite3.connect(folder / "db.sqlite3")) as database:
        yield env, database


@contextmanager
def upgraded_on_postgresql(fixture, folder):
    shutil.unpack_archive(fixture, folder)
    suffix = "_upgraded"
    name = connection.ops.quote_name(connection.settings_dict["NAME"] + suffix)
    env = {"DATA_DIR": folder, "DATABASE_URL": command_environment()["DATABASE_URL"] + suffix}
    connection.cursor().execute(f"CREATE DATABASE {name}")
    try:
        copying = f"from tests.fixtures.postgresql import copy_from_sqlite; copy_from_sqlite({str(folder)!r})"
        succeed("shell", "--no-imports", "--command", copying, **env)
        succeed("migrate", **env)
        with psycopg.connect(env["DATABASE_URL"], autocommit=True) as database:
            yield env, database
    finally:
        connection.cursor().execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.mark.timeout(300)
@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_a_data_directory_of_a_released_version_opens_whole(fixture, start_server, provider, tmp_path):
    stored = json.loads(fixture.with_suffix(".json").read_text())
    has_every_record = fixture.stem != "0.1.0"
    upgraded = upgraded_on_postgresql if connection.vendor == "postgresql" else upgraded_on_sqlite
    with upgraded(fixture, tmp_path / "data") as (env, database):
        counts = {table: database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in stored["rows"]}
        shrunk = {table for table, count in stored["rows"].items() if counts[table] < count}
        assert shrunk <= {"chatproject_machine"}  # a restore forgets the old servers

        server = start_server(**env)
        stored = json.loads(re.sub(r"http://127.0.0.1:\d+", server.url, json.dumps(stored)))  # in links to sources
        api = API(server, token=stored["token"])
        assert as_known_then(api.get("/export").json()["sessions"], stored["export"]) == stored["export"]
        messages = {id: Chat(api, id, server.url).messages() for id in stored["messages"]}
        assert as_known_then(messages, stored["messages"]) == stored["messages"]
        if has_every_record:
            read_files_and_pages(server, api, stored)
        else:
            assert {url: api.get(url).text for url in stored["files"]} == stored["files"]

        # Only now, since a model at another address voids the results of scripts.
        model = {"base_url": provider.url, "model": "scripted"}
        config = {"llms": [model | {"name": "main"}], "embedders": [model | {"name": "meaning"}] * has_every_record}
        (path := tmp_path / "config.json").write_text(json.dumps(config))
        provider.will(embeds())
        succeed("load_config", path, **env)
        if has_every_record:
            search_the_base(api, provider)
            carry_on_in_chats(server, api, provider, stored)
            fire_the_triggers(server, api, provider, stored)

        # The waiting call runs only if the encrypted service, its pinned tool and the reply's parts all still fit.
        provider.will(says("Done."))
        chat = Chat(api, stored["waiting"], server.url)
        assert chat.decide(chat.reply()["meta"]["pending_approvals"][0]["call_id"]).ending == "complete"
        assert "391" in tool_results(provider.requests[-1])[0]
        server.kill()


def logged_in(server, stored, name):
    return Visitor(server, None, {"sessionid": stored["logins"][name]})


def read_files_and_pages(server, api, stored):
    digests = {url: hashlib.sha256(api.get(url).content).hexdigest() for url in stored["file_digests"]}
    assert digests == stored["file_digests"]
    owner, root = logged_in(server, stored, "owner"), logged_in(server, stored, "root")
    assert {owner.get(f"/chats/{id}/").status_code for id in stored["messages"]} == {200}
    assert "Answer briefly." in owner.get("/account").text
    assert "You get 27 days" in root.get(stored["share"]).text
    assert root.get(stored["results_page"]).text.count("Passed") == 2


def search_the_base(api, provider):
    def titles(query):
        found = api.post("/api/knowledge/handbook/search", json={"query": query}).json()["items"]
        return [hit["title"] for hit in found]

    assert titles("dogs") == ["office.pdf"]
    assert eventually(lambda: titles("vacation")) == ["leave.md"]  # by meaning
    assert "27 days" not in str(provider.requests)  # so with the stored vectors


def carry_on_in_chats(server, api, provider, stored):
    def results(chat, *wanted):
        provider.will(calls(*wanted), says("Done."))
        return " ".join(end["result"] for end in chat.ask().of_type("tool_end"))

    query, search = ("query_tables", {"sql": "select sum(amount) from sales"}), ("search_documents", {"query": "green"})
    found = results(Chat(api, stored["with_files"], server.url), query, search)
    assert "| 42 |" in found and "The lighthouse was painted green." in found
    assert results(Chat(api, stored["allowed"], server.url), ("note", {"text": "unasked"})) == "Noted: unasked"

    manager = Approver(server, token=stored["manager_token"])
    manager.answer_only()
    assert states(finished(Chat(api, stored["held"], server.url))) == ["ok"]
    assert "You get 27 days" in copied(manager, stored["share"]).reply()["content"]
    running = Chat(manager, stored["running"], server.url)
    assert running.settled()["status"] == "interrupted"
    assert (running.carry_on().ending, running.reply()["content"]) == ("complete", "HalfDone.")


def fire_the_triggers(server, api, provider, stored):
    def press(trigger_id, button):
        assert root.post(f"/admin/conversations/trigger/{trigger_id}/act/", data={"do": button}).status_code == 302

    def deliver(key):
        return post(server, secret=webhook["secret"], Idempotency_Key=key).json()["session_id"]

    root, webhook = logged_in(server, stored, "root"), stored["webhook"]
    provider.will(says("None today."))
    press(webhook["id"], "resume")  # a restore pauses it
    assert deliver("first") == webhook["session_id"]
    delivered = deliver("second")
    assert Chat(api, delivered, server.url).settled()["content"] == "None today."
    press(stored["schedule"], "run")
    scheduled = max(session["id"] for session in api.get("/api/agent-chat-sessions").json()["items"])
    assert scheduled > delivered and Chat(api, scheduled, server.url).settled()["content"] == "None today."


# Two, since the newest may be this version's own.
@pytest.mark.parametrize("fixture", FIXTURES[-2:], ids=lambda path: path.stem)
def test_the_last_release_can_store_chats_between_the_migration_and_its_restart(fixture, tmp_path):
    """Its inserts leave out the columns that it does not know."""
    with zipfile.ZipFile(fixture) as backup:
        (name,) = (name for name in backup.namelist() if name.endswith(".sqlite3"))
        old = backup.extract(name, tmp_path)
    with closing(sqlite3.connect(old)) as database:
        listing = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        known = set(database.execute(listing))
    tables = {table for table, _column in known}
    models = [model for model in apps.get_app_config("conversations").get_models() if model._meta.db_table in tables]
    required = {
        (model._meta.db_table, field.column)
        for model in models
        for field in model._meta.concrete_fields
        if not (field.null or field.has_db_default())
    }
    assert models and required <= known


def test_an_upgrade_reuses_no_id_and_confirms_nothing_from_single_sign_on(tmp_path):
    """SQLite forgets the last id whenever a migration copies a table."""
    tables = (
        "accounts_user",
        "agents_mcpservice",
        "conversations_session",
        "accounts_passwordlink",
    )  # the last is empty
    with zipfile.ZipFile(FIXTURES[0]) as backup:
        path = Path(backup.extract("database.sqlite3", tmp_path)).rename(tmp_path / "db.sqlite3")
        backup.extract("encryption.key", tmp_path)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM sqlite_sequence WHERE name IN (?, ?, ?, ?)", tables)
        database.executemany("INSERT INTO sqlite_sequence VALUES (?, 99)", zip(tables, strict=True))
        database.execute("UPDATE accounts_user SET password = '!', email = 'ada@example.com' WHERE id = 1")
        database.execute(
            "INSERT INTO socialaccount_socialaccount (provider, uid, last_login, date_joined, extra_data, user_id)"
            " VALUES ('issuer', 'subject', '2026-01-01', '2026-01-01', '{}', 1)"
        )
    migrated = manage("migrate", DATA_DIR=tmp_path, DATABASE_URL="")
    assert migrated.returncode == 0, migrated.stderr
    with closing(sqlite3.connect(path)) as database:
        last_ids = database.execute("SELECT seq FROM sqlite_sequence WHERE name IN (?, ?, ?, ?)", tables)
        assert last_ids.fetchall() == [(99,)] * 4
        assert database.execute("SELECT username_confirmed, email_confirmed FROM accounts_user").fetchall() == [(0, 0)]
