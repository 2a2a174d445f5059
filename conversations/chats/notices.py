"""Notices in words. They are stored as codes, so each reader gets their own language."""

from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from agents.runtime.links import Link
from agents.runtime.parts import ApprovalDecided, Notice, RoundRecord

_TEXTS = {
    "history_shortened": _("This chat is longer than the model can read, so part of it was left out."),
    "images_refused": _("The model's provider refused some images, so the model did not see them."),
    "image_limit": _("The model's server limits the images in a request to %(subject)s, so it saw only the newest."),
    "prompt_cut": _("The model's server left out part of this chat, so the reply may be wrong. Ask again."),
    "image_lost": _("The model drew an image, which could not be kept."),
    "files_out_of_reach": _("This model cannot use tools, so it sees only the start of a long file or a large table."),
    "parameter_refused": _("The model does not take this %(subject)s, so it answered without."),
    "fallback_used": _("The usual model was unavailable, so %(subject)s answered."),
    "service_unavailable": _("The tools of %(subject)s are unavailable right now."),
    "connect_required": _("Connect your account at %(subject)s to use its tools."),
    "key_required": _("Enter your key for %(subject)s on your account page to use its tools."),
    "key_refused": _("%(subject)s refused your key. Replace it on your account page to use its tools."),
    "key_doubtful": _("%(subject)s did not start. Check your key, and tell an administrator if it is right."),
    "email_required": _("The tools of %(subject)s need your email address. Ask an administrator to add it."),
    "identity_unconfirmed": _(
        "The tools of %(subject)s need to know who you are. Ask an administrator to confirm your username and address."
    ),
    "identity_unfit": _(
        "Your name, address or key cannot be passed to %(subject)s, which would take it for an option or a path."
    ),
    "question_not_asked": _("The tool %(subject)s had a question, and nobody could be asked."),
    "question_expired": _("The tool %(subject)s stopped waiting for your answer. Send a message when you are ready."),
    "link_refused": _("The tool %(subject)s sent a link that is not safe to open, so it was declined."),
    "file_lost": _("A tool returned the file %(subject)s, which the server could not keep."),
    "image_left_out": _("The model drew an image, which was not shared."),
    "unfinished": _("This reply was not finished when it was shared."),
    "output_limit": _("The model reached its output limit."),
    "content_filter": _("The provider's content filter ended this reply."),
    "round_limit": _("The agent reached its limit of tool rounds for one turn."),
    "call_limit": _("The model asked for too many tool calls at once, so none of them was run."),
    "length_limit": _("This reply reached the length limit."),
    "time_limit": _("This reply reached the time limit."),
}
_LINK_WARNINGS = {
    "punycode": _("This site's name has international characters, which can imitate another site's name."),
    "not_encrypted": _("This address is not encrypted, so others may see what you enter there."),
}
_DENIALS = {
    "approver": _("Denied by %(by)s (%(groups)s)."),
    "expired": _("Nobody in %(groups)s decided in time."),
    "lapsed": _("The approval of %(groups)s lapsed while other calls waited for you."),
    "nobody_to_ask": _("It needs the approval of %(groups)s, and nobody could be asked."),
    "no_approvers": _("It needs the approval of %(groups)s, a group that no longer exists. Tell an administrator."),
}


def decision_text(decision: ApprovalDecided) -> str:
    """Blank for a decision that the chat's owner took without a word."""
    if decision.how == "approver" and decision.approved:
        text = _("Approved by %(by)s (%(groups)s).")
    elif decision.how in _DENIALS:
        text = _DENIALS[decision.how]
    elif decision.reason:
        text = _("The reason that %(by)s gave:")
    else:
        return ""
    return str(text) % {"by": decision.by, "groups": ", ".join(group.name for group in decision.approvers)}


def link_warnings(link: Link) -> list[str]:
    return [str(_LINK_WARNINGS[code]) for code in link.warnings]


def notice_text(notice: Notice) -> str:
    return str(_TEXTS[notice.code]) % {"subject": notice.subject}


def retry_text(failed: RoundRecord) -> str:
    """Why a request is made again, and when."""
    if failed.cause == "rate_limited":
        why = _("The model's provider is limiting the rate of requests.")
    elif failed.cause == "bad_call":
        why = _("The model's tool call could not be read.")
    else:
        why = _("The model did not answer.")
    if not failed.wait_seconds:
        return "{} {}".format(why, _("Trying again…"))
    when = ngettext(
        "Waiting %d second before trying again…", "Waiting %d seconds before trying again…", failed.wait_seconds
    )
    return f"{why} {when % failed.wait_seconds}"
