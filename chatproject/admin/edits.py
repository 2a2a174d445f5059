"""The guard against lost updates, for every form that staff edit.

A page carries a fingerprint of each input. On a save, an input that this person left alone takes the value that is
stored by now, before the form is validated. One that they and somebody else both changed is a conflict: nothing is
saved, and the page comes back with the difference.
"""

import json
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.admin.options import get_content_type_for_model
from django.contrib.admin.utils import flatten_fieldsets, unquote
from django.core import signing
from django.core.exceptions import BadRequest
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from chatproject.admin import held_forms, visits
from chatproject.admin.double_clicks import SavesOnce
from chatproject.admin.inputs import Input, Sent, inputs_of
from chatproject.admin.pages import admin_page
from chatproject.core.differences import Difference, compare

SEEN_FIELD = "_seen"


@dataclass
class Seen:
    """What a page showed. It travels in a hidden field."""

    at: float
    shown: dict[str, str]  # tells whether this person edited an input
    versions: dict[str, str]  # tells whether somebody else did, also in a part that no page shows
    outdated: list[str] = field(default_factory=list)  # after Back: what has changed since the page was first opened

    def signed(self) -> str:
        return signing.dumps(asdict(self), salt=__name__, compress=True)

    @classmethod
    def sent_with(cls, request: HttpRequest) -> "Seen":
        try:
            return cls(**signing.loads(request.POST[SEEN_FIELD], salt=__name__))
        except signing.BadSignature:
            raise BadRequest("The form was damaged on its way.") from None

    def is_edited(self, each: Input) -> bool:
        return each.name in self.shown and _fingerprint(each.typed) != self.shown[each.name]

    def changed_since(self, versions: dict[str, str]) -> list[str]:
        return [name for name, version in self.versions.items() if versions.get(name) != version]


@dataclass
class Edit:
    """What the guard has found out about one request."""

    seen: Seen  # for the page that answers it
    changed_meanwhile: set[str] = field(default_factory=set)
    edited: set[str] = field(default_factory=set)
    merged: list[str] = field(default_factory=list)  # the labels of inputs that took somebody else's value
    conflicts: list[Difference] = field(default_factory=list)
    editors: list[str] = field(default_factory=list)


def changed_meanwhile(request: HttpRequest, name: str) -> bool:
    """Whether an input, or a part of `unshown_state`, has changed since the page of this save was opened."""
    edit = getattr(request, "edit", None)
    return bool(edit and name in edit.changed_meanwhile)


class GuardsEdits(SavesOnce):
    # Whoever edits the key means it for these values as their page showed them, so those are not merged.
    meant_for: dict[str, list[str]] = {}

    def unshown_state(self, form: Any) -> dict[str, Any]:
        """Under an input's name, the secret behind it. Under another name, a fact for `changed_meanwhile`."""
        return {}

    def masked(self, form: Any, texts: dict[str, str]) -> dict[str, str]:
        """What to show in place of the texts of those inputs that may hold secrets."""
        return {}

    def editors_since(self, obj: Any, moment: datetime) -> set[str]:
        entries = LogEntry.objects.filter(content_type=get_content_type_for_model(obj), object_id=str(obj.pk))
        saves = entries.filter(action_flag=CHANGE, action_time__gt=moment).exclude(change_message="[]")
        return {entry.user.get_username() for entry in saves.select_related("user")}

    def changeform_view(
        self, request: Any, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        if request.method == "GET" and (held := held_forms.take_back(request)):
            request.FILES  # noqa: B018 - Django parses the body when these are first read, which would empty POST again
            # It goes the way of a save, so that it is merged and its secrets are hidden. `get_form` refuses it.
            request.method, request.POST, request.held_by = "POST", held, self
        if visits.VISIT_VAR in request.GET:
            form_url = request.get_full_path()  # or Django would keep only a list's filters in it
        if object_id and request.method == "GET" and (elsewhere := self._open(request, object_id)):
            return elsewhere
        return super().changeform_view(request, object_id, form_url, extra_context)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        """For a save, this is the first step inside its transaction. So the row is locked and merged here."""
        obj = super().get_object(request, object_id, from_field)
        route = request.resolver_match.url_name if request.resolver_match else None
        is_save = request.method == "POST" and route == f"{self.opts.app_label}_{self.opts.model_name}_change"
        if not (obj and is_save and transaction.get_connection().in_atomic_block) or hasattr(request, "edit"):
            return obj
        list(self.model._base_manager.select_for_update(no_key=True).filter(pk=obj.pk).values("pk"))
        obj = super().get_object(request, object_id, from_field)  # as whoever held the lock left it
        if obj and self.has_change_permission(request, obj):
            self._merge(request, obj)
        return obj

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form_class: Any = super().get_form(request, obj, change, **kwargs)
        edit = getattr(request, "edit", None)
        if edit and edit.conflicts:
            refusal = _("Nothing was saved. What you entered is still in the form below.")
        elif getattr(request, "held_by", None) is self:  # a page can also hold the forms of other admins
            refusal = _("Your login had expired, so nothing was saved yet. What you entered is below: save it again.")
        else:
            return form_class

        class RefusedForm(form_class):
            def full_clean(self) -> None:
                super().full_clean()
                self.add_error(None, refusal)

        return RefusedForm

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        """This comes last in a save."""
        if edit := getattr(request, "edit", None):
            self._note_own_changes(request, obj, edit)
            if edit.merged:
                kept = _("These were changed while you were editing, and keep their new values: %s.")
                self.message_user(request, kept % ", ".join(edit.merged))
        return super().log_change(request, obj, message)

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        edit = getattr(request, "edit", None)
        if edit and edit.seen.outdated:
            formsets = [inline.formset for inline in context["inline_admin_formsets"]]
            for each in inputs_of(context["adminform"].form, formsets):
                if each.name in edit.seen.outdated:
                    each.keep_from_being_restored()
        context |= {"edit": edit, "author_mark": held_forms.author_mark(request)}
        return super().render_change_form(request, context, *args, **kwargs)

    def _get_obj_does_not_exist_redirect(self, request: HttpRequest, opts: Any, object_id: str) -> HttpResponse:
        """Django's answer when the row is gone. A save gets back what it would have changed."""
        if SEEN_FIELD not in request.POST:
            return super()._get_obj_does_not_exist_redirect(request, opts, object_id)  # type: ignore[misc]
        seen, form = Seen.sent_with(request), self.get_form(request)(request.POST)
        edited = [each for each in inputs_of(form) if seen.is_edited(each)]
        changes = [(each.label, self._shown(form, each, each.typed)) for each in edited]
        context = {"title": _("Nothing was saved"), "changes": [each for each in changes if each[1]]}
        return admin_page(request, self.model, "admin/deleted_meanwhile.html", context)

    def _open(self, request: Any, object_id: str) -> HttpResponse | None:
        """Returns a redirect if the browser has to get the page from an address of its own."""
        obj = self.get_object(request, unquote(object_id))
        if not obj or not self.has_change_permission(request, obj):
            return None
        # Read before the page's values are, so that a save in between can only add a conflict.
        form, inputs = self._inputs(request, obj)
        seen, visit = self._seen(form, inputs), visits.visit_of(request)
        if visit and (outdated := seen.changed_since(visit.versions)):
            if visits.is_reload(request):  # the old visit stays as it is, since another tab may have its address
                return HttpResponseRedirect(visits.start_visit(request, seen.versions))
            seen.at, seen.outdated = visit.seen_at.timestamp(), outdated
            if labels := [each.label for each in inputs if each.name in outdated]:
                self.message_user(request, _("Changed since you first opened this page: %s.") % ", ".join(labels))
        if not visit and visits.is_from_browser(request):
            return HttpResponseRedirect(visits.start_visit(request, seen.versions))
        request.edit = Edit(seen)
        return None

    def _merge(self, request: Any, obj: Any) -> None:
        form, inputs = self._inputs(request, obj, request.POST)
        edit = request.edit = Edit(self._seen(form, inputs))
        if SEEN_FIELD not in request.POST:  # from a program that read no page
            return
        seen = Seen.sent_with(request)
        edit.changed_meanwhile = {*seen.outdated, *edit.seen.changed_since(seen.versions)}
        # If the page comes back, it has every input's present value or its difference, but none of these facts.
        edit.seen.outdated = sorted(edit.changed_meanwhile - edit.seen.shown.keys())

        edit.edited = {each.name for each in inputs if seen.is_edited(each)}
        edit.edited |= {other for name in edit.edited for other in self.meant_for.get(name, ())}
        data, contested = request.POST.copy(), []
        for each in inputs:
            if each.name not in edit.changed_meanwhile or each.typed == each.stored:
                continue
            if each.name in edit.edited:
                contested.append(each)
            else:
                each.put_stored(data)
                edit.merged.append(each.label)
        request.POST = data
        if contested:
            edit.conflicts = [self._difference(form, each) for each in contested]
            edit.editors = sorted(self.editors_since(obj, datetime.fromtimestamp(seen.at, UTC)))

    def _note_own_changes(self, request: HttpRequest, obj: Any, edit: Edit) -> None:
        """After Back, these are no conflict. Other people's still are, since the browser restores what came before."""
        if not (visit := visits.visit_of(request)):
            return
        saved = self._seen(*self._inputs(request, self.model._base_manager.get(pk=obj.pk)))
        theirs = set(edit.seen.changed_since(visit.versions)) - edit.edited
        visit.versions |= {name: version for name, version in saved.versions.items() if name not in theirs}
        # Whoever made those changes is looked up from `seen_at` on, so that moves only if there are none.
        visit.save(update_fields=["versions"] if theirs else None)

    def _inputs(self, request: HttpRequest, obj: Any, data: QueryDict | None = None) -> tuple[Any, list[Input]]:
        """The page's form, and its inputs with those of its inline rows. Nothing is validated, so `obj` stays as is."""
        names = flatten_fieldsets(self.get_fieldsets(request, obj))
        form = self.get_form(request, obj, change=True, fields=names)(data, instance=obj)
        formsets = [
            formset_class(data, instance=obj, queryset=inline.get_queryset(request))
            for formset_class, inline in self.get_formsets_with_inlines(request, obj)
        ]
        return form, inputs_of(form, formsets)

    def _seen(self, form: Any, inputs: list[Input]) -> Seen:
        unshown = self.unshown_state(form)
        versions = {name: _fingerprint(value) for name, value in unshown.items()}
        for each in inputs:
            # With its row, since an inline's inputs are named by position, and Back restores them by name.
            versions[each.name] = _fingerprint([each.row.pk, each.stored, unshown.get(each.name)])
        return Seen(timezone.now().timestamp(), {each.name: _fingerprint(each.stored) for each in inputs}, versions)

    def _difference(self, form: Any, contested: Input) -> Difference:
        """Without lines if only a secret differs."""
        sides = []
        for sent in (contested.stored, contested.typed):
            text = self._shown(form, contested, sent)
            sides.append(text.split("\n") if text else [])
        return Difference(contested.label, list(compare(*sides)) if sides[0] != sides[1] else [])

    def _shown(self, form: Any, each: Input, sent: Sent) -> str:
        text = each.readable(sent)
        return self.masked(form, {each.name: text}).get(each.name, text)


def _fingerprint(value: Any) -> str:
    """Keyed, so that a page gives no way to test a guess at a secret."""
    return salted_hmac(__name__, json.dumps(value, sort_keys=True, default=str), algorithm="sha256").hexdigest()[:12]
