"""The manual's flows load, its first steps run as printed, and its links lead somewhere."""

import json
import os
import re
import shutil
import subprocess

import jsonschema
import pytest
import yaml

from harness import PROGRAM, ROOT
from servers.fixtures import on_servers
from test_packed_pgp import PASSPHRASE, gpg  # noqa: F401

PAGES = {str(path.relative_to(ROOT)): path.read_text()
         for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
DIALECTS = {f"docs/{name}.md" for name in ("camel", "conduit")}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


def completed(example):
    """Makes a whole flow of a list of steps, or of some of a flow's sections."""
    parsed = yaml.safe_load(example)
    text = f"steps:\n{example}" if isinstance(parsed, list) else example
    return text + "".join(f"{key}: {value}\n" for key, value in {"source": "in", "sink": "out.jsonl"}.items()
                          if key not in parsed)


def reference_examples():
    """Each is the part of a flow that its heading names."""
    for chapter in re.split(r"^## ", PAGES["docs/reference.md"], flags=re.MULTILINE):
        for example in re.findall(r"^```yaml\n(.*?)\n```", chapter, re.DOTALL | re.MULTILINE):
            if chapter.startswith("Steps"):
                yield f"steps:\n  - {example}\n"
            elif chapter.startswith("Sinks"):
                yield f"sink:\n  {example}\n"
            elif example.startswith(("done:", "connection:")):
                yield f"source:\n  uri: sftp://files.example/in\n  {example}\n"
            else:
                yield example + "\n"


@pytest.mark.parametrize("page", [page for page in PAGES if page not in DIALECTS and blocks(page, "yaml")])
def test_flows_load(work, gpg, page):  # noqa: F811
    schema = jsonschema.Draft7Validator(json.loads(work.millrace("reference", "--as", "schema").stdout))
    work.write("products.csv", "sku,title,price\nA,Anvil,2.50\n")
    work.write("parcels.yaml", blocks("docs/camel.md", "yaml")[0])
    work.write("enrich.gcli", "-t JsonTrim")
    if "keys/ours.asc" in PAGES[page]:
        work.write("keys/ours.asc", gpg("--passphrase", PASSPHRASE, "--export-secret-keys", "ours@example.com"))
        work.write("keys/passphrase", PASSPHRASE)
        work.write("keys/partner.asc", gpg("--export", "partner@example.com"))
    for example in reference_examples() if page == "docs/reference.md" else blocks(page, "yaml"):
        work.write("flow.yaml", completed(example))
        schema.validate(yaml.safe_load(completed(example)))
        work.millrace("check", "flow.yaml", env=dict.fromkeys(re.findall(r"\$\{env:(\w+)", example), PASSPHRASE))


def shell(work, script):
    """A command may reject records, but not fail."""
    environment = os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", f"trap '[ $? = 3 ] || exit 1' ERR\n{script}"], cwd=work.root, env=environment,
                          capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_first_steps_of_the_readme(work):
    shutil.copytree(ROOT / "examples", work / "examples")
    shell(work, blocks("README.md", "sh")[1])
    assert work.records("orders.jsonl")[0]["quantity"] == 12
    assert [record["order_id"] for record in work.records("out/orders.jsonl")] == [1, 2, 3, 4]


@pytest.mark.parametrize("page", ["docs/flume.md", "docs/wso2.md"])
def test_the_first_steps_of_a_dialect(work, page):
    shutil.copytree(ROOT / "examples", work / "examples")
    assert "millrace run" in blocks(page, "sh")[0] and shell(work, blocks(page, "sh")[0].replace("/tmp/", "./"))


def anchors(text):
    headings = re.findall(r"^#+ (.+)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", PAGES[page], flags=re.DOTALL | re.MULTILINE)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists() and (not anchor or anchor in anchors(target.read_text())), f"{path}#{anchor}"
    assert page == "README.md" or f"({page})" in PAGES["README.md"]


@on_servers("sftp-openssh")
def test_the_tutorial(work, site, database, monkeypatch):
    def here(text):
        return re.sub(r"postgresql://\S+", database.url,
                      text.replace("sftp://ada@files.example.com/outbox", site.uri()))

    page = "docs/tutorial.md"
    site.put("Lots March.csv", "Harvest report\r\n\r\nLot No;Grain;Weight;Harvested\r\n1;Rye;1.250,50;28.03.2025\r\n"
                               "2;Épeautre;980,00;29.03.2025\r\n".encode("windows-1252"))
    work.write(".ssh/known_hosts", f"[127.0.0.1]:{site.port} {site.server.public_key()}\n")
    shutil.copy(site.server.home / "id", work / ".ssh/id_ed25519")
    monkeypatch.setenv("HOME", str(work.root))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    inspect, check_and_run, status = map(here, blocks(page, "sh"))

    shell(work, inspect)
    proposed = (work / "lots.yaml").read_text()
    assert blocks(page, "text")[0] in proposed
    database.sql(blocks(page, "sql")[0])
    reading = proposed[proposed.index("read:"):proposed.index("sink:")]
    work.write("lots.yaml", here(blocks(page, "yaml")[0]).replace("10s", "0s") + reading)
    shell(work, check_and_run.replace("9180", "0 --once"))
    assert "completed" in shell(work, status) and site.names() == ["done/Lots March.csv"]
    assert database.sql("table lots") == "1|Rye|1250.50|2025-03-28\n2|Épeautre|980.00|2025-03-29"


def test_the_tests_that_are_named_exist():
    sources = "".join(path.read_text() for pattern in ("tests/test_*.py", "tests/*.cc", "src/**/*_test.cc")
                      for path in ROOT.glob(pattern))
    names = re.findall(r"`(test_\w+|[A-Z][a-z]\w+)`", PAGES["docs/testing.md"])
    assert len(names) > 25 and [name for name in names if not re.search(rf" {name}[()]", sources)] == []
