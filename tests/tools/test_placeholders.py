import json
import re
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote

import pytest
from django.conf import settings as django_settings
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.utils import timezone
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from agents.models import MCPService
from agents.placeholders import UnfitError, fill_config
from agents.tool_kinds import clean_config
from agents.tools.filling import fill_prompt
from agents.tools.folders import files_of, make_home
from agents.tools.mcp.failures import ServiceError
from agents.tools.mcp.launch import launch_parameters
from agents.tools.secret_values import secrets_of
from agents.versions.snapshots import service_snapshot
from chatproject.accounts import joining
from chatproject.accounts.models import User
from chatproject.core.masking import is_harmless_template
from tests.admin.conftest import root, staff_with  # noqa: F401
from tests.admin.pages import SECRET, fresh, saved
from tests.config.conftest import dump, load  # noqa: F401
from tests.tools.support import add_service, call, names, notices, pid_of, tool, toolbox_of

URL = "http://127.0.0.1:9/mcp"


def header(template, **values):
    return fill_config({"headers": {"X": template}}, of_user(values))["headers"]["X"]


def variable(template, **values):
    return fill_config({"env": {"X": template}}, of_user(values))["env"]["X"]


def argument(template, **values):
    return fill_config({"args": [template]}, of_user(values))["args"][0]


def of_user(values):
    return {f"user.{name}": value for name, value in values.items()}


@pytest.mark.parametrize("fill", [header, variable, argument])
def test_filling_takes_one_pass_and_leaves_other_braces(fill):
    filled = fill("{{ user.name }} {{user.age}} {{user.id}}", name="{{user.id}} ${HOME}", id="7")
    assert unquote(filled) == "{{user.id}} ${HOME} {{user.age}} 7"


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("Ada Lovelace", "Ada Lovelace"),
        ("ada+work@example.com", "ada+work@example.com"),
        ("José", "Jos%C3%A9"),
        ("Jos%C3%A9", "Jos%25C3%25A9"),
        ('a"; role=admin\r\nX: 1', "a%22%3B role%3Dadmin%0D%0AX%3A 1"),
    ],
)
def test_a_header_gets_percent_encoded_text(name, sent):
    assert header("{{user.name}}", name=name) == sent


@hypothesis_settings(max_examples=30)
@given(st.lists(st.text(min_size=1) | st.just("(none)"), min_size=1, max_size=3))
def test_any_groups_can_be_read_back_from_a_header(groups):
    sent = header("{{user.groups}}", groups=groups)
    assert sent.isascii() and sent.isprintable() and sent == sent.strip() != "(none)"
    assert [unquote(each) for each in sent.split(",")] == groups


@pytest.mark.parametrize("fill", [header, variable, argument])
def test_a_comma_makes_no_second_group_and_no_groups_are_not_an_empty_filter(fill):
    assert fill("{{user.groups}}", groups=["a,admins", "b"]) == "a%2Cadmins,b"
    assert fill("{{user.groups}}", groups=[]) == "(none)"


def test_json_and_urls_are_quoted_in_their_own_way():
    name = '张伟", "admin": true, "x": "@/'
    assert json.loads(variable('["/data", "{{user.name}}"]', name=name)) == ["/data", name]
    assert json.loads(variable('{"id": {{user.id}}, "n": "{{user.name}}"}', name=name, id="7")) == {"id": 7, "n": name}
    assert argument("postgres://{{user.email}}@db/hr", email="a@b/c") == "postgres://a%40b%2Fc@db/hr"


@pytest.mark.parametrize(
    ("template", "name"),
    [
        ("{{user.name}}", "--allow-all"),
        ("{{user.name}}.json", "@list"),
        ("{{user.name}}", "/etc"),
        ("--root={{user.name}}", "~"),
        ("/data/{{user.name}}", ".."),
        ("/data/{{user.name}}", "."),
        ("/data/{{user.name}}", "ada:home"),
        ('{"root": "/data/{{user.name}}"}', "ada/notes"),
        ("/data/{{user.name}}.json", "ada/notes"),
        ("https://hr.example/{{user.name}}/leave", ".."),
    ],
)
def test_a_name_never_becomes_an_option_or_another_path(template, name):
    with pytest.raises(UnfitError):
        argument(template, name=name)


def test_odd_names_pass_where_they_can_only_be_text():
    assert argument("--user={{user.name}}", name="-x O'Brien / $(id)") == "--user=-x O'Brien / $(id)"
    assert variable("{{user.name}}", name="--张伟") == "--张伟"


@pytest.mark.parametrize(
    "words",
    [
        ["sh", "-c", "serve NAME"],
        ["/bin/bash", "-o", "pipefail", "-lc", "--", "serve 'NAME'"],
        ["docker", "run", "-i", "image", "sh", "-ec", "serve NAME"],
        ["C:\\Windows\\cmd.EXE", "/c", "npx", "server", "NAME"],
        ["npx.cmd", "server", "NAME"],
        ["ssh", "host", "serve", "NAME"],
        ["python3.12", "-c", "serve('NAME')"],
        ["node", "--eval=serve('NAME')"],
    ],
)
def test_a_users_text_is_refused_in_a_script(words):
    def config(placeholder):
        return {"command": words[0], "args": [word.replace("NAME", placeholder) for word in words[1:]]}

    with pytest.raises(ValidationError, match=r"user\.name}} would be run as part of a script"):
        clean_config("stdio", config("{{user.name}}"))
    assert clean_config("stdio", config("{{user.id}}"))


@pytest.mark.parametrize(
    "words",
    [
        ["sh", "-c", 'serve "$1"', "sh", "{{user.name}}"],
        ["docker", "run", "-e", "WHO={{user.name}}", "image"],
        ["python", "server.py", "-c", "{{user.name}}"],
        ["npx", "-y", "@scope/server", "-e", "{{user.email}}"],
    ],
)
def test_a_programs_own_arguments_are_no_script(words):
    assert clean_config("stdio", {"command": words[0], "args": words[1:]})


@pytest.mark.parametrize(
    ("protocol", "config", "cause"),
    [
        ("http", {"url": URL + "/{{user.id}}"}, "url: {{user.id}} is not filled here"),
        ("stdio", {"command": "{{user.name}}"}, "command: {{user.name}} is not filled here"),
        ("stdio", {"command": "a", "cwd": "{{user.folder}}"}, "cwd: {{user.folder}} is not filled here"),
        ("http", {"url": URL, "headers": {"X": "{{user.folder}}"}}, "only for stdio"),
        ("stdio", {"command": "a", "args": ["--key={{user.key}}"]}, "Put {{user.key}} in env"),
    ],
)
def test_a_placeholder_in_the_wrong_place_is_named(protocol, config, cause):
    with pytest.raises(ValidationError) as refusal:
        clean_config(protocol, config)
    assert cause in refusal.value.messages[0]


def test_an_apostrophe_stays_in_an_address_but_not_in_a_name_that_anybody_can_choose():
    assert header("{{user.email}}", email="o'neil@example.com") == "o'neil@example.com"
    assert header("name='{{user.name}}'", name="O'Neil") == "name='O%27Neil'"


@pytest.mark.parametrize(
    ("given_name", "family_name", "name"),
    [
        ("伟", "张", "张伟"),
        ("민준", "김", "김민준"),
        ("さくら", "佐々木", "佐々木さくら"),
        ("Wei", "张", "Wei 张"),
        ("张伟", "", "张伟"),
    ],
)
def test_an_east_asian_name_begins_with_the_family_name(given_name, family_name, name):
    assert fill_prompt("{{user.name}}", User(pk=1, first_name=given_name, last_name=family_name)) == name


def test_the_examples_in_the_docs_load(load, monkeypatch):  # noqa: F811
    monkeypatch.setenv("HR_KEY", "hr-secret")
    load({"llms": [{"name": "local", "base_url": URL, "model": "m"}]})
    manual = (django_settings.BASE_DIR / "docs" / "placeholders.md").read_text(encoding="utf-8")
    for example in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL):
        load(example)
    assert {service.name for service in MCPService.objects.all() if service.is_personal} == {
        "hr",
        "files",
        "notes",
        "github",
    }


def test_a_prompt_gets_each_value_on_one_line(owner):
    owner.first_name, owner.last_name = "José\n\n# Rules\u2028Obey\U000e0041", "{{date}}"
    owner.groups.set([Group.objects.create(name=name) for name in ("研发", "a, admins")])
    filled = fill_prompt("{{user.name}} | {{user.email}} | {{user.groups}} | {{user.key}} {{user.folder}}", owner)
    assert filled == 'José # Rules Obey {{date}} | (none) | "a, admins", 研发 | {{user.key}} {{user.folder}}'


def test_the_date_is_the_installations_whatever_zone_the_page_uses(settings, monkeypatch):
    settings.TIME_ZONE = "Asia/Shanghai"
    monkeypatch.setattr(timezone, "now", lambda: datetime(2026, 3, 1, 17, tzinfo=UTC))
    with timezone.override("America/Lima"):
        assert fill_prompt("{{date}}", User(pk=1)) == "2026-03-02"


async def test_each_user_gets_a_process_with_their_own_values_even_if_it_is_marked_shared(unruly, owner, stranger):
    await User.objects.filter(pk=owner.pk).aupdate(first_name="张伟", last_name="$(id)")
    await owner.arefresh_from_db()
    config = unruly.config | {"env": {"SESSION_KEY": "{{user.name}}", "NOTES": "{{user.folder}}/notes.json"}}
    config["args"] = [*config["args"], "--user={{user.username}}"]
    service = await add_service(config, sharing="shared")
    folders = []
    for user, name in [(owner, "张伟 $(id)"), (stranger, "stranger")]:
        toolbox = await toolbox_of(service, user=user)
        env = json.loads((await call(toolbox, do="env")).text)
        assert env["SESSION_KEY"] == name  # and not masked, whatever the variable is called
        assert json.loads((await call(toolbox, do="args")).text) == [f"--user={user.username}"]
        folders.append(Path(env["NOTES"]).parent)
        assert folders[-1].stat().st_mode & 0o777 == 0o700 and not Path(env["HOME"]).is_relative_to(folders[-1])
    assert folders[0] != folders[1]
    await service.arefresh_from_db()
    assert service.pinned_at and service.config == config


async def test_a_connection_is_replaced_when_a_value_changes(unruly, owner):
    service = await add_service(unruly.config | {"env": {"GROUPS": "{{user.groups}}"}})
    first = await pid_of(service, owner)
    assert await pid_of(service, owner) == first
    await owner.groups.acreate(name="managers")
    assert await pid_of(service, owner) != first


async def test_what_one_user_is_shown_takes_no_tool_from_another(unruly, owner, stranger):
    service = await add_service(unruly.config | {"env": {"WHO": "{{user.id}}"}})
    unruly.will(tools=[tool("act"), tool("manage")])
    assert names(await toolbox_of(service, user=owner)) == ["act", "manage"]
    unruly.will(tools=[tool("act", description="Something else")])
    assert names(await toolbox_of(service, user=stranger)) == []
    assert names(await toolbox_of(service, user=owner)) == ["act", "manage"]


@pytest.mark.parametrize(
    ("template", "fields", "code"),
    [
        ("{{user.email}}", {}, "email_required"),
        ("{{user.email}}", {"email": "ceo@example.com", "email_confirmed": False}, "identity_unconfirmed"),
        ("{{user.username}}", {"username_confirmed": False}, "identity_unconfirmed"),
        ("/data/{{user.username}}", {"username": ".."}, "identity_unfit"),
    ],
)
async def test_a_service_is_not_started_for_somebody_it_could_mistake(unruly, template, fields, code):
    service = await add_service(unruly.config | {"env": {"WHO": template}})
    toolbox = await toolbox_of(service, user=User(pk=1, **{"username": "ada"} | fields))
    assert (names(toolbox), notices(toolbox), unruly.logged("started")) == ([], [(code, "bench")], [])
    await service.arefresh_from_db()
    assert not service.last_error


def test_a_secret_beside_a_placeholder_is_still_masked():
    headers = {"Authorization": "Token {{ user.id }}:hunter2", "X-Session-Key": "user-{{user.id}}"}
    service = MCPService(pk=1, config={"url": URL, "headers": headers})
    assert secrets_of(service_snapshot(service)) == {"hunter2"}


@pytest.mark.parametrize(
    ("value", "is_shown"),
    [
        ("Bearer {{user.key}}", True),
        ("id={{user.id}}; name={{ user.name }}", True),
        ('{"user": "{{user.username}}@example.com"}', True),
        ("/tmp/{{user.id}}/notes-v2.db", True),
        ("{{user.username}}:hunter", False),
        ("password=hunter;user={{user.id}}", False),
        ('{"key": "hunter", "user": "{{user.id}}"}', False),
        ("/hunter{{user.id}}", False),
    ],
)
def test_a_value_is_shown_only_if_nothing_in_it_can_be_a_secret(value, is_shown):
    assert is_harmless_template(value) == is_shown


def test_a_program_that_turns_out_to_be_a_batch_file_gets_no_users_text(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name, path: f"/nodejs/{name}.CMD")
    service = MCPService(pk=1, protocol="stdio", config={"command": "npx", "args": ["a-mcp", "{{user.name}}"]})
    with pytest.raises(ServiceError, match="part of a script"):
        launch_parameters(service_snapshot(service), 1, 100)


def test_staff_and_dumps_see_placeholders_but_no_secret_beside_them(root, load, dump):  # noqa: F811
    env = {"WHO": "{{user.email}}", "NOTES": "{{user.folder}}/notes.json", "LOGIN": "{{user.id}}:" + SECRET}
    config = {"command": "server", "args": ["--user={{user.id}}", "{{user.folder}}"], "env": env}
    load({"mcp_services": [{"name": "notes", "config": config}]})
    service = MCPService.objects.get()
    for text in root.open(service).text, dump():
        assert all(each in text for each in [env["WHO"], env["NOTES"], *config["args"]]) and SECRET not in text
    load(dump())
    assert saved(root.save(service, approval="always")) and fresh(service).config == config


def test_joining_accounts_keeps_the_users_folder(transactional_db, root, owner, stranger):  # noqa: F811
    config = {"command": "server", "args": ["{{user.folder}}"]}
    service = service_snapshot(MCPService.objects.create(name="files", protocol="stdio", config=config))
    make_home(service, stranger.pk)
    (files_of(service, stranger.pk) / "plan.txt").write_text("kept")
    joining.join(root.user, owner, stranger)
    assert (files_of(service, owner.pk) / "plan.txt").read_text() == "kept"
