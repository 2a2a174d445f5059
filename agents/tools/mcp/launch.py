"""How a stdio service's command is started: which program, in which folder, and with which variables."""

import os
import re
import shutil
import site
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from mcp.client.stdio import StdioServerParameters

from agents.placeholders import FOLDER, check_places, names_in_config
from agents.runtime.snapshots import ServiceSnapshot
from agents.tools.folders import make_home
from agents.tools.mcp.failures import ServiceError
from chatproject.core.machines import machines_with_own_tool_folders

SUPERVISOR = Path(__file__).with_name("supervisor.py")

# Launchers look in HOME for all of these. The variables lead them back to the home of the server's own account.
# XDG_CACHE_HOME and PLAYWRIGHT_BROWSERS_PATH are left out on purpose, since browsers' logins are kept there too.
_DOWNLOADS = {
    "npm_config_cache": ".npm",
    "COREPACK_HOME": ".cache/node/corepack",
    "PUPPETEER_CACHE_DIR": ".cache/puppeteer",  # filled only once, when npx installs the package
    "BUN_INSTALL_CACHE_DIR": ".bun/install/cache",
    "UV_CACHE_DIR": ".cache/uv",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "UV_TOOL_DIR": ".local/share/uv/tools",
    "PIP_CACHE_DIR": ".cache/pip",
}
_SETTINGS = {  # the first that exists
    "npm_config_userconfig": [".npmrc"],
    "UV_CONFIG_FILE": [".config/uv/uv.toml"],
    "PIP_CONFIG_FILE": [".config/pip/pip.conf", ".pip/pip.conf"],
    "PIPX_HOME": [".local/pipx", ".local/share/pipx"],
    "DOCKER_CONFIG": [".docker"],
    "PYENV_ROOT": [".pyenv"],
    "NODENV_ROOT": [".nodenv"],
    "RBENV_ROOT": [".rbenv"],
    "NVM_DIR": [".nvm"],
    "VOLTA_HOME": [".volta"],
    "ASDF_DATA_DIR": [".asdf"],
    "MISE_DATA_DIR": [".local/share/mise"],
    "MISE_CONFIG_DIR": [".config/mise"],
    "RUSTUP_HOME": [".rustup"],
    "CARGO_HOME": [".cargo"],
}
# A variable would override a cache that these files choose.
_CACHE_SETTINGS = {"npm_config_cache": "npm_config_userconfig", "UV_CACHE_DIR": "UV_CONFIG_FILE"}


def launch_parameters(service: ServiceSnapshot, user_id: int | None, max_line_bytes: int) -> StdioServerParameters:
    """Makes the command's folder. Raises ServiceError."""
    if FOLDER in names_in_config(service.stored_config) and machines_with_own_tool_folders():
        raise ServiceError(
            _("This service keeps users' files in DATA_DIR/tool-folders, which the server's machines do not share.")
        )
    config = service.config
    given = config.get("env", {})
    path = _search_path(given)
    command = [_find_program(config, path), *config.get("args", [])]
    try:
        # Only now is it known whether the program is a batch file, whose arguments go through cmd.
        check_places(service.stored_config | {"command": command[0]})
        home = make_home(service, user_id)
    except ValidationError as error:
        raise ServiceError(error.messages[0]) from None
    except OSError as error:
        raise ServiceError(_("The command's folder could not be made: %s.") % error.strerror) from None
    if sys.platform != "win32":  # where the SDK's job object does the same
        supervision = [str(SUPERVISOR), str(os.getpid()), str(max_line_bytes), str(home.parent)]
        command = [sys.executable, "-I", "-S", *supervision, *command]
    defaults = {} if "HOME" in given else _variables_for(home)
    overridden = {name.lower() for name in given}  # npm reads its own in either case
    env = {name: value for name, value in defaults.items() if name.lower() not in overridden} | given | {"PATH": path}
    cwd = Path(config.get("cwd", home)).expanduser()
    return StdioServerParameters(command=command[0], args=command[1:], env=env, cwd=cwd)


def _search_path(given: dict[str, str]) -> str:
    """A virtualenv that was never activated is not on PATH."""
    path = given.get("PATH") or os.environ.get("PATH", os.defpath)
    return os.pathsep.join([path, sysconfig.get_path("scripts")])


def _find_program(config: dict[str, Any], path: str) -> str:
    """A relative command is looked for in `cwd`, or else in our own directory: the private folder has none."""
    start = Path(config.get("cwd", ".")).expanduser()
    if not start.is_dir():
        raise ServiceError(_("The working directory %(path)s does not exist.") % {"path": start})
    name = config["command"]
    program = shutil.which(name if Path(name).name == name else start.absolute() / Path(name).expanduser(), path=path)
    if program is None:
        # Only the first word is quoted: the rest of a whole command line may hold a secret.
        first, *rest = name.split()
        hint = " " + _("Its arguments belong in args.") if rest else ""
        shown = first.partition("=")[0]
        raise ServiceError(_("The command %(name)s was not found, or is not executable.") % {"name": shown} + hint)
    return str(Path(program).absolute())


def _variables_for(home: Path) -> dict[str, str]:
    # Git must not climb from here to the repository of a checkout.
    variables = {"HOME": str(home), "GIT_CEILING_DIRECTORIES": str(home.parent)}
    # MCP's own server-memory would keep everybody's notes beside its code, in the download that users share.
    variables["MEMORY_FILE_PATH"] = str(home / "memory.jsonl")
    if sys.platform == "win32":  # where npm and uv keep their things under APPDATA, which stays
        return variables | {"USERPROFILE": str(home)}
    with suppress(RuntimeError):  # our account has no home
        variables |= _launcher_variables(Path.home())
        with suppress(OSError):  # asdf has no variable for this file, but looks for it in every parent folder
            (home.parent / ".tool-versions").symlink_to((Path.home() / ".tool-versions").resolve(strict=True))
    return variables


def _launcher_variables(our_home: Path) -> dict[str, str]:
    variables = {name: str(our_home / place) for name, place in _DOWNLOADS.items()}
    variables["PYTHONUSERBASE"] = site.getuserbase()  # for `pip install --user`
    for name, places in _SETTINGS.items():
        # Not Path.exists, which raises where systemd's ProtectHome hides the folder.
        if found := [our_home / place for place in places if os.path.exists(our_home / place)]:  # noqa: PTH110
            variables[name] = str(found[0])
    for cache, settings_file in _CACHE_SETTINGS.items():
        with suppress(KeyError, OSError):
            if re.search(rb"^\s*cache(-dir)?\s*=", Path(variables[settings_file]).read_bytes(), re.MULTILINE):
                del variables[cache]
    for name in (*_DOWNLOADS, *_SETTINGS):
        if moved := os.environ.get(name.upper()) or os.environ.get(name):
            variables[name] = moved
    return variables
