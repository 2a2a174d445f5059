import hashlib
import json
import uuid
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from agents.placeholders import KEY, names_a_user, names_in_config
from agents.tool_kinds import KINDS, clean_config, config_keys, protocol_choices
from chatproject.core.encryption import EncryptedField
from chatproject.core.secret_names import is_secret_name

# Values that name no server. Staff who turn a command's log up must not cost every user their key.
_SWITCHES = {"0", "1", "true", "false", "on", "off", "trace", "debug", "info", "warn", "warning", "error"}


def key_recipient(protocol: str, config: dict[str, Any]) -> str:
    """A digest of all that decides who gets a personal key. A command's variables count: one may name its server."""
    deciding = {key: config[key] for key in config_keys(protocol).destination if config.get(key)}
    if variables := {name: value for name, value in config.get("env", {}).items() if value.lower() not in _SWITCHES}:
        deciding["env"] = variables
    return hashlib.sha256(json.dumps([protocol, deciding], sort_keys=True).encode()).hexdigest()


def connection_digest(protocol: str, config: dict[str, Any]) -> str:
    """The same for two services that lead to one place, whatever their names, transports and headers."""
    address = config.get("base_url") or config.get("url")
    if not address:
        return key_recipient(protocol, config)
    return hashlib.sha256(f"{host_of(address)}{urlsplit(address).path.rstrip('/')}".encode()).hexdigest()


def server_of(protocol: str, config: dict[str, Any]) -> str:
    """Wider than a connection: one server can answer at several paths, and its command can be given a new key."""
    if address := config.get("base_url") or config.get("url"):
        return host_of(address)
    if "document" in config:  # a pasted one, whose hosts are known once it has been read
        return hashlib.sha256(json.dumps(config["document"]).encode()).hexdigest()
    settings = {name: value for name, value in config.get("env", {}).items() if not is_secret_name(name)}
    return key_recipient(protocol, config | {"env": settings})


def host_of(address: str) -> str:
    host = urlsplit(address).netloc.rpartition("@")[2].lower()
    return host.removesuffix(":443").removesuffix(":80").removesuffix(".")


class MCPService(models.Model):
    """Where agents take tools from: an MCP server, or another kind in agents/tool_kinds.py."""

    class Approval(models.TextChoices):
        WRITES = "writes", _("Ask, unless the tool is marked read-only")
        ALWAYS = "always", _("Ask")
        NEVER = "never", _("Allow")
        OFF = "off", _("Off")

    class Sharing(models.TextChoices):
        PER_USER = "per_user", _("One connection per user")
        SHARED = "shared", _("One connection for everyone (stateless servers only)")

    name = models.CharField(_("name"), max_length=100, unique=True)
    description = models.CharField(
        _("description"),
        max_length=300,
        blank=True,
        default="",
        db_default="",
        help_text=_("What it is for, in a few words. An agent with many tools decides by this where to look."),
    )
    protocol = models.CharField(_("protocol"), max_length=10, choices=protocol_choices, default="http")
    # Its keys depend on the protocol: see `config_keys` in agents/tool_kinds.py.
    config = EncryptedField(_("configuration"), default=dict)
    oauth = models.BooleanField(
        _("OAuth"), default=False, help_text=_("Each user connects their own account at this service.")
    )
    key_hint = models.CharField(
        _("where to get a key"),
        max_length=500,
        blank=True,
        default="",
        db_default="",
        help_text=_(
            "Put {{user.key}} in a header or variable, and each user enters a key of their own beside this hint. "
            "Their keys are dropped when the address, the command line or a variable changes."
        ),
    )
    approval = models.CharField(
        _("approval"),
        max_length=10,
        choices=Approval,
        default=Approval.WRITES,
        help_text=_("Applies to each tool that has no policy of its own."),
    )
    timeout_seconds = models.FloatField(
        _("timeout"), default=60, validators=[MinValueValidator(0.1)], help_text=_("For one call, in seconds.")
    )
    sharing = models.CharField(_("sharing"), max_length=10, choices=Sharing, default=Sharing.PER_USER)
    is_active = models.BooleanField(_("active"), default=True)

    # The authorization server that was first given the client secret. No other one ever gets it.
    oauth_issuer = models.TextField(blank=True, editable=False)
    # The authorization server that answers at the shared redirect address without naming itself, if this one's does.
    oauth_unnamed_issuer = models.TextField(blank=True, editable=False, default="", db_default="")
    oauth_report = models.JSONField(default=dict, db_default={}, editable=False)  # tools/mcp/oauth/report.py
    pinned_at = models.DateTimeField(_("tools first seen"), null=True, editable=False)
    checked_at = models.DateTimeField(_("last contact"), null=True, editable=False)
    last_error = models.TextField(_("last error"), blank=True, editable=False)
    refused_at = models.DateTimeField(null=True, editable=False)
    last_refusal = models.TextField(
        blank=True, editable=False, default="", db_default=""
    )  # of a call, in its own words
    # The last attempt to connect hung, so turns do not wait for the next one.
    is_stalled = models.BooleanField(default=False, editable=False)
    # Ids start again in a new database, whose users must not find the old one's files in their folders.
    folder_key = models.UUIDField(default=uuid.uuid4, editable=False)

    dropped_keys = dropped_sign_ins = 0  # by this object's last save

    class Meta:
        verbose_name = _("MCP service")
        verbose_name_plural = _("MCP services")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        with transaction.atomic():
            if before := MCPService.objects.select_for_update().filter(pk=self.pk).first():
                self._follow(before)
            super().save(*args, **kwargs)

    @property
    def folder_name(self) -> str:
        return f"{self.pk}-{self.folder_key.hex[:8]}"

    @property
    def connection(self) -> str:
        return connection_digest(self.protocol, self.config)

    @property
    def server(self) -> str:
        return server_of(self.protocol, self.config)

    @property
    def is_personal(self) -> bool:
        return self.oauth or names_a_user(self.config)

    @property
    def takes_key(self) -> bool:
        return KEY in names_in_config(self.config)

    @property
    def save_warnings(self) -> list[str]:
        """What the last save has cost the service's users."""
        warnings = []
        if self.dropped_keys and self.takes_key:
            warnings.append(_("Personal keys dropped: %d. Their users are asked for them again.") % self.dropped_keys)
        elif self.dropped_keys:
            warnings.append(_("Personal keys dropped: %d.") % self.dropped_keys)
        if self.dropped_sign_ins and self.oauth:
            warnings.append(_("Users who must connect their account again: %d.") % self.dropped_sign_ins)
        return warnings

    def clean(self) -> None:
        """Errors are not tied to the `config` field, since forms show its keys as fields of their own."""
        if self.protocol not in KINDS:
            return
        self.config = clean_config(self.protocol, self.config)
        if self.oauth and "oauth" not in KINDS[self.protocol].options:
            raise ValidationError(_("OAuth is for remote MCP servers only."))
        if self.oauth and self.sharing == self.Sharing.SHARED:
            raise ValidationError(_("With OAuth, each user needs a connection of their own."))
        if self.oauth and self.takes_key:
            raise ValidationError(_("Use either OAuth or {{user.key}}."))

    def _follow(self, before: "MCPService") -> None:
        """Keep what connections have recorded since this object was loaded, unless the edit outdates it."""
        self.pinned_at = self.pinned_at or before.pinned_at
        self.oauth_issuer, self.oauth_unnamed_issuer = before.oauth_issuer, before.oauth_unnamed_issuer
        self.oauth_report = before.oauth_report
        if (self.protocol, self.config, self.oauth) != (before.protocol, before.config, before.oauth):
            self.checked_at, self.last_error, self.is_stalled = None, "", False
            self.refused_at, self.last_refusal = None, ""
            self.oauth_report = {}
            self._review_sign_ins(before)
        has_moved = key_recipient(self.protocol, self.config) != key_recipient(before.protocol, before.config)
        if has_moved or not self.takes_key:
            self.dropped_keys = self.personal_keys.all().delete()[0]

    def _review_sign_ins(self, before: "MCPService") -> None:
        connected = self.oauth_records.filter(connected_at__isnull=False)
        connected_before = connected.count()
        chosen = self.config.get("scopes")
        if not self.oauth or any(self.config.get(key) != before.config.get(key) for key in ("url", "client_id")):
            self.oauth_issuer = self.oauth_unnamed_issuer = ""
            self.oauth_records.all().delete()
        elif chosen and set(chosen) != set(before.config.get("scopes", ())):
            for record in self.oauth_records.all():
                record.follow_choice(chosen)
        self.dropped_sign_ins = connected_before - connected.count()
