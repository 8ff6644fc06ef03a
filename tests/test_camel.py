"""Camel routes: the processor's contract, the steps, the commands that run them and the `camel` step of a flow."""

import gzip
import http.client
import json
import re
from contextlib import contextmanager

import pytest

from camel import OUT, STREAM, TEXT, body, camel, header, pack, run, throw, unpack, write_route
from harness import ROOT, wait_until

STRATEGY = "org.apache.camel.processor.aggregate.{}AggregationStrategy".format
JOINER = {"beans": [{"name": "joiner", "type": STRATEGY("String"), "properties": {"delimiter": "+"}}]}


def test_the_manual_lists_what_runs(work):
    assert camel(work, "--list").stdout.decode() in (ROOT / "docs/camel.md").read_text()


def test_the_examples_in_the_manual(work):
    route, flow = re.findall(r"^```yaml\n(.*?)^```", (ROOT / "docs/camel.md").read_text(), re.DOTALL | re.MULTILINE)
    work.write("parcels.yaml", route)
    assert camel(work, "parcels.yaml", "-q", "--attribute", "weight=42").stderr == b"camel.relationship=freight\n"
    work.write("in/a.csv", "kg\n42\n7\n")
    work.write("flow.yaml", "source: {uri: in, stable_for: 0s}\n" + flow)
    work.run_once()
    assert (work.records("out/freight.jsonl"), work.records("out/post.jsonl")) == ([{"kg": "42"}], [{"kg": "7"}])


# The contract.

@pytest.mark.parametrize("steps, start, keeps_header", [
    ([{"to": "direct:err"}], "org.apache.nifi.processors.camel.NifiCamelDefaultErrRouteBuilder"
     "$NifiCamelRouteToErrException: Camel message routed to direct:err\n\tat to(route.yaml:", True),
    ([TEXT, {"to": "direct:out"}], "java.lang.ClassCastException: Expected route output to be an instance of "
     "java.io.InputStream. Actual: java.lang.String", True),
    ([{"to": "direct:out"}], "java.lang.ClassCastException", True),
    ([], "java.lang.RuntimeException: No outgoing endpoint found in Camel exchange", False),
    ([{"split": {"constant": "a", "steps": OUT}}], "java.lang.RuntimeException: No outgoing", False),
    ([*OUT, {"to": "direct:other"}], "java.io.IOException: Stream is closed", True),
    ([STREAM, {"to": "direct:late-orders"}], "org.apache.camel.component.direct.DirectConsumerNotAvailable", True),
    ([{"convertBodyTo": "Integer"}], 'java.lang.NumberFormatException: For input string: "kept"', True),
    ([{"validate": {"simple": "${header.n} == 2"}}], "org.apache.camel.support.processor.PredicateValidation", True),
    ([{"to": "direct:in"}], "java.lang.StackOverflowError", True),
])
def test_a_failure_keeps_the_content_and_says_why(work, steps, start, keeps_header):
    result = run(work, [header("n", constant="1"), *steps], "kept", {"lot": "7"})
    assert (result.relationship, result.content, result.attributes["lot"]) == ("failure", b"kept", "7")
    assert result.error.startswith(start)
    assert ("n" in result.attributes) == keeps_header


def test_the_ignore_options(work):
    seen = header("seen", simple="[${body}]")
    result = run(work, [seen, body("new"), *OUT], "old", flags=["--ignore-input-body"])
    assert (result.attributes["seen"], result.text) == ("[]", "new")
    result = run(work, [seen, body("no stream"), {"to": "direct:out"}], "old", flags=["--ignore-output-body"])
    assert (result.attributes["seen"], result.text) == ("[old]", "old")
    assert run(work, [{"to": "direct:err"}], "old", flags=["--ignore-input-body"]).content == b"old"


def test_relationships_are_found_in_the_raw_text(work):
    route = """# direct:north direct:south-east
- from:
    uri: direct:in
    steps: [convertBodyTo: java.io.InputStream, toD: "direct:${header.lane}", stop: {}, to: "direct:err"]
"""
    lanes = ["north", "south", "west", "North"]
    assert [run(work, route, "", {"lane": lane}).relationship for lane in lanes] == [
        "north", "south", "failure", "failure"]


def test_a_removed_header_stays_an_attribute(work):
    steps = [header("lot", constant="8"), header("new", constant="1"), {"removeHeaders": "*"}, *OUT]
    assert run(work, steps, "", {"lot": "7"}).attributes == {"lot": "7", "camel.relationship": "out"}


def test_the_message_is_cut_between_characters(work):
    assert len(run(work, [throw("java.lang.Exception", "é" * 2000)]).error) == 1024


def test_headers_become_attributes(work):
    result = run(work, [{"unmarshal": {"json": {}}}, header("LOT", constant="8"), header("map", simple="${body}"),
                        header("none", simple="${null}"), header("stream", constant="x"), body("${null}"),
                        {"to": "direct:out"}, header("after", constant="yes"), body("too late")],
                 '{"a": [1, true, null], "b": "c"}', {"lot": "7", "uuid": "parent"})
    assert re.fullmatch("[0-9a-f-]{36}", result.attributes.pop("uuid"))
    assert result.attributes == {"lot": "8", "map": "{a=[1, true, null], b=c}", "after": "yes",
                                 "camel.relationship": "out"}
    assert result.content == b""


def test_a_stream_keeps_its_order_and_its_bytes(work):
    files = [(bytes(range(256)) * (n % 7), {"n": str(n), "long": "v" * (70_000 if n == 5 else n % 3)})
             for n in range(3000)]
    stdin = b"".join(pack(*file) for file in files)
    results = unpack(camel(work, write_route(work, OUT), "--flowfile", "--threads", "3", stdin=stdin).stdout)
    assert [(result.content, result.attributes) for result in results] == [
        (content, {**attributes, "camel.relationship": "out"}) for content, attributes in files]


@pytest.mark.parametrize("tail, cause", [(pack("b")[:-1], "cut short"), (b"a,b\n", "not the start of a FlowFile"),
                                         (pack("")[:-8] + b"\xff" * 8, "larger than")])
def test_a_broken_stream_fails_after_its_whole_packages(work, tail, cause):
    done = camel(work, write_route(work, OUT), "--flowfile", stdin=pack("a") + tail, status=1)
    assert [result.content for result in unpack(done.stdout)] == [b"a"]
    assert cause in done.stderr.decode()


def test_an_attribute_that_is_not_utf8_fails_its_flowfile(work):
    done = camel(work, write_route(work, OUT), "--flowfile", stdin=pack("a", {"k": "??"}).replace(b"??", b"\xe9\xe9"))
    [result] = unpack(done.stdout.replace(b"\xe9\xe9", b"??"))
    assert (result.relationship, result.attributes["k"]) == ("failure", "??")
    assert 'the attribute "k" is not valid UTF-8' in result.error


def test_more_attributes_than_two_bytes_can_count(work):
    attributes = {f"a{n}": str(n) for n in range(70_000)}
    assert run(work, OUT, "", attributes).attributes == {**attributes, "camel.relationship": "out"}


def test_a_json_string_is_limited_only_by_max_record(work):
    content = json.dumps({"s": "x" * 21_000_000})
    assert run(work, [{"setBody": {"jsonpath": "$.s"}}, *OUT], content).content == b"x" * 21_000_000
    camel(work, "route.yaml", "--flowfile", "--max-record", "1MiB", stdin=pack(content), status=1)


def test_plain_content(work):
    name = write_route(work, [body("${header.lot}:${body}"), *OUT])
    done = camel(work, name, "--attribute", "lot=a=b", stdin=b"rye")
    assert done.stdout == b"a=b:rye"
    assert b"camel.relationship=out\n" in done.stderr
    assert camel(work, name).stdout == b":"
    assert camel(work, name, "--flowfile").stdout == b""


# Loading.

def test_every_mistake_is_reported_with_its_line(work):
    work.write("route.yaml", """\
- from:
    uri: direct:in
    steps:
      - bean: {ref: audit}
      - setBody: {groovy: "1"}
      - setHedaer: {name: a, constant: b}
      - log: "${bdy}"
      - to: kafka:orders
      - filter: {simple: "${body} = 1"}
      - marshal: {avro: {}}
      - throwException: {exceptionType: com.example.Oops}
      - split: {simple: "${body}", aggregationStrategy: "#class:com.example.Sum"}
      - setBody: {jq: ".a |"}
      - setBody: {xpath: "/x:a"}
      - setBody: {simple: "${body.intern()}"}
      - setBody: {constant: "{{nowhere}}"}
- from: {uri: "direct:helper", steps: []}
""")
    report = camel(work, "route.yaml", status=2).stderr.decode()
    assert [int(line) for line in re.findall(r"^route.yaml:(\d+):", report, re.M)] == list(range(4, 18))
    for words in ["bean needs a JVM", "groovy needs a JVM", "did you mean setHeader?", "did you mean body?", '"kafka"']:
        assert words in report


def test_kebab_case_disabled_steps_parameters_and_placeholders(work):
    route = """\ufeff# direct:kept\r
- route:\r
    from:\r
      uri: direct\r
      parameters: {name: in}\r
      steps:\r
        - set-body: {id: a, description: b, simple: {expression: "{{site:weir}} ${env:HOME_OF_NOBODY}.", trim: false}}\r
        - set-body: {constant: skipped, disabled: true}\r
        - convert-body-to: {type: java.io.InputStream}\r
        - to: {uri: direct, parameters: {name: kept}}\r
"""
    result = run(work, route)
    assert (result.relationship, result.text) == ("kept", "weir .")


def test_a_disabled_clause_is_left_out(work):
    off = {"disabled": True, "steps": [header("ran", constant="yes")]}
    caught = {"exception": ["Exception"], **off}
    steps = [{"choice": {"when": [{"constant": "true", **off}], "otherwise": off}},
             {"doTry": {"steps": [], "doFinally": off}},
             {"doTry": {"steps": [throw("Exception")], "doCatch": [caught]}}]
    for route in [steps, [throw("Exception")]]:
        result = run(work, route, top=[{"onException": caught}])
        assert result.error.startswith("java.lang.Exception: no") and "ran" not in result.attributes


def test_a_constant_is_text_even_if_it_spells_null(work):
    route = "- from:\n    uri: direct:in\n    steps:\n" \
            "      - setHeaders: [{name: a, constant: null}, {name: b, constant: }, {name: c, constant: 007}]\n" \
            "      - to: direct:err\n"
    assert [run(work, route).attributes[name] for name in "abc"] == ["null", "", "007"]


def test_a_log_endpoint_takes_parameters(work):
    name = write_route(work, [{"to": {"uri": "log:mill", "parameters": {"level": "WARN", "showHeaders": True}}}, *OUT])
    assert b"warning mill: Exchange[Headers: {k=v}" in camel(work, name, "--attribute", "k=v").stderr


def test_the_parts_of_steps_in_xml(work):
    result = run(work, f"""<camel xmlns="http://camel.apache.org/schema/xml-io" xmlns:m="urn:mill">
  <bean name="joiner" type="{STRATEGY("String")}"><properties><property key="delimiter" value="|"/></properties></bean>
  <route id="bags">
    <from uri="direct:in"/>
    <onException>
      <exception>java.io.IOException</exception>
      <onWhen><simple>${{exception.message}} == 'torn'</simple></onWhen>
      <redeliveryPolicy maximumRedeliveries="2" redeliveryDelay="1"/>
      <continued><constant>true</constant></continued>
    </onException>
    <throwException exceptionType="java.io.FileNotFoundException" message="torn"/>
    <setHeaders>
      <setHeader name="a"><simple>${{routeId}}</simple></setHeader>
      <setHeader name="b"><header>a</header></setHeader>
    </setHeaders>
    <split aggregationStrategy="joiner">
      <xpath>//m:bag</xpath>
      <setBody><xpath resultType="String">/m:bag/@kg</xpath></setBody>
    </split>
    <convertBodyTo type="java.io.InputStream"/>
    <to uri="direct:out"/>
  </route>
</camel>""", '<load xmlns="urn:mill"><bag kg="5"/><bag kg="25"/></load>')
    assert (result.text, result.attributes["b"], result.attributes["CamelRedeliveryCounter"]) == ("5|25", "bags", "2")


# Steps.

def joined(expression, *steps, **options):
    return {"split": {**expression, "aggregationStrategy": "#bean:joiner", "steps": list(steps), **options}}


PLACE = "${exchangeProperty.CamelSplitIndex}/${exchangeProperty.CamelSplitSize}/${exchangeProperty.CamelSplitComplete}"
FAIL_ON_B = {"filter": {"simple": "${body} == 'b'", "steps": [throw("java.lang.IllegalStateException", "b")]}}
ABC = {"constant": "a,b,c"}


@pytest.mark.parametrize("steps, expected", [
    ([joined(ABC, body(PLACE))], "0/3/false+1/3/false+2/3/true"),
    ([joined(ABC, body(PLACE), streaming=True)], "0/3/false+1/3/false+2/3/true"),
    ([joined({"constant": "a;b,c"}, delimiter=";")], "a+b,c"),
    ([joined({"constant": "a b,c"}, joined({"simple": "${body}"}, delimiter=" "), body("${body}" + PLACE))],
     "a+b0/2/false+c1/2/true"),
    ([{"unmarshal": {"json": {}}}, joined({"simple": "${body}"}, body("${body.key}:${body.value}"))], "x:1+y:2"),
    ([{"split": {**ABC, "steps": [body("lost")]}}], '{"x":1,"y":2}'),
    ([{"split": {**ABC, "aggregationStrategy": "#class:" + STRATEGY("UseLatest")}}], "c"),
    ([joined({"jsonpath": "$.none[*]"})], '{"x":1,"y":2}'),
    ([{"multicast": {"aggregationStrategy": "joiner",
                     "steps": [body("a"), {"pipeline": {"steps": [body("b"), body("${body}c")]}}]}}], "a+bc"),
    ([{"recipientList": {"constant": "log:a, nothing:b", "ignoreInvalidEndpoints": True}}, body("on")], "on"),
    ([{"doTry": {"steps": [joined(ABC, FAIL_ON_B)],
                 "doCatch": [{"exception": "IllegalStateException"}]}}], "a+b+c"),
    ([{"doTry": {"steps": [joined(ABC, FAIL_ON_B, stopOnException=True),
                           {"doCatch": {"exception": ["Exception"]}},
                           {"doFinally": {"steps": [body("${body}!")]}}]}}], "a+b!"),
    ([{"doTry": {"steps": [{"convertBodyTo": "Long"}], "doCatch": [
        {"exception": "NumberFormatException", "onWhen": {"constant": "false"}, "steps": [body("first")]},
        {"exception": "IllegalArgumentException", "steps": [body("by its cause")]}]}}], "by its cause"),
    ([{"setVariable": {"name": "v", "constant": "1"}}, {"setProperty": {"name": "p", "variable": "v"}},
      {"removeVariable": "v"}, body("${variable.v}|${exchangeProperty.p}")], "|1"),
    ([header("a1", constant="x"), header("A22", constant="x"), header("b", constant="x"),
      {"removeHeaders": r"a\d+"}, body("${headers}")], "{b=x}"),
])
def test_steps(work, steps, expected):
    assert run(work, [*steps, *OUT], '{"x":1,"y":2}', top=[JOINER]).text == expected


def test_charsets(work):
    steps = [{"convertBodyTo": {"type": "String", "charset": "ISO-8859-1"}}, header("text", simple="${body}"),
             {"convertBodyTo": {"type": "byte[]", "charset": "UTF-16BE"}}, *OUT]
    result = run(work, steps, b"caf\xe9")
    assert (result.attributes["text"], result.content) == ("café", "café".encode("utf-16-be"))


def handler(kind, *steps, **options):
    return {"onException": {"exception": [kind], "steps": list(steps), **options}}


def test_the_closest_handler_wins_and_runs_once(work):
    top = [handler(kind, header("by", simple="${header.by}" + kind), *OUT, handled={"constant": True})
           for kind in ["Exception", "IllegalArgumentException", "RuntimeException"]]
    nested = {"filter": {"constant": "true", "steps": [throw("NumberFormatException")]}}
    result = run(work, [nested, header("by", constant="unreached")], "x", top=top)
    assert (result.relationship, result.attributes["by"]) == ("out", "IllegalArgumentException")


def test_an_exception_that_is_not_handled_stays(work):
    top = [handler("Exception", header("seen", constant="yes"), body("new"), *OUT)]
    result = run(work, [throw("java.io.IOException", "torn")], "old", top=top)
    assert (result.relationship, result.content, result.attributes["seen"]) == ("failure", b"old", "yes")
    assert result.error.startswith("java.io.IOException: torn")
    tried = {"doTry": {"steps": [throw("java.io.IOException")], "doFinally": {"steps": [header("f", constant="1")]}}}
    result = run(work, [tried], top=top)
    assert (result.relationship, result.attributes["f"], result.attributes.get("seen")) == ("failure", "1", None)


def test_a_handled_part_does_not_end_the_split(work):
    top = [JOINER, handler("Exception", body("?"), handled={"constant": True})]
    assert run(work, [joined({"constant": "b,a"}, FAIL_ON_B, body("${body}${body}")), *OUT], top=top).text == "?+aa"


def aggregate(**completion):
    return {"aggregate": {"correlationExpression": {"header": "k"}, "aggregationStrategy": "joiner", **completion,
                          "steps": [{"log": "${body} by ${exchangeProperty.CamelAggregatedCompletedBy}"}, *OUT]}}


def test_an_aggregate_leaves_one_result_for_each_input(work):
    route = write_route(work, [aggregate(completionSize=2, completionPredicate={"simple": "${body} == 'z'"})], [JOINER])
    done = camel(work, route, "--flowfile", stdin=b"".join(pack(text, {"k": k}) for k, text in zip("1213", "abcz")))
    assert [(result.relationship, result.content) for result in unpack(done.stdout)] == [
        ("failure", text.encode()) for text in "abcz"]
    assert re.findall(r"route1: (.*)", done.stderr.decode()) == ["a+c by size", "z by predicate", "b by force"]


# Over HTTP.

@contextmanager
def listening(work, steps, *flags):
    with work.running("camel", write_route(work, steps), "--listen", "0", *flags) as process:
        def found():
            return re.search(r"listening on http://127.0.0.1:(\d+)", (work / "background.log").read_text())
        wait_until(found, "the port")
        connection = http.client.HTTPConnection("127.0.0.1", int(found()[1]), timeout=60)

        def send(content, headers=None, method="POST"):
            connection.request(method, "/", content, headers or {})
            response = connection.getresponse()
            return response.status, response.read(), response.headers

        send.port = connection.port
        yield send
        process.terminate()
        assert process.wait(60) == 0


def test_listening(work):
    steps = [{"filter": {"simple": "${body} == 'bad'", "steps": [{"to": "direct:err"}]}},
             header("note", simple="${header.lot}\\r\\nForged: yes"), body("${header.mime.type} ${body}"), *OUT]
    with listening(work, steps) as send:
        status, content, headers = send(b"rye", {"lot": "50%25", "Content-Type": "multipart/form-data; boundary=x"})
        assert (status, content) == (200, b"multipart/form-data; boundary=x rye")
        assert (headers["camel.relationship"], headers["Forged"]) == ("out", None)
        assert headers["note"].startswith("50%25")

        status, content, headers = send(b"bad")
        assert (status, content, headers["camel.relationship"]) == (200, b"bad", "failure")
        assert "direct:err" in headers["camel.error.message"]

        packed = {"Content-Type": "application/flowfile-v3"}
        status, content, headers = send(pack("a", {"mime.type": "t"}) + pack("bad"), packed)
        assert [(result.relationship, result.content) for result in unpack(content)] == [
            ("out", b"t a"), ("failure", b"bad")]
        assert headers["Content-Type"] == "application/flowfile-v3"
        status, content, _ = send(pack("a")[:-1], packed)
        assert status == 400 and b"cut short" in content
        assert send(None, method="GET")[0] == 405
        assert b"cannot listen" in camel(work, "route.yaml", "--listen", str(send.port), status=1).stderr


def test_the_limits_of_a_request(work):
    with listening(work, OUT, "--max-record", "64KiB") as send:
        assert send(b"a" * 100_000)[0] == 413
        assert send(iter([b"a" * 40_000] * 2))[0] == 413
        assert send(gzip.compress(b"a" * 1_000_000), {"Content-Encoding": "gzip"})[0] == 413
        assert send(b"", {f"h{n}": "v" * 1000 for n in range(70)})[0] == 400
        assert send(iter([b"a" * 10_000] * 2))[:2] == (200, b"a" * 20_000)


# In a flow.

PARCELS = [{"choice": {"when": [{"simple": "${header.kg} > 30", "steps": [STREAM, {"to": "direct:freight"}]},
                                {"jsonpath": "kg > 0", "steps": [{"setBody": {"jq": "{id}"}}, *OUT]}]}}]


def test_relationships_are_branches(work):
    work.write("in/a.jsonl", '{"id":1,"kg":40}\n{"id":2,"kg":5}\n{"id":3,"kg":0}\n')
    step = {"route": write_route(work, PARCELS), "headers": {"kg": "kg"}, "branches": {"freight": {"sink": "f.jsonl"}}}
    work.flow(steps=[{"camel": step}])
    work.run_once(status=3)
    assert (work.records("f.jsonl"), work.records()) == ([{"id": 1, "kg": 40}], [{"id": 2}])
    [reject] = work.rejects("a.jsonl")
    assert reject["record"] == 3 and "No outgoing endpoint" in reject["reason"]

    step["branches"]["failure"] = {"steps": [{"select": [{"id": "content.id"}, "relationship"]}], "sink": "x.jsonl"}
    work.flow(name="again", steps=[{"camel": step}])
    work.run_once()
    assert work.records("x.jsonl") == [{"id": 3, "relationship": "failure"}]

    step["branches"]["frieght"] = {"sink": "y.jsonl"}
    work.flow(steps=[{"camel": step}])
    assert "did you mean freight?" in work.millrace("check", "flow.yaml", status=2).stderr


def test_a_flow_writes_packages(work):
    work.write("in/a.bin", b"\xff\x00")
    step = {"route": write_route(work, OUT), "headers": {"k": "file_name()"}, "emit": "flowfile"}
    work.flow(steps=[{"camel": step}], sink={"file": {"path": "out", "format": "bytes"}})
    work.run_once()
    assert (work / "out").read_bytes() == pack(b"\xff\x00", {"k": "a.bin", "camel.relationship": "out"})


def test_a_delivery_to_failure_is_rejected(work):
    work.write("in/a.jsonl", '{"id":1}\n')
    work.flow(steps=[{"camel": write_route(work, [{"filter": {"jq": ".id > 1", "steps": OUT}}, STREAM,
                                                  {"to": "direct:failure"}])}])
    work.run_once(status=3)
    assert [reject["reason"] for reject in work.rejects("a.jsonl")] == ["the route sent it to direct:failure"]


def test_an_aggregate_in_a_flow_survives_kills(work):
    rows = 60_000
    work.write("in/a.csv", "k,v\n" + "".join(f"{n % 97},{n}\n" for n in range(rows)))
    gather = aggregate(completionSize=7)
    gather["aggregate"]["steps"] = OUT
    work.flow(steps=[{"camel": {"route": write_route(work, [gather], [JOINER]), "body": "v", "headers": {"k": "k"}}}],
              checkpoint={"every": "0s"})
    assert work.kill_repeatedly("run", "flow.yaml", "--once", progress=lambda: work.size("out.jsonl"), step=90_000) > 0
    values = [[str(n) for n in range(k, rows, 97)] for k in range(97)]
    assert sorted(work.records()) == sorted("+".join(own[at:at + 7]) for own in values for at in range(0, len(own), 7))
    assert work.status()[0]["delivered"] == rows


def flow_in_which_groups_go_to(work, uri, *more):
    first = aggregate(completionSize=5)
    first["aggregate"]["steps"] = [{"to": uri}, *OUT]
    route = write_route(work, json.dumps([JOINER, {"from": {"uri": "direct:in", "steps": [first]}}, *more]))
    work.write("in/a.csv", "k,v\n1,a\n1,b\n")
    work.flow(steps=[{"camel": {"route": route, "body": "v", "headers": {"k": "k"}}}])


@pytest.mark.parametrize("size", [1, 5])
def test_an_aggregate_that_an_earlier_one_feeds_ends_with_the_file(work, size):
    catching = handler("Exception", aggregate(completionSize=size), handled={"constant": True})
    flow_in_which_groups_go_to(work, "direct:err", catching)
    work.run_once()
    assert work.records() == ["a+b"]


def test_an_aggregate_that_feeds_itself_for_ever_stops_the_flow(work):
    flow_in_which_groups_go_to(work, "direct:in")
    assert "still feed one another" in work.run_once(status=2)


def test_a_timeout_completes_an_aggregate_in_a_later_run(work):
    work.write("in/a.csv", "k,v\n1,a\n1,b\n")
    for timeout, expected in [("1h", []), (1, ["a+b"]), (1, ["a+b"])]:
        route = write_route(work, [aggregate(completionTimeout=timeout)], [JOINER])
        work.flow(steps=[{"camel": {"route": route, "body": "v", "headers": {"k": "k"}, "within": "flow"}}])
        work.run_once()
        assert work.records() == expected
