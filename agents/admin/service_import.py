"""Paste another client's MCP configuration, preview it, and import it."""

from dataclasses import asdict, dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.decorators import method_decorator
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views import View
from django.views.decorators.debug import sensitive_post_parameters

from agents.admin.fields import secret_field
from agents.admin.sealed_secrets import seal, unseal
from agents.config.blanks import Blank, blanks_in, fill_blanks
from agents.config.pasted import PastedServer, read_servers
from agents.config.secrets import shown_destination
from agents.models import MCPService
from agents.tool_kinds import clean_config
from chatproject.admin.double_clicks import respond_once
from chatproject.admin.pages import admin_page
from chatproject.core.masking import SECRET_MAPS


@dataclass
class Row:
    server: PastedServer
    form: forms.Form

    @property
    def address(self) -> str:
        return shown_destination(self.server.config)

    @property
    def secret_names(self) -> list[str]:
        names = [name for key in SECRET_MAPS for name in self.server.config.get(key, {})]
        return [*names, "client_secret"] if "client_secret" in self.server.config else names


class ServerForm(forms.Form):
    """One server of the preview: whether to import it, its name, and a value for each blank."""

    def __init__(self, server: PastedServer, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.server, self.blanks = server, blanks_in(server.config)
        self.service: MCPService | None = None
        self.fields["wanted"] = forms.BooleanField(label=_("Import"), required=False, initial=True)
        self.fields["name"] = forms.CharField(label=_("Name"), required=False, initial=server.name)
        for index, blank in enumerate(self.blanks):
            self.fields[f"answer{index}"] = _answer_field(blank, server.hints.get(blank.name, ""))

    def clean(self) -> None:
        data, server = self.cleaned_data, self.server
        if data["wanted"] and not self.errors:
            answers = {blank: data[f"answer{index}"] for index, blank in enumerate(self.blanks)}
            self.service = _service(server, data["name"], answers)


def _answer_field(blank: Blank, hint: str) -> forms.CharField:
    field = secret_field(blank.name, hint or (blank.place and _("In %s") % blank.place))
    if not blank.is_secret:  # seen while it is typed, yet never sent back
        field.widget.input_type = "text"
    return field


def _service(server: PastedServer, name: str, answers: dict[Blank, str]) -> MCPService:
    config = fill_blanks(server.config, answers)
    service = MCPService(name=name, protocol=server.protocol, config=config, oauth=server.oauth)
    service.is_active = server.is_active and all(answers.values())
    if not name:
        raise ValidationError(_("Give it a name."))
    try:
        service.full_clean()
    except ValidationError as error:
        raise ValidationError(error.messages) from None
    return service


@method_decorator(sensitive_post_parameters(), name="dispatch")
class ImportView(View):
    model_admin: Any = None

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if not self.model_admin.has_add_permission(request):
            raise PermissionDenied
        return super().dispatch(request, *args, **kwargs)

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.page("import.html")

    def post(self, request: HttpRequest) -> HttpResponse:
        return respond_once(request, lambda: self.preview_or_import(request))

    def preview_or_import(self, request: HttpRequest) -> HttpResponse:
        confirmed = "sealed" in request.POST
        try:
            if confirmed:
                servers = self.previewed(request.POST["sealed"])
            else:
                servers = read_servers(request.POST.get("text", ""))
        except ValidationError as error:
            return self.page("import.html", problems=error.messages)  # without the text, which holds secrets
        rows = [self.row(server, index, confirmed) for index, server in enumerate(servers)]
        offered = [row.form for row in rows if not row.server.problem]
        if confirmed and self.save(offered):
            may_list = self.model_admin.has_view_or_change_permission(request)
            return redirect("admin:agents_mcpservice_changelist" if may_list else "admin:index")
        sealed = seal([asdict(server) for server in servers], request.user)
        return self.page("import_preview.html", rows=rows, offered=offered, sealed=sealed, failed=confirmed)

    def row(self, server: PastedServer, index: int, confirmed: bool) -> Row:
        if not server.problem and not self.model_admin.may_use(self.request, server.protocol):
            server.problem = _("It runs a command on this server, so only a superuser can import it.")
        if not (server.problem or blanks_in(server.config)):
            try:
                clean_config(server.protocol, fill_blanks(server.config, {}))
            except ValidationError as error:
                server.problem = " ".join(error.messages)
        form = ServerForm(server, self.request.POST if confirmed else None, prefix=str(index))
        if MCPService.objects.filter(name=server.name).exists():
            form.fields["wanted"].initial = False
            form.fields["name"].help_text = _("A service of this name exists. Choose another to import this one too.")
        return Row(server, form)

    @transaction.atomic
    def save(self, offered: list[Any]) -> bool:
        """All or nothing. Each is saved before the next is checked, so that two cannot take one name."""
        saved = []
        for form in offered:
            if form.is_valid() and form.service:
                form.service.save()
                self.model_admin.log_addition(self.request, form.service, [{"added": {}}])
                saved.append(form.service)
        if any(form.errors for form in offered):
            transaction.set_rollback(True)
            return False
        done = ngettext("Imported %d service.", "Imported %d services.", len(saved))
        messages.success(self.request, done % len(saved))
        if inactive := [service.name for service in saved if not service.is_active]:
            messages.warning(self.request, _("These are inactive: %s.") % ", ".join(inactive))
        return True

    def previewed(self, sealed: str) -> list[PastedServer]:
        if (servers := unseal(sealed, self.request.user)) is None:
            raise ValidationError(_("The preview has expired."))
        return [PastedServer(**item) for item in servers]

    def page(self, template: str, **context: Any) -> HttpResponse:
        context |= {"title": _("Import MCP services")}
        return admin_page(self.request, MCPService, f"admin/agents/mcpservice/{template}", context)
