"""What is installed works away from the build folder."""

import json
import re
import subprocess

import jsonschema
import pytest
import yaml

from harness import PROGRAM, ROOT

BUILD = PROGRAM.parent


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def run_the_main_job(work, program):
    work.flow({"done": {"move": "done"}}, read={"types": {"id": "integer"}})
    work.write("in/a.csv", "id\n1\n2\n")
    run(program, "run", "flow.yaml", "--once", cwd=work.root)
    assert (work.records(), work.names("done")) == ([{"id": 1}, {"id": 2}], ["a.csv"])
    assert (program.parent / "millrace-smb").exists()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def test_cmake_install(work, prefix):
    run_the_main_job(work, prefix / "bin/millrace")


def test_the_package(work):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", work / "packed",
        "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=zstd")
    (package,) = work.root.glob("packed/*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    needed = {"libpq5", "libsmbclient", "libssh-4", "libjavascriptcoregtk-4.1-0", "ca-certificates"}
    assert needed <= set(re.findall(r"[\w.+-]+", depends))
    assert "-dev" not in depends
    run("dpkg-deb", "--extract", package, work / "root")
    assert {"lib/systemd/system/millrace.service", "etc/default/millrace"} <= set(work.names("root"))
    run_the_main_job(work, work / "root/usr/bin/millrace")


def test_the_listed_packages_hold_every_library_that_is_linked():
    listed = re.search(r"\[build\]\n([^[]*)", (ROOT / "tools/packages.txt").read_text())[1].split()
    brought = run("apt-cache", "depends", "--recurse", "--installed", "--important", *listed).stdout.splitlines()
    commands = run("ninja", "-C", BUILD, "-t", "commands", "millrace", "millrace-smb").stdout
    owners = run("dpkg", "--search", *set(re.findall(r"/usr/lib/\S+\.so\b", commands))).stdout.splitlines()
    assert owners and {line.split(":")[0] for line in owners} - set(brought) == set()


def test_the_man_page(prefix):
    page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / "share/man/man1/millrace.1")
    assert page.stderr == "" and "millrace convert IN OUT" in page.stdout and "--listen" in page.stdout


def test_completions(prefix):
    def complete(*words):
        script = f"source $0; COMP_WORDS=(millrace $@); COMP_CWORD={len(words)}; _millrace; echo ${{COMPREPLY[*]}}"
        return run("bash", "-c", script, prefix / "share/bash-completion/completions/millrace", *words).stdout.split()

    assert (complete("conv"), complete("run", "--on"), complete("run", "flo")) == (["convert"], ["--once"], [])
    assert complete("run", "--log") == ["--log-format"]
    run("zsh", "-n", prefix / "share/zsh/vendor-completions/_millrace")
    script = f"source {prefix}/share/fish/vendor_completions.d/millrace.fish; complete -C 'millrace run --on'"
    assert run("fish", "--no-config", "-c", script).stdout.startswith("--once\t")


def test_the_schema_takes_the_examples_and_finds_mistakes(prefix):
    schema = json.loads((prefix / "share/millrace/flow.schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    for flow in ROOT.glob("examples/*/flow.yaml"):
        validator.validate(yaml.safe_load(flow.read_text()))
    flow = {"source": "in", "sink": "out.csv"}
    assert validator.is_valid(flow)
    for mistake in ({"source": {"uri": "in", "recursive": "often"}}, {"steps": [{"fliter": "a"}]}, {"commit": "all"},
                    {"steps": [{"route": {"a": {"wen": "paid", "sink": "a.csv"}}}]}, {"tests": [{"input": []}]},
                    {"sink": {"postgres": {"url": "x", "table": "t", "tabel": "t"}}}):
        assert not validator.is_valid(flow | mistake), mistake


def test_the_flow_for_kubernetes(work):
    config, _ = yaml.safe_load_all((ROOT / "packaging/kubernetes.yaml").read_text())
    work.write("orders.yaml", config["data"]["orders.yaml"])
    work.millrace("check", "orders.yaml", env={"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"})
