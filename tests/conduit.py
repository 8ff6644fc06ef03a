"""Writes Conduit's pipeline files, and the records that Conduit itself would make."""

import base64
import hashlib
import json

from servers.link import LOOPBACK
from servers.server import PASSWORD, USER
from servers.ssh import ACCOUNT, OpenSsh

RUN = "run", "pipeline.yaml", "--once"


def connector(kind, plugin, settings, id=None, **more):
    return {"id": id or f"{plugin}-{kind}", "type": kind, "plugin": plugin, "settings": settings, **more}


def source(plugin, settings, **more):
    return connector("source", plugin, settings, **more)


def destination(plugin, settings, **more):
    return connector("destination", plugin, settings, **more)


def processor(plugin, settings=None, id=None, **more):
    return {"id": id or plugin, "plugin": plugin, "settings": settings or {}, **more}


def pipeline(work, *connectors, **more):
    work.write("pipeline.yaml", json.dumps({"version": "2.2", "pipelines": [
        {"id": "test", "connectors": connectors, **more}]}, indent=1))


def run(work, **options):
    return work.millrace(*RUN, **options).stderr


def sftp(site, folder, **more):
    """The settings for a folder of the site, which is made."""
    server = site.server
    server.make_folder(site.path(folder))
    login = ({"username": ACCOUNT, "privateKeyPath": str(server.home / "id")} if isinstance(server, OpenSsh) else
             {"username": USER, "password": PASSWORD})
    return {"address": f"{LOOPBACK}:{site.port}", "hostKey": server.public_key(), "directoryPath": site.path(folder),
            **login, **more}


def encode(data):
    return base64.b64encode(data).decode()


def decode(text):
    return base64.b64decode(text, validate=True)


def chunks(name, content, size, modified="2025-03-04T05:06:07Z", **more):
    """A line of OpenCDC JSON for each record that Conduit's SFTP source makes of a file."""
    metadata = {"filename": name, "file_size": str(len(content)), "mod_time": modified, "source_path": "/in/" + name,
                "hash": hashlib.md5(f"{name}|{modified}|{len(content)}".encode()).hexdigest()}
    parts = [content[at:at + size] for at in range(0, len(content), size)] or [b""]
    lines = []
    for index, part in enumerate(parts, 1):
        place = {"is_chunked": "true", "chunk_index": str(index), "total_chunks": str(len(parts))}
        lines.append(json.dumps({"position": "", "operation": "create", "key": encode(name.encode()),
                                 "metadata": metadata | (place if len(content) >= size else {}) | more,
                                 "payload": {"before": None, "after": encode(part)}}))
    return lines


def reasons(work, name):
    return [reject["reason"] for reject in work.rejects(f"test/{name}")]
