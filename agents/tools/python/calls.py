"""One call of a Python tool, on a thread of its own, and a true account of what became of it."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

from agents.runtime.tools import StoppedUnrun, ToolResult
from agents.tools.caller import Caller
from agents.tools.python.declarations import ToolError
from agents.tools.python.functions import ArgumentError, ToolFunction
from agents.tools.python.secrets import Secrets
from agents.tools.python.threads import OwnLoop, call_on, in_thread
from agents.tools.python.values import read_value
from agents.tools.results import result_of, skipped, timed_out
from chatproject.accounts.models import UnconfirmedError
from chatproject.core.actors import acting
from chatproject.core.background import per_loop
from chatproject.core.tracing import continuing_trace, trace_headers

logger = logging.getLogger(__name__)

# Calls of one tool that run at once, those that have timed out and still run included. No limit is shared by
# several tools, so one that hangs takes nothing from the rest.
MAX_CALLS = 200  # a waiting thread takes little memory
MAX_CALLS_PER_USER = 20  # one for each turn that a user may run

FAILED = "The tool failed with an internal error, which was logged for the administrators."
UNCONFIRMED = "The tool needs to know who the user is. An administrator must confirm their username and address."
PARTLY_DONE = "It may have done a part of its work. Check before repeating it."
UNREADABLE = "The tool ran to its end, but its result could not be read. The cause was logged for the administrators."

_places: Callable[[], WeakValueDictionary[Any, asyncio.Semaphore]] = per_loop(WeakValueDictionary)


class UnreadableResultError(Exception):
    pass


def run_tool(
    function: ToolFunction,
    arguments: dict[str, Any],
    caller: Caller,
    secrets: Secrets,
    wait_for: Callable[[Awaitable[Any]], Any],
) -> ToolResult:
    """In this thread. Raises what the tool did not mean for the model."""
    caller = replace(caller, user=caller.user.as_confirmed())  # a copy, so what the tool changes stays in this call
    try:
        value = function.bind(arguments, caller)()
        if inspect.isawaitable(value):
            value = wait_for(value)
        return _read(value, function, secrets)
    except ArgumentError as error:
        refusal = skipped("its arguments are not valid")
        text = result_of([refusal.text, str(error), "Correct them and call it again."], secrets.in_messages).text
        return replace(refusal, text=text)
    except UnconfirmedError:
        return _failure(function, UNCONFIRMED)
    except (ToolError, ExceptionGroup) as error:  # a TaskGroup wraps what its tasks raise
        errors = _ungrouped(error)
        if not all(isinstance(each, ToolError) for each in errors):
            raise
        return result_of(map(str, errors), secrets.in_messages, failed=True)


def _ungrouped(error: Exception) -> list[Exception]:
    if isinstance(error, ExceptionGroup):
        return [each for inner in error.exceptions for each in _ungrouped(inner)]
    return [error]


def _read(value: Any, function: ToolFunction, secrets: Secrets) -> ToolResult:
    try:
        return read_value(value, secrets.in_results)
    except (ToolError, UnconfirmedError):  # of a generator, which runs only now
        raise
    except Exception as error:
        raise UnreadableResultError(f"The result of {function.name} could not be read.") from error


def _failure(function: ToolFunction, cause: str) -> ToolResult:
    is_read_only = function.definition.stored["read_only"]
    return ToolResult(cause if is_read_only else f"{cause} {PARTLY_DONE}", "error")


class Call:
    def __init__(
        self, module: str, function: ToolFunction, arguments: dict[str, Any], caller: Caller, secrets: Secrets
    ) -> None:
        self._name, self._function, self._arguments = f"{module}.{function.name}", function, arguments
        self._caller, self._secrets = caller, secrets
        self._result: Future[ToolResult] = Future()
        self._abandoned: Future[None] = Future()
        self._trace = trace_headers()

    async def make(self, timeout_seconds: float) -> ToolResult:
        """Waits that long for a place, and then as long for the tool."""
        try:
            async with asyncio.timeout(timeout_seconds):
                await self._start()
        except (TimeoutError, RuntimeError):  # the latter if the system has no thread left
            logger.warning("A call to the Python tool %s found no place, and was not run", self._name)
            return skipped("too many earlier calls of it are still running")
        except asyncio.CancelledError:
            raise StoppedUnrun from None
        try:
            async with asyncio.timeout(timeout_seconds):
                return await asyncio.wrap_future(self._result)
        except TimeoutError:
            logger.warning("The Python tool %s did not answer within %g seconds", self._name, timeout_seconds)
            return timed_out(timeout_seconds)
        finally:
            self._abandoned.set_result(None)

    async def _start(self) -> None:
        """The places are taken until the call's threads have ended, whatever becomes of its turn."""
        loop = asyncio.get_running_loop()
        with ExitStack() as taken:
            for user_id, limit in ((self._caller.user.pk, MAX_CALLS_PER_USER), (None, MAX_CALLS)):
                places = _places().setdefault((self._name, user_id), asyncio.Semaphore(limit))
                await places.acquire()
                taken.callback(places.release)
            ended = in_thread(self._name, self._run)
            give_back = taken.pop_all().close
        ended.add_done_callback(lambda _future: call_on(loop, give_back))

    def _run(self) -> None:
        if not self._result.set_running_or_notify_cancel():
            return
        own_loop = OwnLoop(self._name, self._abandoned)
        with continuing_trace(self._trace), acting(self._caller.user, "tool"):
            result = self._attempt(own_loop)
        if self._abandoned.done():
            logger.warning("The Python tool %s ended (%s) after its call was given up", self._name, result.outcome)
        self._result.set_result(result)
        wait(own_loop.side_jobs)

    def _attempt(self, own_loop: OwnLoop) -> ToolResult:
        try:
            return run_tool(self._function, self._arguments, self._caller, self._secrets, own_loop.run)
        except BaseException as error:  # the boundary: a tool may even call sys.exit()
            if isinstance(error, asyncio.CancelledError) and self._abandoned.done():
                return ToolResult("", "unknown")
            logger.error("The Python tool %s failed\n%s", self._name, self._secrets.traceback())
            if isinstance(error, UnreadableResultError):
                return ToolResult(UNREADABLE, "error")
            return _failure(self._function, FAILED)
