"""The Chinese catalogue is complete and committed in compiled form. `scripts/translate` updates it."""

import ast
import gettext
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from django.conf import settings
from django.utils import translation

CATALOGUE = Path("chatproject/locale/zh_Hans/LC_MESSAGES")
PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[\d.]*[a-zA-Z%]")


def compiled(root, domain="django"):
    """Each translation by its English text, or by (text, form) for a plural."""
    with (root / CATALOGUE / f"{domain}.mo").open("rb") as file:
        return {key: text for key, text in gettext.GNUTranslations(file)._catalog.items() if key}


def english(key):
    return key[0] if isinstance(key, tuple) else key


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def updated(tmp_path_factory):
    """A copy of the project in which scripts/translate has run."""
    if not shutil.which("xgettext"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("GNU gettext is not installed.")
    root = tmp_path_factory.mktemp("project")
    for folder in ("agents", "chatproject", "conversations", "templates", "scripts"):
        shutil.copytree(settings.BASE_DIR / folder, root / folder, ignore=shutil.ignore_patterns("__pycache__"))
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    run(root / "scripts" / "translate", env=os.environ | {"PATH": path})
    return root


@pytest.mark.parametrize("kind", ["--untranslated", "--only-fuzzy"])
def test_all_marked_text_is_translated(updated, kind):
    entries = run("msgattrib", kind, "--no-wrap", updated / CATALOGUE / "django.po")
    assert not entries, f"Run scripts/translate, and translate these:\n{entries}"


@pytest.mark.parametrize("domain", ["django", "djangojs"])
def test_the_compiled_catalogue_is_up_to_date(updated, domain):
    assert compiled(settings.BASE_DIR, domain) == compiled(updated, domain), "Run scripts/translate."


@pytest.mark.parametrize("domain", ["django", "djangojs"])
def test_translations_keep_their_placeholders(domain):
    def placeholders(text):
        """Named ones may change places. The others are filled in order."""
        found = PLACEHOLDER.findall(text)
        return {each for each in found if "(" in each}, [each for each in found if "(" not in each]

    catalogue = compiled(settings.BASE_DIR, domain)
    assert [text for key, text in catalogue.items() if placeholders(text) != placeholders(english(key))] == []


def test_no_text_is_marked_inside_an_f_string():
    """Older versions of xgettext do not look there, so the text would stay English unnoticed."""
    paths = [
        path for app in ("agents", "chatproject", "conversations") for path in (settings.BASE_DIR / app).rglob("*.py")
    ]
    hidden = [
        f"{path}:{node.lineno}"
        for path in paths
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.FormattedValue) and re.search(r"(\b_|gettext\w*)\(", ast.unparse(node.value))
    ]
    assert hidden == []


def test_our_wording_wins_over_that_of_django_and_allauth():
    catalogue = compiled(settings.BASE_DIR)
    with translation.override("zh-hans"):
        shown = {
            key: translation.ngettext(key[0], "", 2) if isinstance(key, tuple) else translation.gettext(key)
            for key in catalogue
            if "\x04" not in key  # joins a context to its text, and no library has our contexts
        }
    assert shown.items() <= catalogue.items()
    assert (shown["Log out"], shown["Email address"]) == ("退出登录", "电子邮箱")
