"""The admin's forms for users, groups and tokens."""

from datetime import datetime
from typing import Any

from django import forms
from django.contrib.auth import forms as auth_forms
from django.contrib.auth.hashers import is_password_usable
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatproject.accounts import identities, privileges
from chatproject.accounts.lookups import matching
from chatproject.accounts.models import IDENTIFYING_FIELDS, OutsideID, User

LAST_SUPERUSER = _("Nobody would be left to run the admin. Make another active superuser first.")
HELD_BEFORE = _(
    "Another account has had that username or address, or one much like it, so services are not told it. "
    "If this person may have what services keep under it, confirm it on their page."
)


class UniqueName(forms.ModelForm):
    def clean_username(self) -> str:
        """Case does not matter at the login, so it cannot tell two accounts apart."""
        username = self.cleaned_data["username"]
        others = User.objects.filter(matching("username", username)).exclude(pk=self.instance.pk)
        if "username" in self.changed_data and others.exists():
            raise self.instance.unique_error_message(User, ["username"])
        return username


class UserCreationForm(UniqueName, auth_forms.AdminUserCreationForm):
    pass


class PasswordStatus(auth_forms.ReadOnlyPasswordHashWidget):
    """Django's widget shows the beginning of the salt and the hash."""

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        context = super().get_context(name, value, attrs)
        if value and is_password_usable(value):
            context["summary"] = [{"label": _("A password is set.")}]
        return context


class UserChangeForm(UniqueName, auth_forms.UserChangeForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if password := self.fields.get("password"):
            password.widget, password.help_text = PasswordStatus(), ""

    def clean_email(self) -> str:
        """Or staff could give themselves the address of an account that outranks theirs."""
        email = self.cleaned_data["email"]
        holder = User.objects.at_address(email).exclude(pk=self.instance.pk).first()
        if holder and "email" in self.changed_data:
            raise forms.ValidationError(_("The account “%s” has that address.") % holder)
        return email

    def _check_confirmations(self) -> None:
        """A name is never confirmed for two accounts at once."""
        for name in IDENTIFYING_FIELDS:
            box = f"{name}_confirmed"
            if box in self.changed_data and self.cleaned_data.get(box) and self.cleaned_data.get(name):
                others = User.objects.filter(matching(name, self.cleaned_data[name]), **{box: True})
                if holder := others.exclude(pk=self.instance.pk).first():
                    self.add_error(box, _("It is confirmed for the account “%s”.") % holder)

    def clean(self) -> dict[str, Any] | None:
        self._check_confirmations()
        stays = all(self.cleaned_data.get(flag, True) for flag in ("is_active", "is_staff", "is_superuser"))
        if not stays and privileges.leaves_no_superuser([self.instance]):
            self.add_error(None, LAST_SUPERUSER)
        return super().clean()


class PasswordForm(auth_forms.AdminPasswordChangeForm):
    def clean(self) -> dict[str, Any] | None:
        cleaned = super().clean()
        has_identity = identities.usable_by(self.user).exists()
        has_way_in = self.cleaned_data["set_usable_password"] or has_identity
        if not has_way_in and privileges.leaves_no_superuser([self.user]):
            self.add_error("usable_password", LAST_SUPERUSER)
        return cleaned


class GroupForm(forms.ModelForm):
    outside_id = forms.CharField(
        label=_("Outside ID"),
        max_length=255,
        required=False,
        widget=forms.TextInput({"class": "vTextField"}),
        help_text=_("What single sign-on sends for this group, if not its name. Entra sends a group’s object ID."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["outside_id"] = str(getattr(self.instance, "outside_id", ""))

    def save_outside_id(self) -> None:
        if value := self.cleaned_data["outside_id"]:
            OutsideID.objects.update_or_create(group=self.instance, defaults={"value": value})
        else:
            OutsideID.objects.filter(group=self.instance).delete()


class TokenForm(forms.ModelForm):
    def clean_expires_at(self) -> datetime | None:
        expires_at = self.cleaned_data["expires_at"]
        if expires_at and expires_at <= timezone.now():
            raise forms.ValidationError(_("That time has passed, so the token would never work."))
        return expires_at
