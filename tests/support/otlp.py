"""An OTLP/HTTP receiver on loopback, which reads what it is sent with OpenTelemetry's own protocol definitions."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.waiting import eventually


def _plain(value):
    inner = getattr(value, value.WhichOneof("value"))
    return [_plain(each) for each in inner.values] if value.HasField("array_value") else inner


def _attributes(holder):
    return {each.key: _plain(each.value) for each in holder.attributes}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        assert (self.path, self.headers["Content-Type"]) == ("/v1/traces", "application/x-protobuf")
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received += body
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            for span in (span for scope in group.scope_spans for span in scope.spans):
                read = SimpleNamespace(
                    name=span.name,
                    trace=span.trace_id.hex(),
                    id=span.span_id.hex(),
                    parent=span.parent_span_id.hex(),
                    start=span.start_time_unix_nano,
                    end=span.end_time_unix_nano,
                    attributes=_attributes(span),
                    service=_attributes(group.resource)["service.name"],
                    has_failed=span.status.code == span.status.STATUS_CODE_ERROR,
                )
                self.server.spans.append(read)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *args):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.spans, self.received = [], b""
        self.environment = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "OTEL_TRACES_EXPORTER": "",
            "OTEL_BSP_SCHEDULE_DELAY": "20",
        }
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def next_turn(self):
        """The spans of the next turn to end, its own first, and the others as they began."""
        eventually(lambda: any(span.name.startswith("invoke_agent") for span in self.spans))
        spans, self.spans = self.spans, []
        return sorted(spans, key=lambda span: span.start)
