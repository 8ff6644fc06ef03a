"""The command line: convert, check, help and the reference."""

import os
import pty
import re
import signal
import socket
import subprocess

import pytest

from harness import PROGRAM, ROOT, wait_until


def test_convert_between_streams(work):
    done = work.millrace("convert", "-", "-", "--from", "csv", "--types", "a=integer", stdin="a;b\n1;x\nno;y\n",
                         status=3)
    assert done.stdout == '{"a":1,"b":"x"}\n'
    assert '"raw":"no;y"' in done.stderr
    assert work.names(".") == []


def test_convert_replaces_its_output_and_leaves_no_state(work):
    work.write("a.jsonl", '{"a":1.50,"b":"x"}\nbad\n')
    work.write("out/a.csv", "something older, and longer than the new")
    work.millrace("convert", "a.jsonl", "out/a.csv", status=3)
    assert work.names("out") == ["a.csv", "a.jsonl.rejects.jsonl"]
    assert (work / "out/a.csv").read_text() == "a,b\n1.50,x\n"


def test_convert_options(work):
    work.write("a.dat", "1|café\nx|y\n".encode("latin-1"))
    work.millrace("convert", "a.dat", "b.dat", "--from", "csv", "--to", "jsonl", "--delimiter", "|", "--no-header",
                  "--charset", "latin1", "--types", "0=integer", "--rejects", "bad.jsonl", status=3)
    assert (work.records("b.dat"), [reject["raw"] for reject in work.records("bad.jsonl")]) == ([[1, "café"]], ["x|y"])


@pytest.mark.parametrize("prefix", ["", "file://"])
def test_convert_to_a_stream_makes_the_folder_of_its_rejects(work, prefix):
    work.write("a.csv", "a,b\n1,2\n3\n")
    work.millrace("convert", "a.csv", "-", "--rejects", f"{prefix}{work.root}/new/bad.jsonl", status=3)
    assert [reject["raw"] for reject in work.records("new/bad.jsonl")] == ["3"]


@pytest.mark.parametrize("args, status, message", [
    (["a.csv", "-", "--rejects", "sftp://127.0.0.1/bad.jsonl"], 2, "give --rejects a local path"),
    (["missing.csv", "-"], 1, "does not exist"),
    (["a.csv", "a.csv"], 2, "would destroy the input"),
    (["a.csv", "link.csv"], 2, "would destroy the input"),
    (["a.csv", "b.jsonl", "--rejects", "a.csv"], 2, "would destroy the input"),
    (["a.csv", "b.xyz"], 2, "--to"),
    (["a.csv", "-", "--types", "id=intger"], 2, "integer"),
    (["a.csv", "-", "--types", "nope=integer"], 1, "nope"),
    (["a.csv", "-", "--charset", "klingon"], 2, "klingon"),
    (["-", "-"], 2, "--from"),
    (["in", "-"], 2, "is a folder"),
])
def test_convert_refuses(work, args, status, message):
    (work / "link.csv").symlink_to(work.write("a.csv", "id\n1\n"))
    assert message in work.millrace("convert", *args, status=status).stderr
    assert (work / "a.csv").read_text() == "id\n1\n"


def test_check_reports_every_mistake_with_its_place_and_touches_nothing(work):
    work.write("flow.yaml", """\
source:
  uri: in
  stable_for: 5
  mach: "*.csv"
read: {format: cvs}
sink:
  file: {path: out.jsonl, roll: {size: big}}
commit: files
""")
    report = work.millrace("check", "flow.yaml", status=2).stderr
    assert re.findall(r"^flow.yaml:(\d+:\d+):", report, re.MULTILINE) == ["3:15", "4:3", "5:16", "7:40", "8:9"]
    assert all(f"did you mean {word}?" in report for word in ("match", "csv"))
    assert work.names(".") == ["flow.yaml"]


@pytest.mark.parametrize("flow, message", [
    ("", "source"),
    ("source: [", "flow.yaml:1"),
    ("source: in\n\tsink: a.csv", "flow.yaml:2"),
    ("source: in", "sink is missing"),
    ("source: in\nsink: a.csv\nsink: b.csv", "twice"),
    ("source: in\nsink: in/out.jsonl", "would read its own output"),
    ("source: in\nsink: [a.csv, a.csv]", "already writes"),
    ("source: {uri: in, done: {move: in}}\nsink: a.csv", "read again"),
    ("source: ${env:MILLRACE_NOT_SET}\nsink: a.csv", "MILLRACE_NOT_SET"),
    ("source: gopher://host/in\nsink: a.csv", "gopher"),
    ("a: " + "[" * 5000, "flow.yaml"),
    ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "flow.yaml"),
], ids=lambda text: text[:30])
def test_check_refuses(work, flow, message):
    work.write("flow.yaml", flow)
    assert message in work.millrace("check", "flow.yaml", status=2).stderr


@pytest.mark.parametrize("flow, message", [
    (b'{"source": {"uri": "in"}, "sink": "-"},', "flow.yaml:1:39: not valid YAML: a stray comma"),
    (b"source: {uri: in}\nsink: '-'\n---\n---\nsink: out.csv", "flow.yaml:5:1: a second YAML document"),
    (b"source: {uri: in}\nsink: caf\xe9.csv", "flow.yaml:2:7: this is not UTF-8"),
])
def test_yaml_that_would_be_misread_is_refused(work, flow, message):
    work.write("flow.yaml", flow)
    done = subprocess.run([PROGRAM, "check", "flow.yaml"], cwd=work.root, capture_output=True, timeout=60)
    assert done.returncode == 2 and message.encode() in done.stderr


def test_paths_start_at_the_flow_and_values_come_from_outside_it(work):
    work.write("job/in/a.csv", "id\n1\n")
    work.write("job/name", "out.jsonl\n")
    work.write("job/flow.yaml", "source: {uri: '${env:FOLDER}', stable_for: 0s}\nsink: ${file:name}\n")
    work.run_once("job/flow.yaml", env={"FOLDER": "in"})
    assert work.records("job/out.jsonl") == [{"id": "1"}]
    assert (work / "job/.millrace/flow.db").exists()


def test_a_value_from_a_file_that_windows_saved(work):
    work.write("in/a.csv", "id\n1\n")
    work.write("flow.yaml", "source: {uri: in, stable_for: 0s}\nsink: ${file:name}\n")
    work.write("name", "out.jsonl\r\n".encode("utf-16"))
    assert "save it as UTF-8" in work.run_once(status=2)
    work.write("name", "out.jsonl\r\n".encode("utf-8-sig"))
    work.run_once()
    assert work.records("out.jsonl") == [{"id": "1"}]


def test_several_flows_in_one_process(work):
    work.write("in/a.csv", "id\n1\n")
    for name in "ab":
        work.write(f"{name}.yaml", f"source: {{uri: in, stable_for: 0s}}\nsink: {name}.jsonl\n")
    work.millrace("run", "a.yaml", "b.yaml", "--once", "--state", "state")
    assert work.records("a.jsonl") == work.records("b.jsonl") == [{"id": "1"}]
    assert "completed" in work.millrace("status", "b.yaml", "--state", "state").stdout


def test_a_terminal_gets_a_progress_bar(work):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    run = subprocess.Popen([PROGRAM, "convert", "-", "/dev/null", "--from", "text"], stdin=subprocess.PIPE,
                           stderr=theirs)
    shown = b""

    def shows_a_rate():
        nonlocal shown
        run.stdin.write(b"line\n" * 10_000)
        try:
            shown += os.read(ours, 4096)
        except BlockingIOError:
            pass
        return re.search(rb"\[ +\] \d+ records, .*B/s", shown)

    try:
        wait_until(shows_a_rate, "the bar")
    finally:
        run.stdin.close()
    assert run.wait() == 0


def test_usage(work):
    assert "convert" in work.millrace("--help").stdout
    assert "--delimiter" in work.millrace("convert", "--help").stdout
    assert "Usage" in work.millrace(status=2).stderr
    assert "--fast" in work.millrace("run", "flow.yaml", "--fast", status=2).stderr


def test_the_reference_page_is_current(work):
    page = (ROOT / "docs/reference.md").read_text()
    assert page == work.millrace("reference").stdout, "run: millrace reference > docs/reference.md"


def test_convert_keeps_its_old_output_if_the_input_has_no_known_format(work):
    work.write("out.jsonl", "1\n")
    work.write("a.unknown", "id\n2\n")
    assert "--from" in work.millrace("convert", "a.unknown", "out.jsonl", status=1).stderr
    assert work.records() == [1]


@pytest.mark.parametrize("state", ["postgresql://me:hu@sh@127.0.0.1:1/db", "host=127.0.0.1 password=hu@sh"])
def test_a_misspelt_state_does_not_show_its_password(work, state):
    work.flow()
    assert "sh@" not in (log := work.millrace("status", "flow.yaml", "--state", state, status=2).stderr)
    assert "@sh" not in log


def test_check_connect_tries_a_login_that_fails_only_once(work):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = f"ftp://ada@127.0.0.1:{closed.getsockname()[1]}"
        work.flow({"uri": f"{server}/in", "done": {"move": f"{server}/done"},
                   "connection": {"retries": 1, "retry_delay": "1ms"}}, rejects=f"{server}/rejects")
        done = work.millrace("check", "--connect", "flow.yaml", status=1)
    assert (done.stdout.count("log in: FAILED"), done.stderr.count("retry 1 of 1")) == (3, 1)


def test_a_kept_file_that_is_delivered_again_whole_gets_a_warning(work):
    work.flow(commit="file")
    work.write("in/a.jsonl", "1\n")
    assert "delivered again" not in work.run_once()
    work.write("in/a.jsonl", "1\n2\n")
    assert "delivered again" in work.run_once()
    assert work.records() == [1, 1, 2]


def test_an_interrupt_that_a_wrapper_repeats_still_drains(work):
    work.flow()
    with work.running("run", "flow.yaml") as process:
        wait_until(lambda: "is watching" in (work / "background.log").read_text(), "the start")
        for _ in range(50):
            process.send_signal(signal.SIGINT)
        assert process.wait() == 0
