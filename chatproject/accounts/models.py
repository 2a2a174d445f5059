import hashlib
import re
import secrets
import unicodedata
from copy import copy
from datetime import datetime, timedelta
from typing import Any, ClassVar

from django.conf import settings
from django.contrib.auth import models as auth_models
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX, make_password
from django.db import models, transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _

from chatproject.accounts.lookups import matching
from chatproject.core import prepared
from chatproject.core.database import one_writer
from chatproject.core.updates import announced_update

# Django's username rules refuse a bracket, so no person can take the name of a built-in account.
BUILT_IN_PREFIX = "("
COMMAND_LINE_USERNAME = "(command line)"
# A token's last use is written at most this often, so that a request is normally one read.
LAST_USE_PRECISION = timedelta(minutes=5)
IDENTIFYING_FIELDS = ("username", "email")  # each has a field NAME_confirmed


class UnconfirmedError(Exception):
    """Code has asked `User.as_confirmed()` for a username or address that the person may have chosen."""


class UserManager(auth_models.UserManager):
    def people(self) -> models.QuerySet:
        """Without the built-in accounts, some of which are in a group."""
        return self.exclude(username__startswith=BUILT_IN_PREFIX)

    def with_password(self) -> models.QuerySet:
        return self.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)

    def yet_to_arrive(self) -> models.QuerySet:
        """Accounts that have neither a password nor a first login. A link for one of them is an invitation."""
        return self.filter(password__startswith=UNUSABLE_PASSWORD_PREFIX, last_login=None)

    def at_address(self, email: str) -> models.QuerySet:
        return self.filter(matching("email", email)).exclude(email="")


class User(auth_models.AbstractUser):
    language = models.CharField(_("language"), max_length=10, blank=True, editable=False)  # blank: the browser's
    instructions = models.TextField(_("standing instructions"), blank=True, default="", db_default="", editable=False)
    # Those of `groups` that the last single sign-on granted, and the next may take away.
    provider_groups = models.ManyToManyField(
        "auth.Group", related_name="+", editable=False, verbose_name=_("groups from single sign-on")
    )
    logins_ended_at = models.DateTimeField(null=True, editable=False)
    # Services take {{user.username}} and {{user.email}} as proof of who is asking, so they get only confirmed ones.
    username_confirmed = models.BooleanField(
        _("username confirmed"),
        default=True,
        db_default=True,
        help_text=_("Services may take this person for whoever has this username there."),
    )
    email_confirmed = models.BooleanField(
        _("address confirmed"),
        default=True,
        db_default=True,
        help_text=_("Services may take this person for whoever has this address there."),
    )

    # For an account that runs scripts as a member of a group: the person for whom it does.
    runner = models.ForeignKey("self", models.SET_NULL, null=True, editable=False, related_name="script_members")

    objects: ClassVar[UserManager] = UserManager()

    _withheld_fields: frozenset[str] = frozenset()

    @transaction.atomic
    def save(self, **options: Any) -> None:
        """A change of `is_active` ends the account's logins and tokens, so that reactivating it revives none.

        A new username or address that was another account's before is not confirmed, whoever gives it.
        """
        fields = options.get("update_fields")
        stored = None
        if self.pk and (fields is None or "is_active" in fields):
            stored = User.objects.filter(pk=self.pk).select_for_update(no_key=True).first()
        if stored:
            self.logins_ended_at = stored.logins_ended_at
        written = set(IDENTIFYING_FIELDS if fields is None else fields) - self.get_deferred_fields()
        names = [name for name in IDENTIFYING_FIELDS if name in written]
        for name in names:
            is_new = not stored or getattr(stored, name).casefold() != getattr(self, name).casefold()
            if is_new and HeldName.was_anothers(getattr(self, name), self):
                setattr(self, f"{name}_confirmed", False)
        if fields is not None:
            options["update_fields"] = {*fields, *(f"{name}_confirmed" for name in names)}
        super().save(**options)
        for name in names:
            if getattr(self, name) and getattr(self, f"{name}_confirmed"):
                HeldName.objects.update_or_create(
                    digest=HeldName.digest_of(getattr(self, name)), defaults={"user": self}
                )
        if stored and stored.is_active != self.is_active:
            self.end_logins()
            announced_update(self.api_tokens.filter(revoked_at=None), revoked_at=timezone.now())

    @property
    def unconfirmed_fields(self) -> frozenset[str]:
        filled = (name for name in IDENTIFYING_FIELDS if getattr(self, name))
        return frozenset(name for name in filled if not getattr(self, f"{name}_confirmed"))

    def as_confirmed(self) -> "User":
        """A copy that raises UnconfirmedError when an unconfirmed username or address is read. It can be saved."""
        user = copy(self)
        user._withheld_fields = self._withheld_fields or self.unconfirmed_fields
        for name in user._withheld_fields:
            vars(user).pop(name, None)  # to Django it is now deferred, and reading it calls refresh_from_db
        return user

    def refresh_from_db(self, using: str | None = None, fields: Any = None, from_queryset: Any = None) -> None:
        if self._withheld_fields.intersection(fields or ()):
            raise UnconfirmedError
        super().refresh_from_db(using, fields, from_queryset)

    def end_logins(self) -> None:
        """Log out every browser, and end the links that would let one in again."""
        self.logins_ended_at = now = timezone.now()
        User.objects.filter(pk=self.pk).update(logins_ended_at=now)
        self.password_links.update(expires_at=now)

    def get_session_auth_hash(self) -> str:
        """What a login must hold to be valid. Django's own changes only with the password."""
        of_password = super().get_session_auth_hash()
        if not self.logins_ended_at:
            return of_password
        return salted_hmac(of_password, str(self.logins_ended_at.timestamp()), algorithm="sha256").hexdigest()

    @classmethod
    def command_line(cls) -> "User":
        """The account that `chat` runs as by default. It cannot log in, and may use every agent."""
        return cls.objects.get_or_create(username=COMMAND_LINE_USERNAME, defaults={"password": make_password(None)})[0]

    @property
    def is_built_in(self) -> bool:
        """The command line's account, or one that runs scripts as a member of a group. Nobody can log in as it."""
        return self.username.startswith(BUILT_IN_PREFIX)

    @property
    def payer_id(self) -> int:
        """Whose usage and budgets its turns count under. Running a script as a group gives nobody a second budget."""
        return self.runner_id or self.pk

    @property
    def is_command_line(self) -> bool:
        return self.username == COMMAND_LINE_USERNAME

    @property
    def is_yet_to_arrive(self) -> bool:
        return not (self.has_usable_password() or self.last_login)


class HeldName(models.Model):
    """Who last had a username or address confirmed. Services may keep data under it long after the account is gone."""

    digest = models.CharField(max_length=64, unique=True)  # so that a deleted person's address is not kept
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, related_name="+", null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.digest

    @staticmethod
    def digest_of(name: str) -> str:
        """The same for spellings that differ in case, width or accents, which many databases take for equal."""
        letters = unicodedata.normalize("NFKD", name.casefold())
        return digest_of(re.sub("[\u0300-\u036f]", "", letters).casefold())

    @classmethod
    def was_anothers(cls, name: str, user: User) -> bool:
        held = cls.objects.filter(digest=cls.digest_of(name)).first()
        return held is not None and (held.user_id is None or held.user_id != user.pk)


class APITokenManager(models.Manager["APIToken"]):
    def issue(self, user: User, name: str = "", expires_at: datetime | None = None) -> str:
        """Return a new token. Only its hash is kept, so this is the one chance to show it."""
        token = f"ac_{secrets.token_urlsafe(32)}"
        self.create(user=user, name=name, digest=digest_of(token), prefix=token[:8], expires_at=expires_at)
        return token

    def working(self, token: str) -> "APIToken | None":
        found = _unrevoked_token.one(digest_of(token))
        if not found or found.has_expired or not found.user.is_active or found.user.is_built_in:
            return None
        return found

    def user_for(self, token: str) -> User | None:
        found = self.working(token)
        if not found:
            return None
        now = timezone.now()
        if not found.last_used_at or found.last_used_at < now - LAST_USE_PRECISION:
            with one_writer:
                _note_use(found.pk, now)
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

    @transaction.atomic
    def revoke(self) -> None:
        self.revoked_at = self.revoked_at or timezone.now()
        self.save(update_fields=["revoked_at"])


@prepared.Update
def _note_use(token_id: int, now: datetime) -> tuple[models.QuerySet[APIToken], dict[str, Any]]:
    return APIToken.objects.filter(pk=token_id), {"last_used_at": now}


@prepared.Select
def _unrevoked_token(digest: str) -> models.QuerySet[APIToken]:
    return APIToken.objects.select_related("user").filter(digest=digest, revoked_at=None)


class PasswordLink(models.Model):
    """An invitation or a password reset. Using it changes the password, which ends it."""

    class Mail(models.TextChoices):
        SENDING = "sending"
        SENT = "sent"
        FAILED = "failed"

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="password_links")
    issued_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, related_name="+", null=True)
    is_from_staff = models.BooleanField(default=False)  # outlasts `issued_by`
    mail = models.CharField(max_length=10, choices=Mail, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    credentials = models.CharField(max_length=64)  # a digest, so that a new password or address ends the link
    expires_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"password link for {self.user}"


class Applicant(models.Model):
    """Somebody who signed in at the provider, has no account, and waits for staff."""

    issuer = models.CharField(max_length=200)
    subject = models.CharField(max_length=255)
    username = models.CharField(_("name at the provider"), max_length=150, blank=True)
    first_name = models.CharField(_("first name"), max_length=150, blank=True)
    last_name = models.CharField(_("last name"), max_length=150, blank=True)
    email = models.CharField(_("email address"), max_length=254, blank=True)
    is_verified = models.BooleanField(_("address verified"), null=True)
    last_tried_at = models.DateTimeField(_("last tried"), auto_now=True)

    TOLD_BY_PROVIDER = ("username", "first_name", "last_name", "email", "is_verified")

    class Meta:
        default_permissions = ()  # admitting somebody is adding a user
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_applicant_per_identity")]

    def __str__(self) -> str:
        return self.email or self.username or self.subject


class OutsideID(models.Model):
    """What the single sign-on provider calls a group, where that is not its name."""

    group = models.OneToOneField("auth.Group", models.CASCADE, related_name="outside_id")
    value = models.CharField(max_length=255)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.value


def digest_of(secret: str) -> str:
    # Tokens and links are 256 random bits, so a fast, unsalted hash is enough.
    return hashlib.sha256(secret.encode()).hexdigest()


class OutgoingMail(models.Model):
    """A mail that has yet to be sent: see outbox.py."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    subject = models.TextField()
    body = models.TextField()
    path = models.TextField()  # of the link that ends it
    due_at = models.DateTimeField(default=timezone.now, db_index=True)
    attempts = models.PositiveSmallIntegerField(default=0)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"#{self.pk}"
