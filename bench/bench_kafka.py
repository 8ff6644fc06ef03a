#!/usr/bin/env python3
"""Races kcat into librdkafka's mock broker. kcat is handed the messages ready made; millrace makes them from CSV."""

import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from race import PROGRAM, ROOT, TYPES, Command, measure, orders, race

sys.path.append(str(ROOT / "tests"))
from servers.kafka import Mock  # noqa: E402

ROWS = 2_000_000


def main(folder: Path, mock: Mock) -> int:
    csv = orders("csv", ROWS)
    types = ",".join(f"{column}={kind}" for column, kind in TYPES.items())
    measure([PROGRAM, "convert", csv, "-", "--types", types], folder, folder / "orders.jsonl")
    flow = {"name": "run-${env:RUN}", "source": {"uri": str(csv), "stable_for": "0s"}, "read": {"types": TYPES},
            "sink": {"kafka": {"brokers": mock.brokers, "topic": "orders"}}}
    (folder / "flow.yaml").write_text(json.dumps(flow))
    # A flow of the same name would learn from the progress topic that the file is done.
    ours: Command = ["sh", "-c", 'RUN=$$ exec "$0" run flow.yaml --once', PROGRAM]
    kcat: Command = ["kcat", "-P", "-b", mock.brokers, "-t", "orders", "-X", "transactional.id=kcat",
                     "-X", "queue.buffering.max.messages=1000000", "-l", "orders.jsonl"]
    return 0 if race("CSV to Kafka", ours, "kcat", kcat, folder, 0.5) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, closing(Mock()) as broker:
        sys.exit(main(Path(scratch), broker))
