"""What becomes of scripts that quote a chat or a person that is deleted."""

from collections.abc import Iterator
from functools import partial

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from chatproject.accounts.models import User
from chatproject.core.deletion import Rules, Step, batches, deletion_steps, named, rules
from conversations.evals.models import Outcome, ScriptChange, StoredScript
from conversations.models import Session


class QuotedChatRules(Rules):
    def what_stays(self, rows: QuerySet[Session]) -> list[str]:
        return _scripts_that_stay(StoredScript.objects.filter(quoted_session__in=rows))


class QuotedUserRules(Rules):
    def first_steps(self, rows: QuerySet[User]) -> Iterator[Step]:
        for batch in batches(_private_scripts(rows)):
            yield partial(_note_in_history, batch)
        yield from deletion_steps(User.objects.filter(runner__in=rows))

    def belongings(self, rows: QuerySet[User]) -> list[QuerySet]:
        return [_private_scripts(rows)]

    def what_stays(self, rows: QuerySet[User]) -> list[str]:
        sentences = [
            _("In those histories, the name of any script made from their feedback, which quotes their message."),
            *_scripts_that_stay(StoredScript.objects.filter(quoted_user__in=rows, is_private=False)),
        ]
        if unknown := named(StoredScript.objects.filter(is_private=True, quoted_user=None)):
            sentences.append(_("These private scripts, which do not record whose words they hold: %s.") % unknown)
        results = Outcome.objects.filter(run__user__in=rows, is_private=True)
        tested = StoredScript.objects.filter(pk__in=results.values("script"))
        if names := named(tested.exclude(quoted_user__in=rows, is_private=True)):
            sentences.append(_("The results of their runs of these scripts, with what tools answered: %s.") % names)
        return sentences


rules[Session].append(QuotedChatRules())
rules[User].append(QuotedUserRules())


def _private_scripts(users: QuerySet[User]) -> QuerySet[StoredScript]:
    return StoredScript.objects.filter(quoted_user__in=users, is_private=True)


def _note_in_history(scripts: QuerySet[StoredScript]) -> None:
    """Their agents' histories have to explain why a draft no longer waits for them."""
    for script in scripts:
        ScriptChange.objects.create(agent_id=script.agent_id, name=script.name, kind=ScriptChange.Kind.DELETED)


def _scripts_that_stay(scripts: QuerySet[StoredScript]) -> list[str]:
    if not (names := named(scripts)):
        return []
    return [_("These scripts, which hold copies of messages until you delete them under Scripts: %s.") % names]
