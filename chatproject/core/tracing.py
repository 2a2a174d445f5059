"""OpenTelemetry, which is not even imported unless the OTEL_* variables name somewhere to export to.

The provider is our own and not the global one. That would also export the spans of libraries, and those of the `mcp`
SDK quote what servers say.
"""

import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from django.conf import settings

from chatproject import __version__

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.trace import Span, Tracer
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator


def is_tracing() -> bool:
    return bool(settings.TRACE_EXPORTERS)


@functools.cache
def provider() -> "TracerProvider":
    """The SDK reads the other variables itself. A thread exports in batches, and once more as the process exits."""
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    ours = Resource.create({"service.name": "agentchat", "service.version": __version__})
    made = TracerProvider(resource=ours.merge(OTELResourceDetector().detect()))
    exporters = entry_points(group="opentelemetry_traces_exporter")
    for name in settings.TRACE_EXPORTERS:
        made.add_span_processor(BatchSpanProcessor(exporters[name].load()()))
    return made


def tracer() -> "Tracer":
    return provider().get_tracer("agentchat", __version__)


@functools.cache
def _w3c() -> "TraceContextTextMapPropagator":
    """Without baggage, which would carry a caller's text to every service."""
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()


def trace_headers() -> dict[str, str]:
    """What names the current span to another service, task or thread. Empty outside a trace."""
    headers: dict[str, str] = {}
    if is_tracing():
        _w3c().inject(headers)
    return headers


@contextmanager
def continuing_trace(headers: Mapping[str, str]) -> Iterator[None]:
    """Spans that start in here belong to the span that the headers name. Malformed ones are ignored."""
    if not headers:
        yield
        return
    from opentelemetry import context

    token = context.attach(_w3c().extract(headers))
    try:
        yield
    finally:
        context.detach(token)


@contextmanager
def traced(name: str, attributes: Mapping[str, Any]) -> Iterator["Span | None"]:
    """A span around some work. Of an error it keeps only the type, since the text could quote a chat."""
    if not is_tracing():
        yield None
        return
    with tracer().start_as_current_span(
        name, attributes=attributes, record_exception=False, set_status_on_exception=False
    ) as span:
        try:
            yield span
        except Exception as error:
            mark_failed(span, type(error).__name__)
            raise


def mark_failed(span: "Span", kind: str, description: str = "") -> None:
    from opentelemetry.trace import StatusCode

    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR, description if settings.TRACE_CONTENT and description else None)
