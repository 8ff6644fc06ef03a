#!/usr/bin/env python3
"""Fuzzes the targets of tests/fuzz, starting from the kept inputs and the manual's examples."""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KEPT = ROOT / "tests/fuzz/inputs"
BUILD = ROOT / "build/fuzz"

BLOCKS = r"(?s)```(?:yaml|xml|properties)\n(.*?)```"
SNIPPETS = r"`([^`\n]+)`"
WHOLE = r"(?s).+"
EXAMPLES = {
    "expression": [("docs/expressions.md", SNIPPETS), ("src/expr/expression_test.cc", r'\{"(.+?)", ')],
    "template": [("docs/*.md", r"\S*\$\{.*\}")],
    "jsonpath": [("docs/*.md", r"\$[.\[][^`\n]*")],
    "freemarker": [("tests/gingester/*.txt", r"'([^'\n]*(?:\$\{|<#)[^'\n]*)'")],
    "gingester": [("tests/gingester/*.txt", r"(?m)^\$ (.*)")],
    "native": [("docs/*.md", BLOCKS), ("examples/*/flow.yaml", WHOLE)],
    "flume": [("docs/flume.md", BLOCKS), ("examples/flume/*.properties", WHOLE)],
    "conduit": [("docs/conduit.md", BLOCKS), ("examples/conduit/*.yaml", WHOLE)],
    "camel": [("docs/camel.md", BLOCKS)],
}


def examples(target: str) -> Iterator[str]:
    for files, pattern in EXAMPLES.get(target, []):
        for path in ROOT.glob(files):
            yield from re.findall(pattern, path.read_text())


def fuzz(target: str, seconds: int) -> bool:
    work = BUILD / "runs" / target
    (work / "corpus").mkdir(parents=True, exist_ok=True)
    for number, example in enumerate(examples(target)):
        (work / f"corpus/example-{number}").write_text(example)
    # With no network, whatever a mutated config names.
    command = ["unshare", "--map-root-user", "--net", str(BUILD / "fuzzer"), "corpus", str(KEPT / target),
               f"-max_total_time={seconds}", "-max_len=4096", "-timeout=20", "-print_final_stats=1"]
    with open(work / "log", "w") as log:
        done = subprocess.run(command, cwd=work, env=os.environ | {"MILLRACE_FUZZ": target}, stdout=log, stderr=log)
    report = (work / "log").read_text(errors="replace")
    runs = "".join(re.findall(r"number_of_executed_units: (\d+)", report))
    print(f"{target}: {runs} inputs,", f"a finding: see {work}/log" if done.returncode else "no finding", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=sorted(path.name for path in KEPT.iterdir()))
    parser.add_argument("--seconds", type=int, default=120, help="for each target")
    args = parser.parse_args()
    with ThreadPoolExecutor(int(os.environ.get("JOBS", os.cpu_count() or 1))) as pool:
        return 0 if all(list(pool.map(lambda target: fuzz(target, args.seconds), args.targets))) else 1


if __name__ == "__main__":
    sys.exit(main())
