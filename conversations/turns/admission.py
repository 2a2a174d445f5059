"""The queue in which new turns wait to start, and when it turns them away.

Only a few start at a time, so a burst waits here, where it costs nothing, and not among the running streams or ahead of
a Stop. How many may wait follows from how fast the queue is seen to move, so no figure here depends on the machine.
"""

import asyncio
import logging
import math
import random
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from django.utils.translation import gettext as _

from chatproject.core.refusals import Overloaded
from conversations.usage import metrics

logger = logging.getLogger(__name__)

AT_ONCE = 32  # a start takes several passes of the event loop, and fewer would leave the database idle meanwhile
LOOK_SECONDS = 0.25
LATE_SECONDS = 0.5  # an event loop that is this late makes streams stutter, so turns then start one at a time

JUDGED_AFTER_SECONDS = 3  # before that, one slow commit or a first import would pass for the queue's pace
PACE_SECONDS = 10  # the pace is the mean of this long
BURST_WAIT_SECONDS = 12  # long enough for a slow machine to work off a thousand turns that came within five seconds
# A queue that has stood this long is no burst. A longer wait would then let nobody more in, and only delay them all.
BURST_SECONDS = 20
STANDING_WAIT_SECONDS = 2


class Admission:
    def __init__(self) -> None:
        self._waiting: deque[asyncio.Future[bool]] = deque()  # each learns whether it may start
        self._free_places = self._places = AT_ONCE
        self._started = 0
        self._queued_since = 0.0
        self._looks: deque[tuple[float, int]] = deque()  # the time and `_started`, since the queue was last empty
        self._room = math.inf  # for how many in the queue
        self._wait_seconds = 0.0  # of the last one in it
        self._has_refused = False

    def check_room(self) -> None:
        if len(self._waiting) >= self._room:
            raise self._refusal()

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        """Wait for a place among the turns that are starting, or raise Overloaded. Shield it from cancellation."""
        self.check_room()
        if self._waiting or self._free_places <= 0:
            self._waiting.append(answer := asyncio.get_running_loop().create_future())
            if not await answer:
                raise self._refusal()
        else:
            self._free_places -= 1
        try:
            yield
        finally:
            self._started += 1
            self._free_places += 1
            self._let_in()

    async def keep_looking(self) -> None:
        while True:
            due = time.monotonic() + LOOK_SECONDS
            await asyncio.sleep(LOOK_SECONDS)
            now = time.monotonic()
            self.look(now, is_late=now - due > LATE_SECONDS)

    def look(self, now: float, is_late: bool = False) -> None:
        """Measure the queue's pace, and turn away those who would wait too long at it."""
        places = 1 if is_late else AT_ONCE
        self._free_places += places - self._places
        self._places = places
        self._let_in()
        metrics.waiting_turns.set(len(self._waiting))
        if not self._waiting:
            self._looks.clear()
            self._room, self._has_refused = math.inf, False
            return
        if not self._looks:
            self._queued_since = now
        self._looks.append((now, self._started))
        while len(self._looks) > 2 and self._looks[0][0] < now - PACE_SECONDS:
            self._looks.popleft()
        if now - self._queued_since >= JUDGED_AFTER_SECONDS:
            self._fit_to_pace(now)

    def _fit_to_pace(self, now: float) -> None:
        then, started_then = self._looks[0]
        per_second = max(self._started - started_then, 1) / (now - then)
        is_burst = now - self._queued_since < BURST_SECONDS
        self._room = per_second * (BURST_WAIT_SECONDS if is_burst else STANDING_WAIT_SECONDS)
        while len(self._waiting) > math.ceil(per_second * BURST_WAIT_SECONDS):
            self._answer(self._waiting.pop(), False)
        self._wait_seconds = min(len(self._waiting) / per_second, BURST_WAIT_SECONDS)

    def _let_in(self) -> None:
        while self._waiting and self._free_places > 0:
            self._free_places -= self._answer(self._waiting.popleft(), True)

    def _answer(self, waiter: asyncio.Future[bool], may_start: bool) -> bool:
        """Returns whether anybody heard. A loop that is being closed cancels even shielded tasks."""
        if waiter.cancelled():
            return False
        waiter.set_result(may_start)
        return True

    def _refusal(self) -> Overloaded:
        metrics.refused_turns.inc()
        if not self._has_refused:
            logger.warning("More turns arrive than this process can start, so some are answered with 503")
            self._has_refused = True
        seconds = math.ceil(self._wait_seconds) or 1
        message = _("The server is too busy to start a reply. Try again in a moment.")
        return Overloaded(message, random.randint(seconds, 2 * seconds))  # or all would come back together
