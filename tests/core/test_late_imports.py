import subprocess
import sys

FIRST_USES = """
import asyncio, sys, django
django.setup()
import chatproject.asgi, chatproject.urls
from chatproject.core.late_imports import imported
assert "agents.tables.queries" in sys.modules
assert not {"mcp", "duckdb", "python_calamine", "xlsxwriter"} & sys.modules.keys()
async def main():
    names = "agents.tools.mcp.oauth.sign_in", "agents.tools.mcp.source", "conversations.api.mcp.server"
    await asyncio.gather(*map(imported, names))
asyncio.run(main())
"""

COMMANDS = """
import sys, django
from django.core import checks, management
django.setup()
for name in "load_config", "dump_config", "create_token", "export_audit", "backup":
    management.load_command_class(management.get_commands()[name], name)
loaded = {"openai", "aiohttp", "mcp", "numpy", "agents.admin", "conversations.admin"} & sys.modules.keys()
assert not loaded, loaded
assert checks.run_checks(tags=[checks.Tags.admin]) == [] and "conversations.admin" in sys.modules
"""


def test_commands_start_without_the_admin_and_the_sdks_and_the_admin_is_still_checked(settings):
    done = subprocess.run([sys.executable, "-c", COMMANDS], cwd=settings.BASE_DIR, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_server_starts_without_the_sdk_and_several_first_uses_can_come_at_once(settings):
    done = subprocess.run([sys.executable, "-c", FIRST_USES], cwd=settings.BASE_DIR, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
