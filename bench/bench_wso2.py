#!/usr/bin/env python3
"""Races a WSO2 endpoint that sums CSV chunks in a script against the same work on the JVM. Exits 1 on a miss."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from race import PROGRAM, ROOT, TYPES, Command, measure, orders, race

ROWS = 2_500_000
JARS = ("commons-csv", "jackson-databind", "jackson-core", "jackson-annotations", "js")
SEQUENCE = """<sequence xmlns="http://ws.apache.org/ns/synapse" name="summarise"><script language="js"><![CDATA[
  var orders = JSON.parse(mc.getProperty('chunk')), cents = 0;
  orders.forEach(function (o) { cents += Math.round(o.unit_price * 100) * o.quantity; });
  mc.setPayloadJSON({orders: orders.length, cents: cents});
]]></script></sequence>"""


def endpoint(source: Path) -> str:
    types = json.dumps([{"Column Name Or Index": column, "Data Type": kind} for column, kind in TYPES.items()])
    settings = {
        "FileURI": source, "ActionAfterProcess": "NONE", "ActionAfterFailure": "NONE", "CheckSizeInterval": 0,
        "Streaming": "true", "StreamingMode": "CHUNK", "StreamingInputFormat": "csv", "StreamingChunkSize": 2000,
        "StreamingParallelism": 2, "StreamingAddHeadersToEachResult": "true", "StreamingOutputProperty": "chunk",
        "StreamingCsvDataTypes": types, "ReplyFileURI": ".", "ReplyFileName": "ours.jsonl",
    }
    parameters = "".join(f'<parameter name="transport.vfs.{name}">{value}</parameter>'
                         for name, value in settings.items())
    return ('<inboundEndpoint xmlns="http://ws.apache.org/ns/synapse" name="orders" sequence="summarise" '
            f'protocol="file"><parameters><parameter name="interval">1000</parameter>{parameters}</parameters>'
            '</inboundEndpoint>')


def records(path: Path) -> list[object]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def main(folder: Path) -> int:
    source = orders("csv", ROWS)
    (folder / "sequences").mkdir()
    (folder / "sequences/summarise.xml").write_text(SEQUENCE)
    (folder / "inbound.xml").write_text(endpoint(source))
    classpath = ":".join([".", *(f"/usr/share/java/{jar}.jar" for jar in JARS)])
    subprocess.run(["javac", "-cp", classpath, "-d", folder, ROOT / "bench/JvmBaseline.java"], check=True)
    ours: Command = [PROGRAM, "run", "inbound.xml", "--once"]
    theirs: Command = ["java", "-cp", classpath, "JvmBaseline", source]

    measure(ours, folder)
    measure(theirs, folder, folder / "theirs.jsonl")
    if records(folder / "ours.jsonl") != records(folder / "theirs.jsonl"):
        sys.exit("millrace and the JVM baseline give different sums")
    return 0 if race("A WSO2 chunk script", ours, "the JVM baseline", theirs, folder, 6) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
