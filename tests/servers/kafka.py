"""Kafka for tests: librdkafka's mock cluster, a front that adds what the mock lacks, or a real cluster."""

import ctypes
import socket
import ssl
import struct
import subprocess
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from servers.link import LOOPBACK, shut
from servers.server import program

PRODUCE, METADATA, FIND_COORDINATOR, SASL_HANDSHAKE, API_VERSIONS, CREATE_TOPICS = 0, 3, 10, 17, 18, 19
INIT_PRODUCER_ID, ADD_PARTITIONS, END_TRANSACTION, DESCRIBE_CONFIGS, SASL_AUTHENTICATE = 22, 24, 26, 32, 36

UNKNOWN_TOPIC, TOO_LARGE, TOPIC_DENIED, TOPIC_EXISTS, OLD_EPOCH, LOGIN_FAILED = 3, 10, 29, 36, 47, 58


@dataclass
class Message:
    partition: int
    key: bytes | None
    value: bytes | None
    headers: str  # As kcat shows them: name=value,name=value


def consume(brokers: str, topic: str) -> list[Message]:
    """What a reader of committed messages sees, by partition and then in order."""
    rest = subprocess.run([program("kcat"), "-Cqe", "-b", brokers, "-t", topic, "-X", "isolation.level=read_committed",
                           "-X", "fetch.wait.max.ms=5", "-X", "check.crcs=true", "-f", "%p %K %S %h\n%k%s"],
                          check=True, capture_output=True, timeout=120).stdout
    messages, at = [], 0
    while at < len(rest):
        end = rest.index(b"\n", at)
        partition, key_size, value_size, headers = rest[at:end].decode().split(" ", 3)
        at, parts = end + 1, []
        for size in int(key_size), int(value_size):
            parts.append(rest[at:at + size] if size >= 0 else None)
            at += max(size, 0)
        messages.append(Message(int(partition), parts[0], parts[1], headers))
    return sorted(messages, key=lambda message: message.partition)


def produce(brokers: str, topic: str, messages: Iterable[tuple[bytes, bytes]], *options: str) -> None:
    """Takes pairs of a key and a value, and kcat's options."""
    subprocess.run([program("kcat"), "-P", "-b", brokers, "-t", topic, "-K", "|", *options], check=True,
                   input=b"".join(key + b"|" + value + b"\n" for key, value in messages), timeout=60)


class Mock:
    """One broker, in this process. It shows aborted messages, fences nobody, and keeps 5 MB of a partition."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL("librdkafka.so.1")
        conf = self._new("conf_new")
        self._call("conf_set", conf, b"log_level", b"0", None, ctypes.c_size_t(0))
        self._client = self._new("new", 0, conf, None, ctypes.c_size_t(0))
        self._cluster = self._new("mock_cluster_new", self._client, 1)
        self.brokers = ctypes.string_at(self._new("mock_cluster_bootstraps", self._cluster)).decode()
        self.port = int(self.brokers.split(":")[1])

    def close(self) -> None:
        self._call("mock_cluster_destroy", self._cluster)
        self._call("destroy", self._client)

    def create(self, topic: str, partitions: int) -> None:
        self._call("mock_topic_create", self._cluster, topic.encode(), partitions, 1)

    def set_topic_error(self, topic: str, error: int) -> None:
        self._call("mock_topic_set_error", self._cluster, topic.encode(), error)

    def fail_next(self, request: int, error: int) -> None:
        self._call("mock_push_request_errors_array", self._cluster, request, ctypes.c_size_t(1),
                   (ctypes.c_int * 1)(error))

    def _call(self, name: str, *arguments: object) -> Any:
        function = getattr(self._library, "rd_kafka_" + name)
        function.restype = ctypes.c_void_p
        return function(*arguments)

    def _new(self, name: str, *arguments: object) -> ctypes.c_void_p:
        return ctypes.c_void_p(self._call(name, *arguments))


class Fields:
    """Reads a request or a reply, in the protocol's older encoding."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(">" + layout, self.data, self.at)
        self.at += struct.calcsize(">" + layout)
        return values

    def text(self) -> str:
        return str(self.take(f"{max(self.take('h')[0], 0)}s")[0].decode())

    def each(self) -> range:
        return range(self.take("i")[0])


def pack(layout: str, *values: int) -> bytes:
    return struct.pack(">" + layout, *values)


def text(value: str) -> bytes:
    return pack("h", len(value.encode())) + value.encode()


def array(items: Iterable[bytes]) -> bytes:
    listed = list(items)
    return pack("i", len(listed)) + b"".join(listed)


def receive(end: socket.socket) -> bytes:
    def exactly(count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            if not (piece := end.recv(min(count - len(data), 1 << 20))):
                raise ConnectionAbortedError
            data += piece
        return bytes(data)

    size = int.from_bytes(exactly(4))
    if size > 100 << 20:  # As a TLS greeting reads.
        raise ConnectionAbortedError
    return exactly(size)


def exchange(end: socket.socket, request: bytes) -> bytes:
    """Returns the reply without its correlation id."""
    end.sendall(pack("i", len(request)) + request)
    return receive(end)[4:]


@dataclass
class Transaction:
    producer: int = -1
    requests: dict[tuple[str, int, bytes], bytes] = field(default_factory=dict)  # By topic, partition and sequence.


class Front:
    """Stands before the mock, and adds TLS, SASL PLAIN, topics' configurations and size limits, and transactions: it
    holds messages back until their commit, and fences the previous producer of an id."""

    VERSIONS = {SASL_HANDSHAKE: 1, CREATE_TOPICS: 4, DESCRIBE_CONFIGS: 0, SASL_AUTHENTICATE: 0, INIT_PRODUCER_ID: 1}

    def __init__(self, tls: ssl.SSLContext | None = None, login: tuple[str, str] | None = None) -> None:
        self.mock = Mock()
        self.topics: dict[str, dict[str, str]] = {}
        self.tells = True  # Whether topics' configurations may be read.
        self.commits = 0
        self.before: Callable[[int], object] = lambda request: None  # Either may wait, or raise OSError to hang up.
        self.after: Callable[[int], object] = lambda request: None
        self._tls, self._login = tls, login
        self._transactions: dict[str, Transaction] = {}
        self._lock = threading.RLock()
        self._listener = socket.create_server((LOOPBACK, 0))
        self._ends = [self._listener]
        self.port = self._listener.getsockname()[1]
        self.brokers = f"{LOOPBACK}:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        shut(*self._ends)
        with self._lock:
            self._ends.clear()
            self.mock.close()

    def create(self, topic: str, partitions: int, config: dict[str, str] | None = None) -> None:
        self.mock.create(topic, partitions)
        self.mock.set_topic_error(topic, 0)
        self.topics[topic] = {"max.message.bytes": "1048588", "cleanup.policy": "delete", **(config or {})}

    def time_out_transactions(self) -> None:
        with self._lock:
            self._transactions = {name: Transaction() for name in self._transactions}

    def _accept(self) -> None:
        with suppress(OSError), self._listener:
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with suppress(OSError), client, socket.create_connection((LOOPBACK, self.mock.port)) as mock:
            for end in client, mock:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._tls.wrap_socket(client, server_side=True) if self._tls else client as peer:
                self._ends.append(peer)
                self._converse(peer, mock)

    def _converse(self, client: socket.socket, mock: socket.socket) -> None:
        logged_in = self._login is None
        while True:
            request = Fields(receive(client))
            kind, _, correlation = request.take("hhi")
            request.text()
            self.before(kind)
            if kind == SASL_HANDSHAKE:
                reply = pack("h", 0 if request.text() == "PLAIN" else 33) + array([text("PLAIN")])
            elif kind == SASL_AUTHENTICATE:
                logged_in = tuple(request.data[request.at + 4:].decode().split("\0")[1:]) == self._login
                reply = pack("h", 0 if logged_in else LOGIN_FAILED) + text("Invalid username or password") + array([])
            elif logged_in or kind == API_VERSIONS:
                reply = self._answer(kind, request, mock)
            else:
                return
            self.after(kind)
            client.sendall(pack("ii", len(reply) + 4, correlation) + reply)

    def _answer(self, kind: int, request: Fields, mock: socket.socket) -> bytes:
        handler = {API_VERSIONS: self._versions, METADATA: self._metadata, CREATE_TOPICS: self._create,
                   DESCRIBE_CONFIGS: self._describe, INIT_PRODUCER_ID: self._start_producer, PRODUCE: self._produce,
                   END_TRANSACTION: self._end}.get(kind)
        if handler:
            with self._lock:
                if not self._ends:
                    raise ConnectionAbortedError
                reply = handler(request, mock)
        else:
            reply = exchange(mock, request.data)
        if kind in (METADATA, FIND_COORDINATOR):
            reply = reply.replace(text(LOOPBACK) + pack("i", self.mock.port), text(LOOPBACK) + pack("i", self.port))
        return reply

    def _versions(self, request: Fields, mock: socket.socket) -> bytes:
        reply = Fields(exchange(mock, request.data))
        if reply.take("h")[0] != 0:
            return reply.data
        known = {kind: highest for kind, _, highest in [reply.take("hhh") for _ in reply.each()]} | self.VERSIONS
        return pack("h", 0) + array(pack("hhh", kind, 0, known[kind]) for kind in known) + reply.data[reply.at:]

    def _metadata(self, request: Fields, mock: socket.socket) -> bytes:
        for topic in {request.text() for _ in request.each()} - self.topics.keys():
            self.mock.create(topic, 1)
            self.mock.set_topic_error(topic, UNKNOWN_TOPIC)
        reply = Fields(exchange(mock, request.data))
        _ = reply.take("ii"), reply.text(), reply.take("i"), reply.text(), reply.text()
        return reply.data[:reply.at] + pack("i", 1) + reply.data[reply.at + 4:]  # The mock names no controller.

    def _create(self, request: Fields, _: socket.socket) -> bytes:
        topic = (request.each(), request.text())[1]
        partitions = request.take("ihi")[0]
        config = {request.text(): request.text() for _ in request.each()}
        error = TOPIC_EXISTS if topic in self.topics else 0
        if not error:
            self.create(topic, max(partitions, 1), {**config, "partitions asked for": str(partitions)})
        return pack("i", 0) + array([text(topic) + pack("hh", error, -1)])

    def _describe(self, request: Fields, _: socket.socket) -> bytes:
        topic = (request.take("ib"), request.text())[1]
        entries = [text(name) + text(value) + bytes(3) for name, value in self.topics[topic].items() if self.tells]
        resource = pack("hhb", 0 if self.tells else TOPIC_DENIED, -1, 2) + text(topic) + array(entries)
        return pack("i", 0) + array([resource])

    def _start_producer(self, request: Fields, mock: socket.socket) -> bytes:
        reply = exchange(mock, request.data)
        self._transactions[request.text()] = Transaction(Fields(reply).take("ihq")[2])
        return reply

    def _produce(self, request: Fields, _: socket.socket) -> bytes:
        transaction = self._transactions[request.text()]
        topic = (request.take("hii"), request.text())[1]
        partition, size = request.take("iii")[1:]
        producer, sequence = request.take("43xq2x4s")
        error = OLD_EPOCH if producer != transaction.producer else 0
        error = error or (TOO_LARGE if size > int(self.topics[topic]["max.message.bytes"]) else 0)
        if not error:
            transaction.requests[topic, partition, sequence] = request.data
        return array([text(topic) + array([pack("ihqqq", partition, error, 0, -1, 0)])]) + pack("i", 0)

    def _end(self, request: Fields, mock: socket.socket) -> bytes:
        transaction = self._transactions[request.text()]
        producer, _, commits = request.take("qh?")
        if producer != transaction.producer:
            return pack("ih", 0, OLD_EPOCH)
        held, transaction.requests = transaction.requests, {}
        for each in held.values() if commits else ():
            reply = Fields(exchange(mock, each))
            assert (reply.each(), reply.text(), reply.take("iih"))[2][2] == 0
        self.commits += commits
        return pack("ih", 0, 0)
