"""Runs Camel routes on FlowFile v3 streams."""

import json
import struct
import subprocess
from dataclasses import dataclass
from io import BytesIO

from harness import PROGRAM

STREAM = {"convertBodyTo": "java.io.InputStream"}
TEXT = {"convertBodyTo": "String"}
OUT = [STREAM, {"to": "direct:out"}]


@dataclass
class FlowFile:
    attributes: dict
    content: bytes

    @property
    def relationship(self):
        return self.attributes["camel.relationship"]

    @property
    def error(self):
        return self.attributes.get("camel.error.message")

    @property
    def text(self):
        """Of a result that was delivered."""
        assert self.error is None, self.error
        return self.content.decode()


def pack(content, attributes=None):
    def length(number):
        return struct.pack(">H", number) if number < 0xFFFF else struct.pack(">HI", 0xFFFF, number)

    content = content.encode() if isinstance(content, str) else content
    texts = [text.encode() for pair in (attributes or {}).items() for text in pair]
    return b"".join([b"NiFiFF3", length(len(texts) // 2), *(length(len(text)) + text for text in texts),
                     struct.pack(">Q", len(content)), content])


def unpack(data):
    stream, flowfiles = BytesIO(data), []

    def length():
        short = int.from_bytes(stream.read(2), "big")
        return short if short < 0xFFFF else int.from_bytes(stream.read(4), "big")

    while magic := stream.read(7):
        assert magic == b"NiFiFF3"
        texts = [stream.read(length()).decode() for _ in range(2 * length())]
        content = stream.read(int.from_bytes(stream.read(8), "big"))
        flowfiles.append(FlowFile(dict(zip(texts[::2], texts[1::2])), content))
    return flowfiles


def write_route(work, route, top=()):
    """A route is the text of a file, or a list of steps to go after the entries in `top`."""
    if not isinstance(route, str):
        route = json.dumps([*top, {"from": {"uri": "direct:in", "steps": route}}], indent=1, ensure_ascii=False)
    return work.write("route.xml" if route.startswith("<") else "route.yaml", route).name


def camel(work, *args, stdin=b"", status=0):
    done = subprocess.run([PROGRAM, "camel", *args], cwd=work.root, input=stdin, capture_output=True, timeout=120)
    assert done.returncode == status, done.stderr.decode()
    return done


def run(work, route, content="", attributes=None, *, top=(), flags=()):
    name = write_route(work, route, top)
    [result] = unpack(camel(work, name, "--flowfile", *flags, stdin=pack(content, attributes)).stdout)
    return result


def header(name, **expression):
    return {"setHeader": {"name": name, **expression}}


def body(simple):
    return {"setBody": {"simple": simple}}


def throw(kind, message="no"):
    return {"throwException": {"exceptionType": kind, "message": message}}
