import itertools
import os
import random
import socket
import time
from contextlib import suppress

# A port stays free only until the system gives it to somebody else, so these lie below the range that it gives out.
# Each of pytest's workers has its own, and a random start keeps two runs apart.
FIRST_PORT, PORTS_PER_WORKER, BLOCKS = 12_000, 1000, 20
_block = (int(os.environ.get("PYTEST_XDIST_WORKER", "gw-1").removeprefix("gw")) + 1) % BLOCKS
_offsets = itertools.count(random.SystemRandom().randrange(PORTS_PER_WORKER))


def eventually(check, seconds=15, failure="still false", longest_pause=0.03):
    """Poll `check` and return its first true value."""
    deadline, pause = time.monotonic() + seconds, 0.03
    while not (value := check()):
        assert time.monotonic() < deadline, f"{failure} after {seconds} s"
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)
    return value


def free_port():
    for offset in itertools.islice(_offsets, PORTS_PER_WORKER):
        port = FIRST_PORT + _block * PORTS_PER_WORKER + offset % PORTS_PER_WORKER
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("No port is free.")
