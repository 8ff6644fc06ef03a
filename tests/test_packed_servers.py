"""Compressed files and archives on a real server of each protocol, and in a cluster."""

import gzip
import json
import signal
import time
import zipfile

from harness import wait_until
from packing import ids, table, tar_of, zip_of
from servers.fixtures import on_servers


@on_servers("sftp-openssh", "smb-samba", "ftps-vsftpd", "s3-minio", "hdfs-hadoop")
def test_a_server_is_source_and_sink(work, site):
    site.put("in/a.csv.gz", gzip.compress(table(range(10_000))))
    site.put("in/b.zip", zip_of({"a.csv": table(range(10_000, 30_000)), "b.csv": table([30_000])}, zipfile.ZIP_STORED))
    work.flow({"uri": site.uri("in"), "connection": site.connection(), "done": {"move": site.uri("done")}},
              sink={"file": {"path": site.uri("out/all.csv.gz"), "connection": site.connection()}})
    work.run_once()
    site.put("in/c.tgz", gzip.compress(tar_of({"a.csv": table([30_001])})))
    work.run_once()
    assert gzip.decompress(site.get("out/all.csv.gz")) == table(range(30_002))
    assert site.names("done") == ["a.csv.gz", "b.zip", "c.tgz"]


def test_another_node_takes_over_inside_an_archive(work, database):
    rows = 100_000
    work.write("in/a.zip", zip_of({f"{n}.csv": table(range(n * rows, (n + 1) * rows)) for n in range(3)}))
    work.flow({"done": {"move": "done"}}, sink={"file": "out/${file_stem()}.jsonl"}, checkpoint="0s",
              cluster={"lease": "1s"})
    state = "flow.yaml", "--state", database.url

    def is_part_way():
        node.send_signal(signal.SIGCONT)
        time.sleep(0.004)
        node.send_signal(signal.SIGSTOP)
        files = json.loads(work.millrace("status", *state, "--json").stdout)["files"]
        return any(file["status"] == "running" and file["read"] > 0 for file in files)

    with work.running("run", *state) as node:
        wait_until(is_part_way, "a commit in the middle of a member")
    assert "resumes at byte" in work.millrace("run", *state, "--once").stderr
    assert [number for name in work.names("out") for number in ids(work.records(f"out/{name}"))] == [*range(3 * rows)]
    assert work.names("done") == ["a.zip"]
