"""A provider that writes at a steady rate, and a client that times what arrives. Both are as cheap as they can be."""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field

# A token is the time at which it was sent, in a form that Markdown leaves alone.
STAMP = re.compile(rb"at(\d+)us")
CHUNK = (
    b'data: {"id":"chatcmpl-paced","object":"chat.completion.chunk","created":1,"model":"paced",'
    b'"choices":[{"index":0,"delta":%s,"finish_reason":%s}]}\n\n'
)
CALL = b'{"tool_calls":[{"index":0,"id":"c","function":{"name":"add","arguments":"{\\"a\\":1,\\"b\\":2}"}}]}'
# Paragraphs of 40 words, one of them bold, so that the page has Markdown to render.
SHAPES = [rb"at%dus.\n\n", *[b"at%dus "] * 19, b"**at%dus** ", *[b"at%dus "] * 19]
CHINESE_SHAPES = [shape.replace(b"us ", "us的回答".encode()) for shape in SHAPES]
PHASES = 4  # streams are spread over a token's interval, as real ones would be


def chunked(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def ending(reason):
    return chunked(CHUNK % (b"{}", b'"%s"' % reason) + b"data: [DONE]\n\n") + chunked(b"")


class PacedProvider:
    """Answers with `tokens` tokens. Where tools are offered and none has run, it calls `add` first."""

    def __init__(self, rate=50, shapes=SHAPES):
        self.rate, self.tokens, self._shapes = rate, 1, shapes
        self._phases = [{} for _ in range(PHASES)]
        self._opened = self.most_at_once = 0

    async def start(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, backlog=4096)
        self._ticker = asyncio.create_task(self._tick())
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        return self

    async def _accept(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                body = await reader.readexactly(int(re.search(rb"content-length: *(\d+)", head.lower())[1]))
                writer.write(
                    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
                )
                if b'"tools"' in body and b'"tool_call_id"' not in body:
                    writer.write(chunked(CHUNK % (CALL, b"null")) + ending(b"tool_calls"))
                else:
                    self._opened += 1
                    self._write(self._phases[self._opened % PHASES], writer, self.tokens)
                    self.most_at_once = max(self.most_at_once, sum(map(len, self._phases)))
        writer.close()

    def _write(self, streams, writer, left):
        text = self._shapes[left % len(self._shapes)] % (time.monotonic() * 1e6)
        token = chunked(CHUNK % (b'{"content":"%s"}' % text, b"null"))
        streams[writer] = left - 1
        if left == 1 or writer.is_closing():
            del streams[writer]
        writer.write(token + ending(b"stop") if left == 1 else token)

    async def _tick(self):
        due = time.monotonic()
        while True:
            for streams in self._phases:
                for writer, left in list(streams.items()):
                    self._write(streams, writer, left)
                due = max(due + 1 / self.rate / PHASES, time.monotonic() - 0.1)
                await asyncio.sleep(max(0, due - time.monotonic()))


@dataclass
class Tally:
    tokens: int = 0
    lags: list = field(default_factory=list)  # the age of the oldest new token in each read
    first_tokens: list = field(default_factory=list)
    refusals: list = field(default_factory=list)  # how long each took


class Refused(Exception):
    """The server was too busy, and said when to come back."""


async def request(port, method, path, headers, body=b""):
    """The response's head, and the streams that its body follows on."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    fields = {"Host": f"127.0.0.1:{port}", "Content-Type": "application/json", "Content-Length": len(body)} | headers
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    writer.write(f"{method} {path} HTTP/1.1\r\n{lines}\r\n".encode() + body)
    head = await reader.readuntil(b"\r\n\r\n")
    if head.startswith(b"HTTP/1.1 503") and b"retry-after:" in head.lower():
        writer.close()
        raise Refused
    assert head.startswith((b"HTTP/1.1 200", b"HTTP/1.1 302")), head
    return reader, writer


async def read_stream(tally, *request_arguments, asked=None):
    asked, newest, tail = asked or time.monotonic(), 0, b""
    reader, writer = await request(*request_arguments)
    while tail != b"\r\n0\r\n\r\n" and (data := await reader.read(1 << 16)):
        now, tail = time.monotonic(), (tail + data)[-7:]
        # The page's stream draws an open block again, so a token can come twice.
        if stamps := [stamp for stamp in map(int, STAMP.findall(data)) if stamp > newest]:
            if not newest:
                tally.first_tokens.append(now - asked)
            tally.tokens += len(stamps)
            tally.lags.append(now - stamps[0] / 1e6)
            newest = stamps[-1]
    writer.close()


def milliseconds(seconds, share=0.5):
    return round(sorted(seconds)[int(len(seconds) * share)] * 1000, 1) if seconds else 0
