"""A network link that counts what passes, and that can be slow, break and fall silent."""

import queue
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

LOOPBACK = "127.0.0.1"

Direction = Literal["up", "down"]  # To the server, and from it.
Rewrite = Callable[[bytes], bytes]


@dataclass
class Trap:
    action: Literal["cut", "stall"]
    direction: Direction
    at: int
    repeat_after: int | None = None


class Link:
    """Relays any number of ports, which share its faults and its counts. A fault strikes at an exact byte."""

    def __init__(self, round_trip: float = 0) -> None:
        self.round_trip = round_trip
        self.passed = {"up": 0, "down": 0}
        self.accepted: dict[int, int] = {}  # By the port that was connected to.
        self.faults = 0
        self.refusing = False  # While set, a new connection is closed at once.
        self._trap: Trap | None = None
        self._lock = threading.Lock()
        self._listeners: list[socket.socket] = []
        self._ends: set[socket.socket] = set()
        self._stalled: set[socket.socket] = set()

    def forward(self, target: int, host: str = LOOPBACK, port: int = 0, rewrite: Rewrite | None = None) -> int:
        """Returns a port that leads to the port `target`. `rewrite` may change each piece that the server sends."""
        listener = socket.create_server((host, port))
        port = listener.getsockname()[1]
        self._listeners.append(listener)
        self.accepted[port] = 0
        threading.Thread(target=self._accept, args=(listener, port, target, rewrite), daemon=True).start()
        return port

    def cut_after(self, count: int, direction: Direction = "down", repeat: bool = False) -> None:
        """Closes the connection that carries the last of `count` more bytes."""
        self._trap = Trap("cut", direction, self.passed[direction] + count, count if repeat else None)

    def stall_after(self, count: int, direction: Direction = "down") -> None:
        """Leaves that connection open instead, with nothing more getting through in that direction."""
        self._trap = Trap("stall", direction, self.passed[direction] + count)

    def cut_all(self) -> None:
        with self._lock:
            ends = list(self._ends)
        shut(*ends)

    def stall_all(self) -> None:
        """Lets nothing more through on the connections that are open now."""
        with self._lock:
            self._stalled = set(self._ends)

    def close(self) -> None:
        shut(*self._listeners)
        self.cut_all()

    def _accept(self, listener: socket.socket, port: int, target: int, rewrite: Rewrite | None) -> None:
        with suppress(OSError), listener:
            while True:
                client = listener.accept()[0]
                self.accepted[port] += 1
                threading.Thread(target=self._relay, args=(client, target, rewrite), daemon=True).start()

    def _relay(self, client: socket.socket, target: int, rewrite: Rewrite | None) -> None:
        with suppress(OSError), client, socket.socket() as server:
            if self.refusing:
                return
            server.connect((LOOPBACK, target))
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                self._ends |= {client, server}
            upward = threading.Thread(target=self._carry, args=(client, server, "up", None), daemon=True)
            upward.start()
            self._carry(server, client, "down", rewrite)
            upward.join()
            with self._lock:
                self._ends -= {client, server}

    def _carry(self, source: socket.socket, sink: socket.socket, direction: Direction, rewrite: Rewrite | None) -> None:
        receive = self._delayed(source) if self.round_trip else lambda: source.recv(1 << 18)
        try:
            while piece := receive():
                if source in self._stalled:
                    continue
                piece, action = self._admit(rewrite(piece) if rewrite else piece, direction)
                sink.sendall(piece)
                if action == "stall":
                    while receive():
                        pass
                    return
                if action == "cut":
                    raise ConnectionAbortedError
            sink.shutdown(socket.SHUT_WR)
        except OSError:
            shut(source, sink)

    def _admit(self, piece: bytes, direction: Direction) -> tuple[bytes, str | None]:
        """The part of a piece that gets through, and what then happens to its connection."""
        with self._lock:
            trap, action = self._trap, None
            if trap and trap.direction == direction and self.passed[direction] + len(piece) >= trap.at:
                piece, action = piece[:max(0, trap.at - self.passed[direction])], trap.action
                self.faults += 1
                if trap.repeat_after:
                    trap.at += trap.repeat_after
                else:
                    self._trap = None
            self.passed[direction] += len(piece)
            return piece, action

    def _delayed(self, source: socket.socket) -> Callable[[], bytes]:
        under_way: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

        def take_in() -> None:
            with suppress(OSError):
                while piece := source.recv(1 << 20):
                    under_way.put((time.monotonic() + self.round_trip / 2, piece))
            under_way.put((0, b""))

        def receive() -> bytes:
            due, piece = under_way.get()
            if (wait := due - time.monotonic()) > 0:
                time.sleep(wait)
            return piece

        threading.Thread(target=take_in, daemon=True).start()
        return receive


def shut(*sockets: socket.socket) -> None:
    """Unlike closing, this wakes the threads that are waiting on them."""
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
