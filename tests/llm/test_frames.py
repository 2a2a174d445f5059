import pytest

from agents.llm.errors import Failure
from agents.llm.frames import FrameDecoder


def frames_of(reads):
    decoder, frames = FrameDecoder(), []
    try:
        for data in reads:
            frames += decoder.feed(data)
        frames += decoder.end()
    except Failure as failure:
        return frames, failure.cause
    return frames, None


@pytest.mark.parametrize(
    "stream",
    [
        'data: {"a":"你好"}\n\ndata: {"b":2}\n\n'.encode(),
        b'data: {"a":"\\ud83d"}\n\ndata: {"b":"\t\xff"}\n\n',
        b'event: error\ndata: {"a":1}\n\n',
        b'data: {"a":\n1}\n\n',
        b'data: {"a":1},{"b":2}\n\ndata: {"c":[1\n\ndata: {}]}\n\n',
    ],
)
def test_any_split_of_the_bytes_gives_the_same_frames(stream):
    whole = frames_of([stream])
    for at in range(1, len(stream)):
        assert frames_of([stream[:at], stream[at:]]) == whole
