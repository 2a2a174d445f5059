"""What can be heard of turns and approvals, inside the transaction that commits it.

Every turn sends one of these, so a receiver makes no query until it knows that it is concerned.
"""

from django.dispatch import Signal

# With `turn_id` and `reply`: a turn has paused for the calls in `reply.waiting_calls`.
turn_waits = Signal()
# With `turn_id`, `ending` and `reply`: a running turn has ended. It may be continued, and end again.
turn_ended = Signal()
# With `turn_id`: a turn that waited was stopped, so its open calls will never run.
turn_abandoned = Signal()
# With `requests`: the new ApprovalRequests of one turn.
requests_opened = Signal()
# With `message` and `decision`, an ApprovalDecided that its reply already holds: a call that waited was decided.
call_decided = Signal()
