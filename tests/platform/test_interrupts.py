"""One signal stops a command in good order, wherever Python happens to be."""

import subprocess
import sys

import pytest

PROGRAM = """
import contextlib, signal, sys, time
from plansweep.platform.interrupts import prompt_interrupts

def send():
    signal.raise_signal(signal.{name})

class Handle:
    def __del__(self):
        send()

def in_a_destructor():
    Handle()

def under_a_bare_except():
    with contextlib.suppress(BaseException):
        send()

def tidy():
    with contextlib.suppress(OSError):
        try:
            raise OSError
        finally:
            {again}
            time.sleep(0.3)
    print("tidied")

try:
    with prompt_interrupts(130):
        try:
            {where}()
            time.sleep(20)
        finally:
            tidy()
except KeyboardInterrupt:
    print("interrupted")
"""


def printed(where, name, again="pass"):
    program = PROGRAM.format(where=where, name=name, again=again)
    # A shell has its background jobs ignore Ctrl-C.
    heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    done = subprocess.run([sys.executable, "-c", heed + program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("where", ["send", "in_a_destructor", "under_a_bare_except"])
def test_a_signal_is_never_lost(where, name):
    assert printed(where, name) == ["tidied", "interrupted"]


def test_only_a_second_ctrl_c_cuts_the_tidying_short():
    assert printed("send", "SIGTERM", again="send()") == ["tidied", "interrupted"]
    assert printed("send", "SIGINT", again="send()") == ["interrupted"]
