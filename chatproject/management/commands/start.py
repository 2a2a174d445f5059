import sys
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, CommandParser, call_command
from django.db import DatabaseError
from rich.prompt import Confirm, Prompt

from agents.llm.local import files
from agents.llm.local.files import LocalModelError
from agents.management.base import require_ready_database
from agents.models import LLMConfig
from chatproject import first_run, offered_endpoint


class Command(BaseCommand):
    help = "Set up whatever a first run needs, then serve. Safe to repeat."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        parser.add_argument("--port", type=int, default=5070, help="the port to listen on (default: %(default)s)")

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        try:
            self.migrate()
            if not first_run.is_done():
                self.set_up()
            self.prepare_local_model()
        except (KeyboardInterrupt, EOFError):
            raise CommandError("Stopped. Run it again to carry on.", returncode=130) from None
        call_command("serve", host=host, port=port)

    def migrate(self) -> None:
        try:
            call_command("migrate", interactive=False, verbosity=0)
        except DatabaseError as error:
            raise CommandError(f"Cannot prepare the database: {error}") from error
        require_ready_database()

    def set_up(self) -> None:
        new_llm = (self.offered_llm() or first_run.local_llm()) if first_run.needs_model() else None
        if password := first_run.set_up(new_llm):
            self.say(
                f"\nLog in with this account. The password is shown only now.\n\n"
                f"  Username: {first_run.ADMIN_USERNAME}\n  Password: {password}\n"
            )
        elif not first_run.has_admin():
            self.say("There is no administrator, and the usual name is taken. Add one with `createsuperuser`.")

    def offered_llm(self) -> LLMConfig | None:
        can_ask = bool(sys.stdin) and sys.stdin.isatty()
        try:
            endpoint = offered_endpoint.find()
            if endpoint is None:
                return None
            if can_ask and not Confirm.ask(f"Use {endpoint.host} rather than a small local model?", default=True):
                return None
            model = offered_endpoint.suggest_model(endpoint)
            if can_ask:
                model = Prompt.ask("Model", default=model)
            llm = offered_endpoint.llm_config(endpoint, model)
            llm.full_clean()
        except (ValueError, ValidationError) as error:
            raise CommandError(
                f"Cannot use the endpoint that OPENAI_BASE_URL and OPENAI_API_KEY name. {error}\n"
                "Correct them, name the model in OPENAI_MODEL, or unset both to use a local model."
            ) from None
        self.say(f"The default model is {model} at {endpoint.host}, from the OPENAI_ variables. Change it in /admin/.")
        return llm

    def prepare_local_model(self) -> None:
        if not LLMConfig.active_local().exists():
            return
        try:
            files.download()
        except LocalModelError as error:
            self.stderr.write(f"{error}\nThe server starts without it. You can also add another model in /admin/.")

    def say(self, text: str) -> None:
        self.stdout.write(f"{text}\n")
        self.stdout.flush()  # a pipe would hold it back for as long as the server runs
