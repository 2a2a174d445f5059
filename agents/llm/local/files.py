"""Which GGUF file the local model is, and getting it onto this machine."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import platformdirs
from django.conf import settings
from django.utils.translation import gettext as _

from chatproject.core.environment import child_environment

STARTER = "ibm-granite/granite-4.0-350m"
EMBEDDER = "ibm-granite/granite-embedding-97m-multilingual-r2"
_HUB_FILE = re.compile(r"hf:(?P<repo>\w[\w.-]*/\w[\w.-]*)/(?P<file>(\w[\w.+-]*/)*\w[\w.+-]*\.gguf)")


class LocalModelError(Exception):
    """The local model cannot be used. The message says why, and what to do."""


def model_name() -> str:
    return _locate()[0].stem


def model_file() -> Path:
    """The file to run. Raises LocalModelError if it, or the extra that runs it, is missing."""
    _require_extra()
    path, source = _locate()
    if path.is_file():
        return path
    if source:
        raise LocalModelError(_("The local model is not downloaded. Run the `start` command to download it."))
    raise LocalModelError(
        _("LOCAL_MODEL names %(path)s, which is not a file. Give a GGUF file's path, or hf:OWNER/REPO/FILE.gguf.")
        % {"path": path}
    )


def download() -> Path:
    """Like model_file, but first downloads what is missing, with progress on stderr."""
    _require_extra()
    path, source = _locate()
    if source and not path.is_file():
        _fetch(path, source)
    return model_file()


def download_embedder() -> Path:
    """The local embedder's file, which is first downloaded if it is missing. Raises LocalModelError."""
    _require_extra()
    path = _cache() / f"{EMBEDDER}-Q8_0.gguf"
    if not path.is_file():
        _fetch(path, [EMBEDDER])
    return path


def _fetch(path: Path, source: list[str]) -> None:
    command = [sys.executable, "-m", "agents.llm.local.download", str(path), *source]
    child = subprocess.run(
        command, cwd=settings.IMPORT_ROOT, env=child_environment(), stdout=subprocess.PIPE, text=True, errors="replace"
    )
    if child.returncode:
        raise LocalModelError(
            _("The local model could not be downloaded (%(cause)s). Run the `start` command again to retry.")
            % {"cause": child.stdout.strip() or f"exit status {child.returncode}"}
        )


def _cache() -> Path:
    # The user's cache rather than DATA_DIR: data directories share one copy, and backups stay small.
    return platformdirs.user_cache_path("agentchat").resolve()


def _locate() -> tuple[Path, list[str]]:
    """Where the file belongs, and its repository and file name on Hugging Face if it comes from there."""
    cache = _cache()
    wanted = settings.LOCAL_MODEL.strip()
    if not wanted:
        return cache / f"{STARTER}-Q8_0.gguf", [STARTER]
    if match := _HUB_FILE.fullmatch(wanted):
        return cache / match["repo"] / match["file"], [match["repo"], match["file"]]
    return Path(wanted).expanduser().resolve(), []


def _require_extra() -> None:
    if not all(find_spec(package) for package in ("xllamacpp", "huggingface_hub", "gguf")):
        install = "pip install -r requirements-local.txt" if settings.IS_CHECKOUT else "pip install 'agentchat[local]'"
        raise LocalModelError(
            _("The local model needs the `local` extra. Run `%(install)s`, then the `start` command.")
            % {"install": install}
        )
