"""Text in Django's admin that Django's own Chinese catalogue lacks. Only scripts/translate reads this file."""

from django.utils.translation import gettext_noop

gettext_noop("Model name")
gettext_noop("Add link")
gettext_noop("Change or view list link")
gettext_noop("After you’ve created a user, you’ll be able to edit more user options.")
