"""PGP files as input. GnuPG makes the keys and the files."""

import gzip
import json
import os
import shutil
import subprocess
import tempfile

import pytest

from harness import PROGRAM
from packing import ids, table, tar_of, zip_of

PASSPHRASE = "correct horse"
ENCRYPT = ["--encrypt", "-r", "ours@example.com"]
SIGN = ["--sign", "-u", "partner@example.com"]
SYMMETRIC = ["--symmetric", "--passphrase", PASSPHRASE]


@pytest.fixture(scope="module")
def gpg():
    home = tempfile.mkdtemp()  # The agent's socket needs a short path.
    with open(f"{home}/gpg-agent.conf", "w") as settings:
        settings.write("s2k-count 65536\n")
    env = os.environ | {"GNUPGHOME": home}

    def run(*args, data=b""):
        return subprocess.run(["gpg", "--batch", "--pinentry-mode", "loopback", "--trust-model", "always",
                               "--s2k-count", "65536", *args], input=data, env=env, capture_output=True,
                              check=True).stdout

    for name, passphrase in {"ours": PASSPHRASE, "partner": "", "stranger": ""}.items():
        run("--passphrase", passphrase, "--quick-generate-key", f"{name}@example.com", "future-default")
    yield run
    subprocess.run(["gpgconf", "--kill", "gpg-agent"], env=env, check=True)
    shutil.rmtree(home)


@pytest.fixture
def keys(work, gpg):
    work.write("ours.asc", gpg("--passphrase", PASSPHRASE, "--armor", "--export-secret-keys", "ours@example.com"))
    work.write("partner.gpg", gpg("--export", "partner@example.com"))
    work.write("passphrase", PASSPHRASE + "\r\n")
    return {"key": "ours.asc", "passphrase_file": "passphrase"}


def errors(work):
    return {file["name"]: file.get("error", "") for file in work.status()}


def test_messages_of_every_kind(work, gpg, keys):
    kinds = [ENCRYPT, [*ENCRYPT, "--armor"], [*ENCRYPT, "-z", "0"], [*ENCRYPT, "--compress-algo", "bzip2"],
             [*ENCRYPT, "--textmode"], ["-r", "stranger@example.com", *ENCRYPT], ENCRYPT + SIGN, SYMMETRIC]
    for n, kind in enumerate(kinds):
        work.write(f"in/{n}.csv.pgp", gpg(*kind, data=table(range(n * 20_000, (n + 1) * 20_000))))
    work.write("in/plain.csv", table([-1]))
    work.flow(pgp=keys)
    work.run_once()
    assert ids(work.records()) == [*range(len(kinds) * 20_000), -1]


def test_layers_in_any_order(work, gpg, keys):
    def sealed(data):
        return gpg(*ENCRYPT, *SIGN, data=data)

    work.write("in/a.csv.gz.gpg", sealed(gzip.compress(table([1]))))
    work.write("in/b.csv.gpg.gz", gzip.compress(sealed(table([2]))))
    work.write("in/c.tar.gz.gpg", sealed(gzip.compress(tar_of({"a.csv": table([3]), "b.csv": table([4])}))))
    work.write("in/d.zip.gpg", sealed(zip_of({"a.csv": table([5])})))
    work.write("in/e.zip", zip_of({"a.csv.gpg": sealed(table([6]))}))
    work.write("in/f.csv.gpg", gpg(*ENCRYPT, data=gpg(*SIGN, data=table([7]))))
    work.write("in/g.csv.asc", gpg("--clearsign", "-u", "partner@example.com", data=table([8])))
    work.flow(pgp=keys | {"signers": "partner.gpg"})
    work.run_once()
    assert ids(work.records()) == list(range(1, 9))


def test_nothing_is_delivered_from_a_file_that_fails_its_check(work, gpg, keys):
    text = table(range(100_000))
    whole = gpg(*ENCRYPT, "-z", "0", data=text)
    at = len(whole) - 100
    work.write("in/altered.csv.gpg", whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1:])
    work.write("in/cut.csv.gpg", whole[:-10])
    work.write("in/twice.csv.gpg", whole + whole)
    work.write("in/twice.csv.asc", gpg(*ENCRYPT, "--armor", data=text) * 2)
    work.write("in/unchecked.csv.gpg", gpg(*SYMMETRIC, "--rfc2440", "--cipher-algo", "AES", data=text))
    work.write("in/other.csv.gpg", gpg("--encrypt", "-r", "stranger@example.com", data=text))
    work.write("in/word.csv.gpg", gpg("--symmetric", "--passphrase", "another", data=text))
    work.write("in/signed.csv.gpg", gpg(*SIGN, data=text))
    work.flow(pgp=keys)
    work.run_once(status=1)
    assert work.records() == []
    for name, complaint in {"altered.csv.gpg": "integrity check", "cut.csv.gpg": "integrity check",
                            "twice.csv.gpg": "more than one", "twice.csv.asc": "more than one",
                            "unchecked.csv.gpg": "without an integrity check",
                            "other.csv.gpg": "encrypted to the PGP key", "word.csv.gpg": "passphrase does not open",
                            "signed.csv.gpg": "not among the signers"}.items():
        assert complaint in errors(work)[name]


def test_with_signers_every_file_must_be_signed_by_one(work, gpg, keys):
    text = table(range(100_000))
    files = {
        "altered.csv.gpg": (gpg(*SIGN, "-z", "0", data=text).replace(b"\n99990,", b"\n99991,"), "does not hold"),
        "stranger.csv.gpg": (gpg(*ENCRYPT, "--sign", "-u", "stranger@example.com", data=text), "not among the signers"),
        "ourselves.csv.gpg": (gpg("--passphrase", PASSPHRASE, "--sign", "-u", "ours@example.com", data=text),
                              "not among the signers"),
        "unsigned.csv.gpg": (gpg(*ENCRYPT, data=text), "not signed"),
        "plain.csv": (text, "not signed"),
        "plain.bin": (text, "not signed"),
        "plain.zip": (zip_of({"a.csv": text}), "not signed"),
    }
    for name, (content, _) in files.items():
        work.write(f"in/{name}", content)
    work.flow(pgp=keys | {"signers": ["partner.gpg"]})
    work.run_once(status=1)
    assert work.records() == []
    found = {name.split("/")[0]: error for name, error in errors(work).items()}
    assert [name for name, (_, complaint) in files.items() if complaint not in found[name]] == []


def test_a_kept_file_is_tried_again_once_there_is_a_key(work, gpg, keys):
    work.write("in/a.csv.gpg", gpg(*ENCRYPT, data=table([1])))
    work.flow()
    assert "pgp.key" in work.run_once(status=1)
    work.flow(pgp=keys)
    work.run_once()
    assert ids(work.records()) == [1]


@pytest.mark.parametrize("kind", ["key", "passphrase", "archive"])
def test_kills_leave_no_plaintext_in_the_state(work, gpg, keys, kind):
    count = 300_000
    text = table(range(count)).replace(b"id,note", b"id,confidential") + b"bad\n"
    content = gzip.compress(tar_of({"a.csv": text}) if kind == "archive" else text, 1)
    work.write("in/a.csv.gpg", gpg(*(SYMMETRIC if kind == "passphrase" else ENCRYPT), data=content))
    work.flow(pgp={"passphrase": PASSPHRASE} if kind == "passphrase" else keys, checkpoint="0s",
              steps=[{"set": {"kept": "length(confidential)"}}, {"select": ["id", "kept"]}])

    def progress():
        for path in (work / ".millrace").glob("*"):
            try:
                state = path.read_bytes()
            except OSError:  # A folder, or gone.
                continue
            assert b"confidential" not in state and b"note " not in state and PASSPHRASE.encode() not in state
        return work.size("out.jsonl")

    assert work.kill_repeatedly("run", "flow.yaml", "--once", progress=progress, step=1.5e6) > 0
    progress()
    assert ids(work.records()) == list(range(count))
    assert [(file["rejected"], file["resumed_from_byte"] > 0) for file in work.status()] == [(1, True)]


def test_rejects_can_be_replayed(work, gpg, keys):
    work.write("in/a.csv.gpg", gpg(*ENCRYPT, data=table([1]) + b"x,note\n"))
    work.flow(pgp=keys, read={"types": {"id": "integer"}})
    work.run_once(status=3)
    work.flow(pgp=keys)
    work.millrace("replay", "flow.yaml", "rejects/a.csv.gpg.rejects.jsonl")
    assert work.records()[1] == {"id": "x", "note": "note"}


def test_convert(work, gpg, keys):
    content = work.write("a.csv.gpg", gpg(*ENCRYPT, *SIGN, "-z", "0", data=table(range(50_000)))).read_bytes()
    flags = ["--pgp-key", "ours.asc", "--pgp-passphrase-file", "passphrase", "--pgp-signers", "partner.gpg"]
    work.millrace("convert", "a.csv.gpg", "out.jsonl", *flags)
    assert ids(work.records()) == list(range(50_000))
    piped = subprocess.run([PROGRAM, "convert", "-", "-", "--from", "csv", *flags], cwd=work.root, input=content,
                           capture_output=True, timeout=60)
    assert (piped.returncode, piped.stdout) == (2, b"") and b"save it to a file first" in piped.stderr


def test_inspect(work, gpg, keys):
    whole = work.write("a.csv.gpg", gpg(*ENCRYPT, *SIGN, "-z", "0", data=table(range(50_000)))).read_bytes()
    flags = ["--pgp-key", "ours.asc", "--pgp-passphrase-file", "passphrase", "--pgp-signers", "partner.gpg"]
    assert "--pgp-key" in work.millrace("inspect", "a.csv.gpg", status=1).stderr
    flow = work.millrace("inspect", "a.csv.gpg", *flags).stdout
    assert PASSPHRASE not in flow
    work.write("elsewhere/flow.yaml", flow.replace("source:", "source:\n  stable_for: 0s"))
    work.run_once("elsewhere/flow.yaml")
    assert [record["id"] for record in work.records("elsewhere/out/a.jsonl")] == list(range(50_000))
    work.write("a.csv.gpg", whole[:-10])
    assert "integrity check" in work.millrace("inspect", "a.csv.gpg", *flags, status=1).stderr


def test_rejects_are_replayed_under_the_sealed_header(work, gpg, keys):
    work.write("in/a.csv.gpg", gpg(*ENCRYPT, data=b"id;note\nx;y\n"))
    work.flow(pgp=keys, read={"types": {"id": "integer"}})
    work.run_once(status=3)
    work.flow(pgp=keys)
    work.millrace("replay", "flow.yaml", "a.csv.gpg.rejects.jsonl")
    assert work.records() == [{"id": "x", "note": "y"}]


def test_the_same_content_encrypted_again_is_a_duplicate(work, gpg, keys):
    for name in "ab":
        work.write(f"in/{name}.csv.gpg", gpg(*ENCRYPT, data=table([1])))
    work.flow({"skip_duplicates": True}, pgp=keys)
    work.run_once()
    assert ids(work.records()) == [1]


def test_a_key_may_come_from_the_environment(work, gpg, keys):
    work.write("in/a.csv.gpg", gpg(*ENCRYPT, data=table([1])))
    work.flow(pgp={"key": "${env:KEY}", "passphrase": "${env:WORD}"}, sink="-")
    key = (work / "ours.asc").read_text()
    log = work.millrace("check", "flow.yaml", env={"KEY": key, "WORD": "incorrect"}, status=2).stderr
    assert "does not unlock" in log and "BEGIN PGP" not in log and "incorrect" not in log
    done = work.millrace("run", "flow.yaml", "--once", env={"KEY": key, "WORD": PASSPHRASE})
    assert json.loads(done.stdout)["id"] == "1"


def test_mistakes_in_the_flow(work, keys):
    work.flow(pgp={"key": ["ours.asc", "partner.gpg", "missing.asc"], "signers": "passphrase"})
    log = work.millrace("check", "flow.yaml", status=2).stderr
    for complaint in ("its key is locked", "no secret key", "missing.asc", "no PGP key"):
        assert complaint in log
