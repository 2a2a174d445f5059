import hashlib
import secrets
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatproject import prepared

# Django's username rules refuse the brackets, so no person can take this name.
COMMAND_LINE_USERNAME = "(command line)"
# A token's last use is written at most this often, so that a request is normally one read.
LAST_USE_PRECISION = timedelta(minutes=5)


class User(AbstractUser):
    language = models.CharField(_("language"), max_length=10, blank=True, editable=False)  # blank: the browser's
    # Those of `groups` that the last single sign-on granted, and the next may take away.
    provider_groups = models.ManyToManyField(
        "auth.Group", related_name="+", editable=False, verbose_name=_("groups from single sign-on")
    )

    @classmethod
    def command_line(cls) -> "User":
        """The account that `chat` runs as by default. It cannot log in, and may use every agent."""
        return cls.objects.get_or_create(username=COMMAND_LINE_USERNAME, defaults={"password": make_password(None)})[0]

    @property
    def is_command_line(self) -> bool:
        return self.username == COMMAND_LINE_USERNAME


class APITokenManager(models.Manager["APIToken"]):
    def issue(self, user: User, name: str = "", expires_at: datetime | None = None) -> str:
        """Return a new token. Only its hash is kept, so this is the one chance to show it."""
        token = f"ac_{secrets.token_urlsafe(32)}"
        self.create(user=user, name=name, digest=digest_of(token), prefix=token[:8], expires_at=expires_at)
        return token

    def user_for(self, token: str) -> User | None:
        found = _unrevoked_token.one(digest_of(token))
        if not found or found.has_expired or not found.user.is_active or found.user.is_command_line:
            return None
        now = timezone.now()
        if not found.last_used_at or found.last_used_at < now - LAST_USE_PRECISION:
            self.filter(pk=found.pk).update(last_used_at=now)
        return found.user


class APIToken(models.Model):
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="api_tokens", verbose_name=_("user")
    )
    name = models.CharField(_("name"), max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    prefix = models.CharField(_("begins with"), max_length=8, editable=False)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)
    expires_at = models.DateTimeField(_("expires"), null=True, blank=True)
    revoked_at = models.DateTimeField(_("revoked"), null=True, editable=False)
    last_used_at = models.DateTimeField(_("last used"), null=True, editable=False)

    objects = APITokenManager()

    class Meta:
        verbose_name = _("API token")
        verbose_name_plural = _("API tokens")

    def __str__(self) -> str:
        return self.name or f"{self.prefix}…"

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    def revoke(self) -> None:
        self.revoked_at = self.revoked_at or timezone.now()
        self.save(update_fields=["revoked_at"])


@prepared.Select
def _unrevoked_token(digest: str) -> models.QuerySet[APIToken]:
    return APIToken.objects.select_related("user").filter(digest=digest, revoked_at=None)


class PasswordLink(models.Model):
    """An invitation or a password reset that has not been used yet."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="password_links")
    issued_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", null=True)
    digest = models.CharField(max_length=64, unique=True)
    credentials = models.CharField(max_length=64)  # a digest, so that a new password or address ends the link
    expires_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"password link for {self.user}"


def digest_of(secret: str) -> str:
    # Tokens and links are 256 random bits, so a fast, unsalted hash is enough.
    return hashlib.sha256(secret.encode()).hexdigest()
