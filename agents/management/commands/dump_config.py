from typing import Any

from agents.commands import DatabaseCommand
from agents.config.dumping import dump_config


class Command(DatabaseCommand):
    help = "Print the LLM configs, MCP services and agents as YAML for load_config, with secrets left out."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(dump_config())
