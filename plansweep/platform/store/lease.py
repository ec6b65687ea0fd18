"""Take turns on a file system that has no locks, but whose listings show every finished write.

A writer puts up a claim and then lists the claims. Of two that overlap, at least one sees the
other, and steps back. A holder renews its claim, so one that has grown old is a dead writer's.
Ages are differences of the server's own times, so the writers' clocks need not agree.
"""

import random
import threading
import time
import uuid
from contextlib import suppress
from typing import Self

from plansweep.platform.store.storage import Storage

LEASE_SECONDS = 20.0
CLAIMS = ".claims"


class Lease:
    def __init__(self, folder: Storage) -> None:
        self._folder, self._name = folder, uuid.uuid4().hex
        self._renewed = 0.0
        self._released = threading.Event()
        self._keeper = threading.Thread(target=self._keep, daemon=True)
        # Not the module's generator, which a user's code may have seeded alike in two runs.
        self._random = random.Random()

    def __enter__(self) -> Self:
        while True:
            try:
                self._renew()
                if self._alone():
                    break
            except BaseException:
                self._withdraw()
                raise
            self._withdraw()
            time.sleep(self._random.uniform(0.1, 1.0))
        self._keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._keeper.join()
        self._withdraw()

    def check(self) -> None:
        """Refuse to go on after a stall long enough for another writer to be about to take over."""
        if self._lapsed():
            raise OSError("this run's turn to write has lapsed")

    def _lapsed(self) -> bool:
        # Wall time, since the monotonic clock stops while a laptop sleeps.
        return time.time() - self._renewed > LEASE_SECONDS / 2

    def _renew(self) -> None:
        began = time.time()
        self._folder.write(f"{CLAIMS}/{self._name}", b"")
        self._renewed = began

    def _withdraw(self) -> None:
        # A claim that cannot be removed expires.
        with suppress(OSError):
            self._folder.delete(f"{CLAIMS}/{self._name}")

    def _alone(self) -> bool:
        claims = self._folder.entries(CLAIMS)
        if (own := claims.pop(self._name, None)) is None:
            raise OSError("its listings leave out a file that was just written")
        dead = [n for n, e in claims.items() if own.modified - e.modified > LEASE_SECONDS * 1e9]
        for name in dead:
            self._folder.delete(f"{CLAIMS}/{name}")
        return len(dead) == len(claims)

    def _keep(self) -> None:
        while not (self._released.wait(LEASE_SECONDS / 8) or self._lapsed()):
            with suppress(OSError):
                self._renew()
