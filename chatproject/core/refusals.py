"""Reasons to turn a request down before anything is stored. Each carries its HTTP status."""


class Refusal(Exception):
    status = 400
    code: str | None = None  # for programs, in OpenAI's error object

    @property
    def headers(self) -> dict[str, str]:
        return {}


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    """Also for what exists but is not the caller's."""

    status = 404


class Conflict(Refusal):
    status = 409


class NotYet(Conflict):
    """Holds only while the chat's latest reply has `reply_status`."""

    def __init__(self, message: str, reply_status: str) -> None:
        super().__init__(message)
        self.reply_status = reply_status


class TooLarge(Refusal):
    status = 413


class OverLimit(Refusal):
    status = 429


class Unavailable(Refusal):
    status = 503


class ShuttingDown(Unavailable):
    pass


class Overloaded(Unavailable):
    code = "server_is_overloaded"

    def __init__(self, message: str, retry_after_seconds: int) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds

    @property
    def headers(self) -> dict[str, str]:
        return {"Retry-After": str(self.retry_after_seconds)}
