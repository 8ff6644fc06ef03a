"""Runs the command lines in gingester/*.txt. Cases have an empty line between them, and these kinds of line:

    # what it shows
    $ the arguments, as a shell would split them; more such lines go on
    < NAME "what a file holds at the start"       in JSON; NAME - is standard input
    > a line of standard output                   or with ~ in place of >, in any order
    = NAME "what a file holds at the end"
    ! a part of the log                           with none of these, no item may fail
    x a part of the message of a refusal at start-up
"""

import json
import re
import shlex
from collections import defaultdict

import pytest

from harness import ROOT


def cases():
    for path in sorted((ROOT / "tests/gingester").glob("*.txt")):
        for block in path.read_text().rstrip("\n").split("\n\n"):
            case = defaultdict(list)
            for line in block.split("\n"):
                assert line[0] in "#$<>~=!x", f"{path.name}: {line}"
                case[line[0]].append(line[2:])
            yield pytest.param(case, id=f"{path.stem}: {case['#'][0]}")


def files(lines):
    return {name: json.loads(content) for name, content in (line.split(" ", 1) for line in lines)}


@pytest.mark.parametrize("case", cases())
def test_case(work, case):
    given = files(case["<"])
    stdin = given.pop("-", "")
    for name, content in given.items():
        work.write(name, content)
    done = work.millrace("gingester", *shlex.split(" ".join(case["$"])), stdin=stdin, status=1 if case["x"] else 0)
    lines = done.stdout.split("\n")[:-1]
    assert (sorted(lines) if case["~"] else lines) == sorted(case["~"]) + case[">"], done.stderr
    for name, content in files(case["="]).items():
        assert (work / name).read_bytes().decode() == content
    for part in case["!"] + case["x"]:
        assert part in done.stderr
    assert case["!"] or not re.search(r"^WAR .* during ", done.stderr, re.MULTILINE), done.stderr
