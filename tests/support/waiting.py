import socket
import time


def eventually(check, seconds=15, failure="still false", longest_pause=0.03):
    """Poll `check` and return its first true value."""
    deadline, pause = time.monotonic() + seconds, 0.03
    while not (value := check()):
        assert time.monotonic() < deadline, f"{failure} after {seconds} s"
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
