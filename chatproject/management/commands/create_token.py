from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import CommandError, CommandParser
from django.db import transaction
from django.utils import timezone

from agents.config.loader import group_named
from agents.management.base import DatabaseCommand
from chatproject.accounts.lookups import matching
from chatproject.accounts.models import BUILT_IN_PREFIX, APIToken, User

MAX_DAYS = 3650


class Command(DatabaseCommand):
    help = "Print a new API token for a user. It cannot be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user", metavar="USER")
        parser.add_argument("--create-user", action="store_true", help="create an ordinary user if there is none")
        parser.add_argument(
            "--group", action="append", default=[], metavar="NAME", help="add the user to a group, created if missing"
        )
        parser.add_argument("--expires-days", type=int, metavar="DAYS", help="without this, the token never expires")

    def handle(
        self, *args: Any, user: str, create_user: bool, group: list[str], expires_days: int | None, **options: Any
    ) -> None:
        if expires_days is not None and not 1 <= expires_days <= MAX_DAYS:
            raise CommandError(f"--expires-days must be from 1 to {MAX_DAYS}.")
        expires_at = timezone.now() + timedelta(expires_days) if expires_days else None
        with transaction.atomic():
            account = _account(User.normalize_username(user.strip()), create_user)
            try:
                account.groups.add(*(group_named(name.strip()) for name in group))
            except ValidationError as error:
                raise CommandError(f"Not a valid group name: {' '.join(error.messages)}") from None
            token = APIToken.objects.issue(account, expires_at=expires_at)
        if not account.username_confirmed:
            self.stderr.write("This username is not confirmed, so services are not told it. Confirm it in the admin.")
        self.stdout.write(token)


def _account(username: str, create: bool) -> User:
    if username.startswith(BUILT_IN_PREFIX):
        raise CommandError("A built-in account, such as the command line's, cannot have a token.")
    user = User.objects.filter(username=username).first()
    if user is None and not create:
        raise CommandError(f"There is no user {username!r}. Add --create-user to create one.")
    if user and not user.is_active:
        raise CommandError(f"The user {username!r} is inactive, so a token would not work.")
    return user or _new_user(username)


def _new_user(username: str) -> User:
    if twin := User.objects.filter(matching("username", username)).first():
        raise CommandError(f"The user {twin.username!r} exists, and differs from {username!r} only in case.")
    user = User(username=username)
    user.set_unusable_password()
    try:
        user.full_clean()
    except ValidationError as error:
        raise CommandError(f"Cannot create the user {username!r}: {' '.join(error.messages)}") from None
    user.save()
    return user
