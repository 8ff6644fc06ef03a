"""Calls a Storage through the program storage-driver."""

import json
import os
import random
import select
import subprocess
import tempfile
from collections import namedtuple
from pathlib import Path
from urllib.parse import quote, unquote

import pytest

from harness import PROGRAM

Entry = namedtuple("Entry", "name kind size modified identity version")
ALL = 2**62

MB = 1 << 20
BIG = random.Random(1).randbytes(24 * MB + 17)  # More than any read-ahead and socket buffer together.
MEDIUM = BIG[:3 * MB + 5]


def without_logins(home):
    """Variables that hide the keys and the agent of whoever runs the tests."""
    return {"HOME": str(home), "SSH_AUTH_SOCK": ""} | {name: "" for name in os.environ if name.startswith("AWS_")}


class Fault(Exception):
    """Reads as "kind: message". After a failed read, `partial` holds the bytes that came first."""

    partial = b""


def fault(kind, text=""):
    return pytest.raises(Fault, match=f"(?s)^{kind}: .*{text}")


def same(got, expected):
    """Compares without having pytest print megabytes."""
    return got == expected


class Driver:
    """Paths are relative to `uri`. A Path is a local file."""

    def __init__(self, scratch, uri, connection, env=None):
        self.scratch = Path(tempfile.mkdtemp(dir=scratch))
        env = os.environ | without_logins(self.scratch) | (env or {})
        with open(self.scratch / "log", "wb") as log:
            self.process = subprocess.Popen([PROGRAM.with_name("storage-driver"), uri, json.dumps(connection)], env=env,
                                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True)

    def kill(self):
        with self.process:
            self.process.kill()

    @property
    def log(self):
        return (self.scratch / "log").read_text(errors="replace")

    def local(self, content):
        """A new local file."""
        with tempfile.NamedTemporaryFile(dir=self.scratch, delete=False) as file:
            file.write(content)
        return Path(file.name)

    def send(self, *call):
        print(*(quote(str(word), errors="surrogateescape") for word in call), file=self.process.stdin, flush=True)

    def result(self):
        assert select.select([self.process.stdout], [], [], 90)[0], f"the call hangs\n{self.log}"
        line = self.process.stdout.readline()
        assert line, f"the driver ended\n{self.log}"
        outcome, *words = (unquote(word, errors="surrogateescape") for word in line.split(" ")[:-1])
        if outcome != "ok":
            raise Fault(f"{outcome}: {words[0]}")
        return words

    def call(self, *call):
        self.send(*call)
        return self.result()

    def entries(self, *call):
        words = iter(self.call(*call))
        return [Entry(name, kind, int(size), int(modified) / 1e9, identity, version)
                for name, kind, size, modified, identity, version in zip(*[words] * len(Entry._fields))]

    def list(self, folder=""):
        return {entry.name: entry for entry in self.entries("list", folder)}

    def stat(self, path):
        return next(iter(self.entries("stat", path)), None)

    def read(self, path, count=ALL):
        """Reads on in a file that is open."""
        into = self.scratch / "read"
        try:
            self.call("read", path, into, count)
        except Fault as fault:
            fault.partial = into.read_bytes()
            raise
        return into.read_bytes()

    def download(self, path, offset=0):
        self.call("open", path, offset)
        return self.read(path)

    def probe(self, path=""):
        """What was tried, each with its failure or with ""."""
        words = self.call("probe", path)
        return dict(zip(words[::2], words[1::2]))
