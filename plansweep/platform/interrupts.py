"""End a command on Ctrl-C or SIGTERM even while it is deep in native code.

Python runs a signal's handler only between instructions of the main thread. It also writes the
signal's number to a descriptor at once, and another thread can watch that.
"""

import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# Long enough for the writer's thread to store what had finished.
_GRACE_SECONDS = 4.0
_MESSAGE = b"\nStopped. What had finished is stored, and the same command resumes.\n"


@contextmanager
def prompt_interrupts(exit_status: int) -> Iterator[None]:
    """Raise `KeyboardInterrupt` on those signals or, if that cannot be done soon, exit."""
    heard = threading.Event()

    def interrupt(number: int, _: object) -> None:
        # A batch system and its script may both send SIGTERM, and the second must not cut in.
        if number == signal.SIGINT or not heard.is_set():
            heard.set()
            raise KeyboardInterrupt

    def watch() -> None:
        while number := inbox.recv(1):
            if number[0] in handlers and not heard.wait(_GRACE_SECONDS):
                os.write(2, _MESSAGE)
                os._exit(exit_status)

    inbox, outbox = socket.socketpair()
    outbox.setblocking(False)
    # A shell has its background jobs ignore Ctrl-C.
    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, interrupt) for number in heeded}
    earlier = signal.set_wakeup_fd(outbox.fileno(), warn_on_full_buffer=False)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        heard.set()
        signal.set_wakeup_fd(earlier)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        outbox.close()
        watcher.join()
        inbox.close()
