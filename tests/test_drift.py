"""A flow states the columns that it expects, and what a missing, new or reordered one costs."""

import json

import pytest

EXPECTED = ["lot", "grain", "kg"]
DRIFTS = {
    "missing_columns": (["lot", "kg"], 'lacks the column "grain"'),
    "new_columns": (["lot", "grain", "bay", "kg"], 'has the new column "bay"'),
    "reordered_columns": (["lot", "kg", "grain"], 'has "kg" before "grain"'),
}


def saved_as(form, records):
    if form == "csv":
        return "".join(",".join(row) + "\n" for row in [records[0], *(record.values() for record in records)])
    return json.dumps(records, indent=1) if form == "json" else "".join(json.dumps(r) + "\n" for r in records)


def records_of(names, count=2):
    return [{name: f"{name}{n}" for name in names} for n in range(count)]


@pytest.mark.parametrize("form", ["csv", "json", "jsonl"])
@pytest.mark.parametrize("option", DRIFTS)
def test_each_drift_is_allowed_or_warned_of_or_fails_the_file(work, form, option):
    names, message = DRIFTS[option]
    work.write(f"a.{form}", saved_as(form, records_of(names)))
    for policy in ["allow", "warn", "fail"]:
        policies = dict.fromkeys(DRIFTS, "fail") | {option: policy}
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in policies.items()]
        done = work.millrace("convert", f"a.{form}", "-", "--expected-columns", ", ".join(EXPECTED), *flags,
                             status=1 if policy == "fail" else 0)
        assert done.stderr.count(message) == (0 if policy == "allow" else 1)
        assert list(map(json.loads, done.stdout.splitlines())) == ([] if policy == "fail" else records_of(names))


def test_a_header_is_matched_loosely_and_takes_the_flows_spelling(work):
    work.write("in/a.csv", " LOT ;Grain;K_G;\n1;rye;2;\n")
    work.flow(read={"expected_columns": EXPECTED, "new_columns": "fail"})
    work.run_once()
    assert work.records() == [{"lot": "1", "grain": "rye", "kg": "2"}]


def test_a_renamed_column_fails_even_a_file_with_no_rows(work):
    work.write("in/a.csv", "lot,grain,weight\n")
    work.flow(source={"failed": {"move": "failed"}}, read={"expected_columns": EXPECTED})
    assert 'lacks the column "kg", and has the new column "weight"' in work.run_once(status=1)
    assert work.names("failed") == ["a.csv"]


def test_a_column_that_may_be_missing_may_have_a_type(work):
    work.write("in/a.csv", "lot,grain\n1,rye\n")
    types = {"lot": "integer", "kg": "number"}
    work.flow(read={"expected_columns": EXPECTED, "missing_columns": "warn", "types": types})
    assert 'lacks the column "kg"' in work.run_once()
    assert work.records() == [{"lot": 1, "grain": "rye"}]


@pytest.mark.parametrize("form", ["json", "jsonl"])
def test_a_file_fails_at_the_first_record_that_drifts(work, form):
    sound = records_of(EXPECTED, 20_000)
    work.write(f"in/a.{form}", saved_as(form, sound + records_of(["kg", "lot"]) + sound))
    work.flow(read={"expected_columns": EXPECTED})
    assert f"a.{form}:{20_001 if form == 'jsonl' else 100_002} " in work.run_once(status=1)
    assert work.records() == sound


def test_a_new_key_is_warned_of_once_in_each_file(work):
    for name in "ab":
        work.write(f"in/{name}.jsonl", saved_as("jsonl", records_of(EXPECTED + ["bay"], 20_000)))
    work.flow(read={"expected_columns": EXPECTED})
    assert work.run_once().count('the new column "bay"') == 2


@pytest.mark.parametrize("read, mistake", [
    ({"new_columns": "fail"}, "add expected_columns"),
    ({"expected_columns": ["a", "a"]}, "given twice"),
    ({"expected_columns": ["a"], "header": False}, "no names"),
    ({"expected_columns": ["a"], "format": "text"}, "but the format is text"),
    ({"nulls": [None, "n/a"]}, "null in quotes"),
])
def test_mistakes_in_the_flow(work, read, mistake):
    work.flow(read=read)
    assert mistake in work.millrace("check", "flow.yaml", status=2).stderr
