"""Getting hold of a trigger, in a transaction that starts or ends one of its runs."""

from conversations.models import Trigger
from conversations.turns.locks import lock_user


def lock_trigger(trigger_id: int) -> Trigger | None:
    """Its user is locked first, which is the order of starting a turn and of deactivating or joining accounts."""
    triggers = Trigger.objects.select_related("user", "agent").filter(pk=trigger_id)
    if unlocked := triggers.first():
        lock_user(unlocked.user)
    return triggers.select_for_update(of=["self"], no_key=True).first()
