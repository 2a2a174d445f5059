"""A person's language, where no browser says which it is."""

from contextlib import AbstractContextManager

from django.conf import settings
from django.utils import translation

from chatproject.accounts.models import User


def in_language_of(user: User, otherwise: str | None = None) -> AbstractContextManager[None]:
    """The one that they chose on their account page, or else `otherwise`, or else the server's."""
    return translation.override(user.language or otherwise or settings.LANGUAGE_CODE)
