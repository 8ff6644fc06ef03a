"""Writes Flume agent files, and reads what their sinks leave."""

import os
import time

VFS = "org.keedio.flume.source.vfs.source.SourceVFS"
AGENT = "farm.properties"
FILE_ROLL = {"type": "file_roll", "sink.directory": "out"}


def agent(work, source=None, sink=None, *, sources=None, sinks=None, more=""):
    """By default the source barn follows in/, and the sink disk writes to out/ what it takes from the channel buffer.

    A property that is None is left out. Values are written as they are meant, with their backslashes doubled here.
    """
    sources = {name: {"type": VFS, "channels": "buffer", "work.dir": "in", **own}
               for name, own in (sources or {"barn": source or {}}).items()}
    sinks = {name: {"channel": "buffer", **own} for name, own in (sinks or {"disk": sink or FILE_ROLL}).items()}
    channels = {own["channel"]: {"type": "memory", "capacity": 10} for own in sinks.values() if own["channel"]}
    text = ""
    for kind, components in ("sources", sources), ("channels", channels), ("sinks", sinks):
        text += f"farm.{kind} = {' '.join(components)}\n"
        text += "".join(f"farm.{kind}.{name}.{key} = {value}\n".replace("\\", "\\\\")
                        for name, own in components.items() for key, value in own.items() if value is not None)
    work.write(AGENT, text + more)


def interceptors(*each):
    own = {f"interceptors.i{n}.{key}": value for n, one in enumerate(each) for key, value in one.items()}
    return {"interceptors": " ".join(f"i{n}" for n in range(len(each))), **own}


def header(key, value):
    return {"type": "static", "key": key, "value": value, "preserveExisting": "false"}


def group(kind, sinks, **processor):
    own = {"sinks": sinks, "processor.type": kind, **{f"processor.{key}": value for key, value in processor.items()}}
    return "farm.sinkgroups = pair\n" + "".join(f"farm.sinkgroups.pair.{key} = {own[key]}\n" for key in own)


def run(work, *flags, **options):
    """Returns the log."""
    return work.millrace("run", AGENT, "--once", *flags, **options).stderr


def published(work, folder="out"):
    paths = (work / folder).rglob("*")
    return sorted(path for path in paths if not path.name.startswith(".") and path.is_file())


def lines(work, folder="out"):
    return [line for path in published(work, folder) for line in path.read_text().splitlines()]


def append(work, name, text):
    with open(work / name, "a") as file:
        file.write(text)


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)
