"""A scripted model server on loopback.

`provider.will(*rounds)` scripts the next requests, one round each; the last round repeats.
A round is a list of steps, or a function from the request's JSON to one. A step is

    dict             sent as a `data:` frame
    bytes            sent as they are
    number           a pause, in seconds
    threading.Event  wait for it, noticing a client that leaves
    CUT              drop the connection
    Response         a whole reply that is not a stream
"""

import json
import select
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CUT = object()
DONE = b"data: [DONE]\n\n"


@dataclass
class Response:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def delta(**fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": None}]}


def finish(reason="stop"):
    return [{"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}, DONE]


def says(*steps):
    """A whole round in which each string is a piece of text."""
    return [delta(content=step) if isinstance(step, str) else step for step in steps] + finish()


def calls(*wanted, after=()):
    """A round that calls each (tool, arguments), under whatever name the tool was offered."""

    def steps(request):
        offered = [tool["function"]["name"] for tool in request.get("tools", [])]
        frames = says(*after)[:-2]
        for index, (tool, arguments) in enumerate(wanted):
            name = tool if tool in offered else next((name for name in offered if name.endswith(tool)), tool)
            function = {"name": name, "arguments": json.dumps(arguments)}
            frames.append(delta(tool_calls=[{"index": index, "id": f"c{index}", "function": function}]))
        return frames + finish("tool_calls")

    return steps


def fails(status, message, headers=None, **fields):
    return [Response(status, {"error": {"message": message, **fields}}, headers or {})]


def tool_results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_GET(self):
        models = {"object": "list", "data": [{"id": "scripted", "object": "model"}]}
        self.respond(Response(200, self.server.pages.get(self.path, models)))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        round_ = self.server.next_round(request, self.headers, self.path)
        steps = round_(request) if callable(round_) else round_
        try:
            if isinstance(steps[0], Response):
                self.respond(steps[0])
            else:
                self.stream(steps)
        except OSError:
            self.close_connection = True
            self.server.abandoned.set()

    def respond(self, response):
        is_text = isinstance(response.body, str)
        body = (response.body if is_text else json.dumps(response.body)).encode()
        self.send_response(response.status)
        usual = {"Content-Type": "text/html" if is_text else "application/json", "Content-Length": len(body)}
        for name, value in (usual | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, steps):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for step in steps:
            if step is CUT:
                self.close_connection = True
                return
            if isinstance(step, threading.Event):
                self.wait_for(step)
            elif isinstance(step, int | float):
                time.sleep(step)
            else:
                self.send_chunk(step if isinstance(step, bytes) else b"data: %s\n\n" % json.dumps(step).encode())
        self.send_chunk(b"")

    def wait_for(self, gate):
        while not gate.wait(0.02):
            if self.server.closed or select.select([self.connection], [], [], 0)[0]:
                raise ConnectionResetError

    def send_chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


class Provider(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.headers, self.paths = [], [], []
        self.pages = {}  # by path, what a GET brings in place of the list of models
        self.abandoned = threading.Event()  # a client left in the middle of a stream
        self.closed = False
        self._rounds, self._lock = [fails(400, "nothing is scripted")], threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def will(self, *rounds):
        self._rounds = list(rounds)

    def next_round(self, request, headers, path):
        with self._lock:
            self.requests.append(request)
            self.headers.append(headers)
            self.paths.append(path)
            return self._rounds.pop(0) if len(self._rounds) > 1 else self._rounds[0]

    def handle_error(self, request, client_address):
        """Clients hang up between requests all the time."""

    def close(self):
        self.closed = True
        self.shutdown()
        self.server_close()
