"""Includes point only downward. The build hides the other layers, but it cannot see through a path with ".." in it."""

import re

from harness import ROOT

LAYERS = re.search(r"foreach\(layer ([^)]*)\)", (ROOT / "CMakeLists.txt").read_text())[1].split()
SOURCES = [path for path in (ROOT / "src").rglob("*") if path.suffix in (".h", ".cc")]


def rank(path):
    """That of the layer which holds a path below src/. None if no layer does."""
    return next((index for index, layer in enumerate(LAYERS) if path.startswith(layer + "/")), None)


def test_no_include_points_upward():
    wrong = []
    for source in SOURCES:
        name = str(source.relative_to(ROOT / "src"))
        for mark, header in re.findall(r'^\s*#\s*include\s*(["<])([^">]*)', source.read_text(), re.MULTILINE):
            is_ours = header.endswith(".h") and (mark == '"' or (ROOT / "src" / header).exists())
            if ".." in header or is_ours and (rank(header) is None or rank(header) > rank(name)):
                wrong.append(f"{name}: {header}")
    assert len(SOURCES) > 100 and wrong == []


def test_the_manual_lists_the_layers_in_their_order():
    table = (ROOT / "docs/architecture.md").read_text().split("## Layers")[1].split("\n## ")[0]
    listed = re.findall(r"`(\w+)", "".join(re.findall(r"^\| `.*? \|", table, re.MULTILINE)))
    assert listed == list(dict.fromkeys(layer.split("/")[0] for layer in LAYERS))
