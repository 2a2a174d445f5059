from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.db.models import QuerySet

from chatproject.accounts.models import User
from chatproject.core import prepared


class People(ModelBackend):
    """Keeps the built-in command-line account out, whatever password or session it has been given."""

    def user_can_authenticate(self, user: Any) -> bool:
        return super().user_can_authenticate(user) and not user.is_built_in

    def get_user(self, user_id: int) -> User | None:
        user = _user.one(user_id)
        return user if user and self.user_can_authenticate(user) else None


@prepared.Select
def _user(user_id: int) -> QuerySet[User]:
    return User.objects.filter(pk=user_id)
