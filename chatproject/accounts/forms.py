from datetime import timedelta
from typing import Any

from allauth.account import forms as allauth_forms
from django import forms
from django.conf import settings
from django.contrib.auth import forms as auth_forms
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatproject.accounts.models import APIToken, User

MAX_TOKENS = 100  # as many as one page can list
MAX_INSTRUCTION_CHARS = 2000  # every request to a model carries them


class LoginForm(allauth_forms.LoginForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Django's own fields, so that a name and a password are read here as they were when they were set.
        password = auth_forms.AuthenticationForm().fields["password"]
        login = auth_forms.UsernameField(label=_("Username or email address"), max_length=254)
        login.widget.attrs["autofocus"] = True
        self.fields = {"login": login, "password": password}


class ForgottenPasswordForm(forms.Form):
    email = forms.EmailField(label=_("Email address"), widget=forms.EmailInput({"autocomplete": "email"}))


class BriefHelp(forms.Form):
    """One line where Django lists every rule. A broken rule is still named in the error."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["new_password1"].help_text = _("At least 8 characters, and neither common nor like your name.")
        self.fields["new_password2"].help_text = ""
        for field in self.fields.values():
            field.widget.attrs.pop("autofocus", None)


class SetPasswordForm(BriefHelp, auth_forms.SetPasswordForm):
    pass


class ChangePasswordForm(BriefHelp, auth_forms.PasswordChangeForm):
    pass


class LanguageForm(forms.Form):
    language = forms.ChoiceField(
        label=_("Show Agent Chat in"),
        choices=[("", _("Browser default")), *settings.LANGUAGES],
        required=False,
    )


class InstructionsForm(forms.Form):
    # Without `maxlength`, with which a browser cuts a pasted text and says nothing.
    instructions = forms.CharField(
        label=_("What should agents know about you?"), required=False, widget=forms.Textarea({"rows": 5, "dir": "auto"})
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["instructions"].help_text = _("Up to %s characters.") % f"{MAX_INSTRUCTION_CHARS:,}"

    def clean_instructions(self) -> str:
        text = self.cleaned_data["instructions"].replace("\r\n", "\n")  # browsers send CRLF
        if len(text) > MAX_INSTRUCTION_CHARS:
            figures = {"length": f"{len(text):,}", "limit": f"{MAX_INSTRUCTION_CHARS:,}"}
            raise forms.ValidationError(_("This has %(length)s characters, and the limit is %(limit)s.") % figures)
        return text


class TokenForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=100)
    days = forms.TypedChoiceField(
        label=_("Expires"),
        choices=[(30, _("In 30 days")), (90, _("In 90 days")), (365, _("In a year")), ("", _("Never"))],
        coerce=int,
        empty_value=None,
        initial=90,
        required=False,
    )

    def __init__(self, user: User, *args: Any) -> None:
        super().__init__(*args)
        self.user = user

    def clean(self) -> None:
        if self.user.api_tokens.filter(revoked_at=None).count() >= MAX_TOKENS:
            raise forms.ValidationError(_("You have %d tokens, which is the most. Revoke one first.") % MAX_TOKENS)

    def issue(self) -> str:
        """Raises ValidationError if the form has errors."""
        if not self.is_valid():
            raise forms.ValidationError(self.errors)
        days = self.cleaned_data["days"]
        expires_at = timezone.now() + timedelta(days) if days else None
        return APIToken.objects.issue(self.user, self.cleaned_data["name"], expires_at)
