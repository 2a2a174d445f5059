import hashlib
import secrets

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils.translation import gettext_lazy as _

# Django's username rules refuse the brackets, so no person can take this name.
COMMAND_LINE_USERNAME = "(command line)"


class User(AbstractUser):
    @classmethod
    def command_line(cls) -> "User":
        """The account that `chat` runs as by default. It cannot log in, and may use every agent."""
        return cls.objects.get_or_create(username=COMMAND_LINE_USERNAME, defaults={"password": make_password(None)})[0]

    @property
    def is_command_line(self) -> bool:
        return self.username == COMMAND_LINE_USERNAME


class APITokenManager(models.Manager["APIToken"]):
    def issue(self, user: User, name: str = "") -> str:
        """Return a new token. Only its hash is kept, so this is the one chance to show it."""
        token = f"ac_{secrets.token_urlsafe(32)}"
        self.create(user=user, name=name, digest=_digest(token), prefix=token[:8])
        return token

    def user_for(self, token: str) -> User | None:
        return User.objects.filter(api_tokens__digest=_digest(token), is_active=True).first()


class APIToken(models.Model):
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="api_tokens", verbose_name=_("user")
    )
    name = models.CharField(_("name"), max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    prefix = models.CharField(_("begins with"), max_length=8, editable=False)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    objects = APITokenManager()

    class Meta:
        verbose_name = _("API token")
        verbose_name_plural = _("API tokens")

    def __str__(self) -> str:
        return self.name or f"{self.prefix}…"


def _digest(token: str) -> str:
    # A token is 256 random bits, so a fast, unsalted hash is enough.
    return hashlib.sha256(token.encode()).hexdigest()
