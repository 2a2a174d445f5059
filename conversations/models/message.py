from dataclasses import asdict
from typing import Any, TypedDict

from django.db import models
from django.utils import timezone
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _

from agents.runtime.parts import Part, ToolProgress, dump_parts, load_parts
from agents.runtime.positions import extent, parts_after
from agents.runtime.reply import Call, Reply, merged
from agents.runtime.sources import dump_sources
from chatproject.core import prepared
from conversations.models.turn import Status


class Delivery(TypedDict):
    """What a webhook was sent. It is a stranger's text, so it never becomes part of a message's `content`."""

    body: str
    media_type: str
    event: str


class MessageQuerySet(models.QuerySet["Message"]):
    def current(self) -> "MessageQuerySet":
        """The branch that the user sees, oldest first. A child's id is always above its parent's."""
        return self.filter(is_current=True).order_by("pk")

    def hide(self) -> None:
        """Take these messages off the current branch."""
        self.filter(is_current=True).update(is_current=False, hidden_at=timezone.now())


class Message(models.Model):
    """A node in a session's tree: editing or regenerating adds a sibling and keeps the original."""

    class Role(models.TextChoices):
        USER = "user", _("User")
        ASSISTANT = "assistant", _("Assistant")

    session = models.ForeignKey("Session", models.CASCADE, related_name="messages", verbose_name=_("session"))
    # Messages only go with their whole session. CASCADE would walk the chain one level per query.
    parent = models.ForeignKey("self", models.DO_NOTHING, null=True, related_name="children", editable=False)
    is_current = models.BooleanField(_("on the current branch"), default=True)
    hidden_at = models.DateTimeField(null=True, editable=False)  # when it last left the current branch
    role = models.CharField(_("role"), max_length=10, choices=Role)
    content = models.TextField(_("content"), blank=True)  # for a reply, its text parts joined
    parts = models.JSONField(default=list, editable=False)
    # The passages among its parts again, so that a later turn learns their numbers without reading every result.
    # Null if never stored: with a default, adding the column would make SQLite copy the whole table.
    passages = models.JSONField(null=True, editable=False)
    # For a user's message that came from a shared chat, and so is another person's words. Otherwise null.
    is_copied = models.BooleanField(null=True, editable=False)
    delivery = models.JSONField(null=True, editable=False)  # a Delivery, in a message that a webhook sent
    # Each a number or "draft". A reply has several if it was resumed after its agent had changed.
    agent_versions = models.JSONField(default=list, editable=False)
    created_at = models.DateTimeField(_("created"), default=timezone.now, editable=False)

    has_files: bool  # an export's query tells

    objects = MessageQuerySet.as_manager()

    class Meta:
        verbose_name = _("message")
        verbose_name_plural = _("messages")
        indexes = [models.Index(fields=["session", "id"], name="messages_in_order")]
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.get_role_display()} #{self.pk}"

    @property
    def is_reply(self) -> bool:
        return self.role == self.Role.ASSISTANT

    @property
    def user_message(self) -> "Message":
        """The user's message that this reply answers."""
        assert self.parent
        return self.parent

    @property
    def status(self) -> str:
        return self.turn.status if self.is_reply else Status.COMPLETE

    @cached_property
    def reply(self) -> Reply:
        """The reply as far as it is saved. Select the turn along with the message, so that the two agree."""
        reply = Reply(self.saved_parts() if self.status == Status.RUNNING else load_parts(self.parts))
        if self.status not in Status.active():
            reply.close_calls()
        return reply

    @property
    def text(self) -> str:
        return self.reply.text if self.status == Status.RUNNING else self.content

    @property
    def model_name(self) -> str:
        """The model of a reply's last round, which is the fallback's if that answered."""
        return rounds[-1].model if (rounds := self.reply.rounds) else ""

    @property
    def meta(self) -> dict[str, Any]:
        if not self.is_reply:
            return {"webhook": self.delivery} if self.delivery else {}
        optional = {
            "mcp_tool_runs": [_run(call) for call in self.reply.calls.values() if call.started or call.end],
            "pending_approvals": [call_summary(call) for call in self.reply.waiting_calls],
            "images": [asdict(file) for file in self.reply.drawn],
            "error": self.turn.error,
            "model": self.model_name,
            "agent_version": self.agent_versions and self.agent_versions[-1],
            "earlier_agent_versions": self.agent_versions[:-1],
        }
        return {"usage": self.reply.usage.as_json()} | {key: value for key, value in optional.items() if value}

    def saved_parts(self) -> list[Part]:
        position = extent(parts := load_parts(self.parts))
        if newer := joined_from(position, Checkpoint.ending_after(self.pk, position)):
            return parts + newer
        # The turn may have ended since this row was read, which moves its checkpoints into the row.
        return load_parts(Message.objects.filter(pk=self.pk).values_list("parts", flat=True).first() or self.parts)

    def store(self, parts: list[Part]) -> None:
        """Replace what is saved, checkpoints included, with `parts`."""
        self.hold(parts)
        _update_reply(self.pk, self.parts, self.content, self.passages or [])
        _delete_checkpoints(self.pk)

    def hold(self, parts: list[Part]) -> None:
        """Set the parts and the fields that follow from them, without saving."""
        reply = Reply(merged([part for part in parts if not isinstance(part, ToolProgress)]))
        self.parts, self.content = dump_parts(reply.parts), reply.text
        self.passages = dump_sources([source for source in reply.sources.all if source.place])


@prepared.Update
def _update_reply(message_id: int, parts: list, content: str, passages: list) -> tuple[MessageQuerySet, dict[str, Any]]:
    return Message.objects.filter(pk=message_id), {"parts": parts, "content": content, "passages": passages}


@prepared.Delete
def _delete_checkpoints(message_id: int) -> models.QuerySet["Checkpoint"]:
    return Checkpoint.objects.filter(message=message_id)


def call_summary(call: Call) -> dict[str, Any]:
    summary: dict[str, Any] = {"call_id": call.id, "name": call.request.name, "arguments": call.request.arguments}
    if call.request.made_up_addresses:
        summary["made_up_addresses"] = list(call.request.made_up_addresses)
    if call.waits_for and not call.end:
        summary["waits_for"] = [group.name for group in call.waits_for]
    return summary


def _run(call: Call) -> dict[str, Any]:
    return call_summary(call) | {
        "result": call.end.result if call.end else "",
        "is_error": bool(call.end and call.end.is_error),
        "state": call.state,
    }


class Checkpoint(models.Model):
    """The newest parts of a running reply. They are rows because growing a column rewrites it whole."""

    message = models.ForeignKey(Message, models.CASCADE, related_name="checkpoints")
    start = models.PositiveBigIntegerField()
    end = models.PositiveBigIntegerField()
    parts = models.JSONField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.start} to {self.end} of message {self.message_id}"

    @staticmethod
    def ending_after(message_id: int, position: int) -> list["Checkpoint"]:
        return _checkpoints_after.all(message_id, position)


@prepared.Select
def _checkpoints_after(message_id: int, position: int) -> models.QuerySet[Checkpoint]:
    return Checkpoint.objects.filter(message=message_id, end__gt=position).order_by("start")


def joined_from(position: int, rows: list[Checkpoint]) -> list[Part]:
    """What the rows add to a reply that is known up to `position`. Rows may overlap, since writes are retried."""
    parts: list[Part] = []
    for row in rows:
        if row.start <= position < row.end:
            parts += parts_after(load_parts(row.parts), position - row.start)
            position = row.end
    return parts


class Answer(models.Model):
    """A user's answer to a running tool's question, on its way to the process that runs the turn."""

    message = models.ForeignKey(Message, models.CASCADE, related_name="answers")
    question_id = models.CharField(max_length=20, unique=True)
    values = models.JSONField(null=True)  # null declines

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.question_id
