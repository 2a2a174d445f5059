from typing import Any

from django.contrib.auth.backends import ModelBackend


class People(ModelBackend):
    """Keeps the built-in command-line account out, whatever password or session it has been given."""

    def user_can_authenticate(self, user: Any) -> bool:
        return super().user_can_authenticate(user) and not user.is_command_line
