"""Conduit's pipeline files, its file source, its processors and its record formats."""

import json
import time

import pytest

from conduit import decode, destination, encode, pipeline, processor, reasons, run, source
from harness import ROOT, wait_until
from servers.backend import Backend

LINES = source("builtin:file", {"path": "in.txt"}, id="lines")
ARCHIVE = destination("builtin:file@v0.9.0", {"path": "out.jsonl"}, id="archive")
DECODE = processor("json.decode", {"field": ".Payload.After"})


def process(work, lines, *processors, status=0, **more):
    """Returns the records that get through."""
    work.write("in.txt", "".join(line + "\n" for line in lines))
    pipeline(work, LINES, ARCHIVE, processors=processors, **more)
    run(work, status=status)
    return work.records()


def payloads(records):
    return [decode(after) if isinstance(after, str) else after for after in (r["payload"]["after"] for r in records)]


def formatted(template):
    return destination("file", {"path": "out.txt", "sdk.record.format": "template",
                                "sdk.record.format.options": template})


def test_the_file_source_gives_a_record_for_each_whole_line_once(work):
    work.write("in.txt", "ebb\r\n\nflöod\nunfini")
    pipeline(work, LINES, ARCHIVE)
    run(work)
    with open(work / "in.txt", "a") as file:
        file.write("shed\n")
    run(work)
    run(work)
    records = work.records()
    assert [(decode(r["key"]), decode(r["position"]), decode(r["payload"]["after"])) for r in records] == [
        (b"1", b"5", b"ebb"), (b"2", b"6", b""), (b"3", b"13", "flöod".encode()), (b"4", b"24", b"unfinished")]
    assert list(records[0]) == ["position", "operation", "metadata", "key", "payload"]
    read_at = records[0]["metadata"].pop("opencdc.readAt")
    assert abs(int(read_at) / 1e9 - time.time()) < 600
    assert records[0]["metadata"] == {"conduit.source.connector.id": "test:lines", "file.path": "in.txt"}
    assert [(file["name"], file["delivered"]) for file in work.status("pipeline.yaml")] == [("in.txt", 4)]


def test_sources_merge_and_every_destination_gets_every_record(work):
    work.write("in.txt", "a\n")
    work.write("other/in.txt", "b\n")
    mark = processor("field.set", {"field": ".Metadata.marked", "value": "yes"})
    drop_key = processor("field.exclude", {"fields": ".Key"})
    pipeline(work, LINES, source("file", {"path": "other/in.txt"}, id="more", processors=[mark]), ARCHIVE,
             destination("file", {"path": "keyless.jsonl"}, processors=[drop_key]),
             destination("log", {"level": "WARN", "message": "seen"}))
    with work.running("run", "pipeline.yaml"):
        wait_until(lambda: len(work.records()) == 2, "both sources")
        with open(work / "other/in.txt", "a") as file:
            file.write("c\n")
        wait_until(lambda: len(work.records()) == 3, "the appended line")
    run(work)
    seen = [(r["metadata"]["conduit.source.connector.id"], r["metadata"].get("marked")) for r in work.records()]
    assert sorted(zip(payloads(work.records()), seen)) == [
        (b"a", ("test:lines", None)), (b"b", ("test:more", "yes")), (b"c", ("test:more", "yes"))]
    assert [record["key"] for record in work.records("keyless.jsonl")] == [None] * 3
    assert 'seen record={"position":"Mg==","operation":"create"' in (work / "background.log").read_text()


def test_versions_documents_anchors_and_variables(work):
    work.write("in.txt", "a\n")
    work.write("pipeline.yaml", """\ufeff---
version: 1.0
pipelines:
  old:
    connectors:
      from: {type: source, plugin: "builtin:file", settings: &file {path: in.txt, sdk.batch.size: 10}}
      to: {type: destination, plugin: "builtin:file", settings: {<<: *file, path: "${OUT}-$OUT$UNSET.jsonl"}}
    processors:
      tag: {type: field.set, settings: {field: .Key, value: 7}}
---
version: 2.2
pipelines:
  - id: new
    description:
    connectors:
      - {id: from, type: source, plugin: file, settings: {path: in.txt, sdk.schema.extract.key.enabled: false}}
      - {id: to, type: destination, plugin: file, settings: {path: new.jsonl, sdk.record.format: ""}}
  - id: resting
    status: stopped
    connectors:
      - {id: from, type: source, plugin: file, settings: {path: in.txt}}
      - {id: to, type: destination, plugin: file, settings: {path: resting.jsonl}}
""".replace("\n", "\r\n"))
    log = run(work, env={"OUT": "x"})
    assert [record["key"] for record in work.records("x-x.jsonl")] == [encode(b"7")]
    assert payloads(work.records("new.jsonl")) == [b"a"]
    assert not (work / "resting.jsonl").exists()
    assert "pipeline.yaml:7: a $ in path starts a variable that is not set" in log and "resting has the status" in log


def test_a_file_of_stopped_pipelines_does_nothing(work):
    pipeline(work, LINES, ARCHIVE, status="stopped")
    assert "left out" in run(work)
    assert work.status("pipeline.yaml") == []


def test_every_mistake_is_reported_with_its_line(work):
    work.write("pipeline.yaml", """version: "2.2"
pipelines:
  - id: tides
    connectors:
      - id: harbour
        type: source
        plugin: standalone:sftp
        settings:
          address: sftp.example.org
          hostKey: not a key
          username: gauge
          password: hush-hush
          directoryPath: /outgoing
          filePattern: "[a-"
          fileChunkSize: 5
      - {id: db, type: source, plugin: "builtin:postgres"}
      - {id: db, type: destination, plugin: s3, settings: {aws.bucket: b, format: parquet}}
    processors:
      - {id: a, plugin: avro.decode}
      - {id: b, plugin: filter, condition: '{{ eqq .Key "a" }}'}
      - {id: c, plugin: field.set, settings: {field: .Payload.Afterr, value: '{{ .Metdata }}'}}
      - {id: d, plugin: field.rename, settings: {mapping: ".Key:k"}}
      - {id: e, plugin: custom.javascript, settings: {script: "function process(r) {"}}
      - {id: f, plugin: error, condition: '{{ if true }}true'}
""")
    log = work.millrace("check", "pipeline.yaml", status=2).stderr
    for line, message in [(9, "not a host and a port"), (10, "not a public key"), (14, "not a glob"),
                          (15, "no option"), (16, 'no source "postgres"'), (17, "another connector has this id"),
                          (17, "only the format json"), (19, 'no processor "avro.decode"'), (20, "eqq is not among"),
                          (21, 'no field "Afterr"'), (21, "no field Metdata"), (22, "renames no field"),
                          (23, "SyntaxError"), (24, "{{ end }} is missing")]:
        assert any(f"pipeline.yaml:{line}:" in text and message in text for text in log.splitlines()), (message, log)
    assert "hush-hush" not in log


@pytest.mark.parametrize("before", [[], [source("file", {"path": "other.txt"})]])
def test_a_pipeline_may_not_read_its_own_output(work, before):
    pipeline(work, *before, LINES, destination("file", {"path": "./in.txt"}))
    assert "would read what it writes" in run(work, status=2)


def test_the_example_is_valid(work):
    env = {"HARBOUR_HOST_KEY": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5", "HARBOUR_PASSWORD": "hush"}
    work.millrace("check", ROOT / "examples/conduit/pipeline.yaml", env=env)


def test_fields_are_set_renamed_excluded_and_converted(work):
    line = '{"z":"<1>","id":"12","price":"1.50","on":"t","at":"1741065000500000000","n":3.0,"old":{"a":1},"secret":1}'
    converts = [processor("field.convert", {"field": f".Payload.After.{name}", "type": kind}, id=name) for name, kind in
                {"id": "int", "price": "float", "on": "bool", "at": "time", "n": "int", "old.a": "string"}.items()]
    [record] = process(work, [line], DECODE, *converts,
                       processor("field.rename", {"mapping": '.Payload.After.old:new, .Metadata["file.path"]:path'}),
                       processor("field.exclude", {"fields": ".Payload.After.secret,.Key,.Payload.After.no.such"}),
                       processor("field.set", {"field": ".Key.id", "value": "{{ .Payload.After.id }}"}),
                       processor("field.set", {"field": ".Operation", "value": "update"}, id="operation"))
    assert (record["key"], record["operation"], record["metadata"]["path"]) == ({"id": "12"}, "update", "in.txt")
    assert "file.path" not in record["metadata"]
    assert (work / "out.jsonl").read_text().endswith(
        '"after":{"at":"2025-03-04T05:10:00.5Z","id":12,"n":3,"new":{"a":"1"},"on":true,"price":1.5,'
        '"z":"\\u003c1\\u003e"}}}\n')


def test_json_and_base64_go_both_ways(work):
    field = {"field": ".Payload.After"}
    records = process(work, [encode(b'{"b": 1.10, "a": [true]}')], processor("base64.decode", field), DECODE,
                      processor("json.encode", field), processor("base64.encode", field))
    assert payloads(records) == [encode(b'{"a":[true],"b":1.10}').encode()]


def test_a_rejected_record_is_kept_and_goes_to_the_dead_letter_queue(work):
    fail = processor("error", {"message": "too high: {{ .Payload.After.level }}"},
                     condition="{{ gt .Payload.After.level 5 }}")
    records = process(work, ['{"level":1}', "{broken", '{"level":9}', "[1]", '{"level":2}'], DECODE, fail, status=3,
                      **{"dead-letter-queue": {"plugin": "builtin:file", "settings": {"path": "dead.jsonl"}}})
    assert payloads(records) == [{"level": 1}, {"level": 2}]
    assert [reject["raw"] for reject in work.rejects("test/in.txt")] == ["{broken", '{"level":9}', "[1]"]
    assert reasons(work, "in.txt")[1] == "test:error: too high: 9"
    dead = work.records("dead.jsonl")
    assert [r["metadata"]["conduit.dlq.nack.node.id"] for r in dead] == ["test:json.decode", "test:error",
                                                                         "test:json.decode"]
    assert decode(dead[0]["payload"]["after"]["payload"]["after"]) == b"{broken"
    [file] = work.status("pipeline.yaml")
    assert (file["read"], file["delivered"], file["rejected"]) == (5, 2, 3)


TEMPLATES = {
    '{{ eq (index .Metadata "file.path") "a" "in.txt" }}': "true",
    '{{ eq .Metadata.missing "x" }} {{ eq (index .Metadata "missing") "" }} {{ .Metadata.missing }}':
        "false true <no value>",
    '{{ and (ge .Payload.After.n 2) (not (lt .Payload.After.n 2.5)) }} {{ or 0 "" "x" }}': "true x",
    '{{ and false (index .Key 1) }} {{ ne .Operation.String "create" }}': "false false",
    '{{ printf "%s %s" .Key }}': None,
    '{{ printf "%s-%03d %.2f%% %q" (.Payload.After.name | upper | trimSuffix ".CSV") 7 1.5 `a"`}}':
        'TIDE-007 1.50% "a\\""',
    'a {{- /* nothing */ -}} b {{ if hasPrefix "x" .Key }}x{{ else if contains "1" .Key }}1{{ else }}y{{ end }}':
        "ab 1",
    "{{ .Payload.After }} {{ toJson .Payload.After.list }} {{ index .Payload.After.list 1 }}":
        'map[list:[a b] n:3 name:tide.csv] ["a","b"] b',
    '{{ gt (int "10") 9 }} {{ add (atoi .Key) 2 }} {{ mod 7 4 }} {{ default "none" .Metadata.x }}': "true 3 3 none",
    '{{ regexMatch "^t.*v" .Payload.After.name }} {{ ext .Payload.After.name }} {{ b64enc .Key }}': "true .csv MQ==",
    '{{ printf "%s %s" .Key.Bytes .Payload.After.Bytes }} {{ .Metadata.Bytes }}':
        '1 {"list":["a","b"],"n":3,"name":"tide.csv"} <no value>',
    '{{ printf "%02d" .Key }}': "01",
    '{{ printf "%d" .Payload.After.name }}': None,
    '{{ printf "%.2f" .Payload.After.missing }}': None,
    '{{ index .Payload.After.list -1 }}': None,
    '{{ eq .Key 1 }}': None,
    '{{ div 1 0 }}': None,
    '{{ .Key.field }}': None,
}


def test_templates(work):
    work.write("in.txt", '{"name":"tide.csv","n":3,"list":["a","b"]}\n')
    outputs = [formatted(template) | {"id": f"d{n}"} for n, template in enumerate(TEMPLATES)]
    for output in outputs:
        output["settings"]["path"] = output["id"]
    pipeline(work, LINES, *outputs, processors=[DECODE])
    run(work, status=3)
    assert {template: (work / f"d{n}").read_text()[:-1] or None for n, template in enumerate(TEMPLATES)} == TEMPLATES


def test_a_condition_must_give_true_or_false(work):
    records = process(work, ["true", "false", "perhaps"],
                      processor("filter", condition='{{ printf "%s" .Payload.After }}'), status=3)
    assert payloads(records) == [b"false"]
    assert reasons(work, "in.txt") == ['test:filter: the condition gives "perhaps", not true or false']


def test_debezium_format(work):
    work.write("in.txt", '{"n":1}\nraw\n')
    pipeline(work, LINES, destination("file", {"path": "out.jsonl", "sdk.record.format": "debezium/json",
                                               "sdk.record.format.options": "debezium.schema.name=tides"}))
    run(work)
    first, second = work.records()
    assert (first["schema"]["name"], first["payload"]["op"], first["payload"]["after"]) == ("tides", "c", {"n": 1})
    assert first["schema"]["fields"][1] == {"field": "after", "type": "struct", "optional": True,
                                            "fields": [{"field": "n", "type": "double", "optional": False}]}
    assert second["payload"]["after"] == {"opencdc.rawData": encode(b"raw")}


def test_javascript(work):
    work.write("tide.js", """
        function process(record) {
          const text = String.fromCharCode.apply(String, record.Payload.After);
          if (text === 'drop') return null;
          if (text === 'fail') throw new Error('no such tide');
          logger.Info().Msg('saw line ' + String.fromCharCode(...record.Key));
          record.Metadata.bytes = record.Payload.After.length;
          record.Payload.Before = new RawData('é');
          record.Key = new StructuredData();
          record.Key.first = record.Payload.After[0];
          return record;
        }""")
    [record] = process(work, ["drop", "öl", "fail"], processor("custom.javascript", {"script.path": "tide.js"}),
                       status=3)
    assert (record["key"], record["metadata"]["bytes"]) == ({"first": 0xC3}, "3")
    assert record["payload"] == {"before": encode("é".encode()), "after": encode("öl".encode())}
    assert "tide.js:5: Error: no such tide" in reasons(work, "in.txt")[0]


@pytest.fixture
def backend():
    with Backend() as server:
        yield server


def webhook(backend, **more):
    return processor("webhook.http", {"request.url": backend.url + "/tides/{{ .Payload.After }}", **more})


def test_a_webhook_is_called_in_order_and_retried(work, backend):
    backend.answer = lambda request: (500 if "bad" in request.path or len(backend.requests) == 1 else 201, b"ok")
    hook = webhook(backend, **{"request.method": "POST", "request.body": "{{ toJson .Key }}", "headers.X-Line": "l",
                               "response.status": ".Metadata.status", "backoffRetry.count": "1",
                               "backoffRetry.min": "1ms"})
    records = process(work, ["a/../b?c", "bad", "d"], hook, status=3)
    assert [request.path[7:] for request in backend.requests] == ["a%2F..%2Fb%3Fc"] * 2 + ["bad"] * 2 + ["d"]
    last = backend.requests[-1]
    assert (last.method, json.loads(last.body), last.headers["X-Line"]) == ("POST", "3", "l")
    assert payloads(records) == [b"ok"] * 2 and records[0]["metadata"]["status"] == "201"
    assert "500" in reasons(work, "in.txt")[0]


def test_no_wait_of_a_webhook_is_longer_than_max(work, backend):
    backend.answer = lambda request: (500 if len(backend.requests) < 3 else 200, b"ok")
    hook = webhook(backend, **{"backoffRetry.count": "2", "backoffRetry.min": "24h", "backoffRetry.max": "1ms"})
    assert payloads(process(work, ["a"], hook)) == [b"ok"] and len(backend.requests) == 3


def test_a_webhook_that_is_down_rejects_nothing(work, backend):
    backend.answer = lambda request: 503
    assert process(work, ["a"], webhook(backend), status=1) == []
    backend.answer = lambda request: (200, b"up")
    run(work)
    assert payloads(work.records()) == [b"up"]


def test_a_rate_spaces_the_records_out(work):
    work.write("in.txt", "a\n" * 6)
    pipeline(work, LINES, destination("file", {"path": "out.jsonl", "sdk.rate.perSecond": "10", "sdk.rate.burst": 2}))
    start = time.monotonic()
    run(work)
    assert time.monotonic() - start >= 0.4 and len(work.records()) == 6
