"""Every native flow in examples/ is valid, and passes its own tests."""

import pytest

from harness import ROOT

FLOWS = {flow.parent.name: flow for flow in sorted(ROOT.glob("examples/*/flow.yaml"))}
TESTED = [name for name, flow in FLOWS.items() if "\ntests:" in flow.read_text()]


@pytest.mark.parametrize("name", FLOWS)
def test_is_valid_and_listed(work, name):
    work.millrace("check", FLOWS[name])
    assert f"({name}/flow.yaml)" in (ROOT / "examples/README.md").read_text()


@pytest.mark.parametrize("name", TESTED)
def test_passes_its_own_tests(work, name):
    work.millrace("test", FLOWS[name])
