"""Vectors of queries and passages, from an embedder."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import aclosing, contextmanager

import numpy as np
from django.utils.translation import gettext as _

from agents.knowledge.calibration import LANDMARK, PAIRS, Calibration, calibration, is_same_model
from agents.llm import client, embeddings
from agents.llm.config import Endpoint
from agents.llm.errors import Cause, Failure
from agents.llm.local import embedder as local
from agents.llm.local.files import LocalModelError
from agents.models import Embedder
from chatproject.core.text import storable

QUERY_SECONDS = 3  # somebody is waiting, and keywords can answer
LOCAL_START_SECONDS = 15  # or the first question after a restart would be told that nothing was found
TRIAL_SECONDS = 45
REQUEST_SECONDS = 120
LOCAL_REQUEST_SECONDS = 1800  # it gets only the processor time that is left over
MIN_PASSAGE_CHARS = 100

_ABOUT_THE_TEXT = {Cause.TOO_LONG, Cause.REFUSED, Cause.FILTERED, Cause.FORBIDDEN}


class EmbedderError(Exception):
    """Its text is for staff, and holds no secret."""

    def __init__(self, text: str, is_about_the_text: bool = False, wait_seconds: float | None = None) -> None:
        super().__init__(text)
        self.is_about_the_text, self.wait_seconds = is_about_the_text, wait_seconds


class ModelChanged(EmbedderError):
    pass


class Connection:
    def __init__(self, embedder: Embedder, http: client.Client, keeper: local.Keeper, timeout_seconds: float) -> None:
        self._embedder, self._http, self._keeper, self._timeout_seconds = embedder, http, keeper, timeout_seconds

    async def calibrate(self) -> Calibration:
        texts = [self._as_passage(LANDMARK), *map(self._as_query, PAIRS), *map(self._as_passage, PAIRS.values())]
        vectors = await self._in_parts(texts)
        return calibration(vectors[0], *np.split(vectors[1:], 2))

    async def query(self, text: str) -> np.ndarray | None:
        """None if this text is refused, as a long one may be."""
        try:
            return (await self._of_known_model([self._as_query(text)]))[0]
        except EmbedderError as error:
            if not error.is_about_the_text:
                raise
        await self._harmless_request()
        return None

    async def passages(self, texts: list[str]) -> np.ndarray:
        """What is refused is asked again in halves. A text that is refused at any length gets a row of zeros."""
        try:
            return await self._of_known_model([*map(self._as_passage, texts)])
        except EmbedderError as error:
            if not error.is_about_the_text:
                raise
        if len(texts) > 1:
            half = len(texts) // 2
            return np.concatenate([await self.passages(texts[:half]), await self.passages(texts[half:])])
        if len(texts[0]) > MIN_PASSAGE_CHARS:
            return await self.passages([texts[0][: len(texts[0]) // 2]])
        return np.zeros_like(await self._harmless_request())

    async def _harmless_request(self) -> np.ndarray:
        """It raises if the server refuses whatever it is sent. That is an outage, and no fault of a text."""
        return await self._of_known_model([self._as_passage(LANDMARK)])

    async def _in_parts(self, texts: list[str]) -> np.ndarray:
        if len(texts) <= self._embedder.batch_size:
            try:
                return await self._request(texts)
            except EmbedderError as error:
                if not error.is_about_the_text or len(texts) <= 2:
                    raise
        half = len(texts) // 2
        return np.concatenate([await self._in_parts(texts[:half]), await self._in_parts(texts[half:])])

    def _as_query(self, text: str) -> str:
        return f"{self._embedder.query_prefix} {text}".strip()

    def _as_passage(self, text: str) -> str:
        return f"{self._embedder.passage_prefix} {text}".strip()

    async def _of_known_model(self, texts: list[str]) -> np.ndarray:
        vectors = await self._request([self._as_passage(LANDMARK), *texts])
        if not is_same_model(vectors[0], self._embedder.landmark):
            raise ModelChanged(_("The server now answers with another model. Every passage will be embedded again."))
        return vectors[1:]

    async def _request(self, texts: list[str]) -> np.ndarray:
        endpoint = await self._endpoint()
        with _reported(endpoint):
            return await embeddings.embed(self._http, endpoint, self._embedder.model, texts, self._timeout_seconds)

    async def _endpoint(self) -> Endpoint:
        """Raises TimeoutError while the local embedder is still being downloaded or started."""
        if not self._embedder.is_local:
            return Endpoint(self._embedder.base_url, self._embedder.api_key)
        try:
            return await asyncio.wait_for(self._keeper.endpoint(), max(self._timeout_seconds, LOCAL_START_SECONDS))
        except LocalModelError as error:
            raise EmbedderError(str(error)) from None


def for_queries(embedder: Embedder) -> Connection:
    return Connection(embedder, client.shared(), local.for_queries, QUERY_SECONDS)


def for_passages(embedder: Embedder) -> Connection:
    timeout_seconds = LOCAL_REQUEST_SECONDS if embedder.is_local else REQUEST_SECONDS
    return Connection(embedder, client.shared(), local.for_passages, timeout_seconds)


async def trial(embedder: Embedder) -> tuple[Calibration, float]:
    """What a check finds, and the seconds that a query takes. It stores nothing, and any event loop will do."""
    async with aclosing(client.Client()) as http:
        connection = Connection(embedder, http, local.for_queries, TRIAL_SECONDS)
        found = await connection.calibrate()
        embedder.landmark = found.landmark.tobytes()
        began = time.monotonic()
        await connection.query(next(iter(PAIRS)))
        return found, time.monotonic() - began


def packed(vectors: np.ndarray) -> bytes:
    """A byte for each dimension. Each row is scaled to use the whole range, since only its direction counts."""
    peaks = np.abs(vectors).max(axis=1, keepdims=True).clip(1e-9)
    return np.rint(vectors / peaks * 127).astype(np.int8).tobytes()


@contextmanager
def _reported(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        said = " ".join(storable(endpoint.redact(failure.said)).split())[:600]
        # llama.cpp gives status 500 to a text that does not fit its batch.
        is_about_the_text = failure.cause in _ABOUT_THE_TEXT or "too large to process" in said
        raise EmbedderError(said, is_about_the_text, failure.retry_after_seconds) from None
