"""WSO2 sequences, mediator by mediator."""

import json
import threading

import pytest

from servers.backend import HANG_UP, Backend
from synapse import NAMESPACE, endpoint, lines, mistakes, reply_with, run, script, sequence

ORDER = '{"id":7,"who":"A \\"B\\" <c>","items":[{"n":1},{"n":2}],"gift":null}'
AS_XML = '<payloadFactory><format><order xmlns="" id="7"><n>1</n><n>2</n></order></format></payloadFactory>'
XSL = '<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns="">{}</xsl:stylesheet>'


def mediate(work, mediators, content=ORDER, status=0, **parameters):
    """Returns the reply lines and the log."""
    endpoint(work, mediators, **parameters)
    work.write("in/a", content)
    log = run(work, status=status)
    return lines(work), log


def local_entry(work, key, content):
    work.write(f"local-entries/{key}.xml", f'<localEntry {NAMESPACE} key="{key}">{content}</localEntry>')


def factory(media, form, *args):
    return f'<payloadFactory media-type="{media}"><format>{form}</format><args>{"".join(args)}</args></payloadFactory>'


def arg(expression, more=""):
    return f'<arg expression="{expression}" {more}/>'


def enrich(source, target):
    return f"<enrich><source {source}</source><target {target}/></enrich>"


def test_expressions(work):
    local_entry(work, "site", "north")
    expected = {
        "json-eval($.items[1].n)": "2", "json-eval($.items[*].n)": "[1,2]", "json-eval($.gift)": "null",
        "json-eval($.nothing)": "", "json-eval($.items[?(@.n > 1)])": '[{"n":2}]', "json-eval($ctx:rows[0].a)": "x",
        "get-property('site')": "north", "get-property('transport', 'FILE_NAME')": "a", "get-property('unset')": "",
        "fn:concat($ctx:n, '-', get-property('n'))": "5-5", "number($ctx:n) + 1": "6.0", "$ctx:n = '5'": "true",
        "//jsonObject/id": "7", "count(//items)": "2.0", "base64Decode(base64Encode('é'))": "é",
        "upper-case('Straße')": "STRASSE", "lower-case('ÅSA')": "åsa",
        "url-encode('a b')": "a%20b", "string-length(get-property('SYSTEM_DATE', 'yyyy'))": "4.0",
    }
    setup = """<property name="n" value="5"/><property name="rows" value='[{"a":"x"}]'/>"""
    [reply], _ = mediate(work, setup + reply_with(*expected))
    assert dict(zip(expected, reply.split("|"))) == expected


@pytest.mark.parametrize("mediators, reply", [
    # property and header
    ('<property name="p" value="007" type="INTEGER"/>' + reply_with("$ctx:p"), "7"),
    (r'<property name="p" value="ab-12" pattern="(\w+)-(\d+)" group="2"/>' + reply_with("$ctx:p"), "12"),
    ('<propertyGroup><property name="p" value="1"/><property name="q" value="2" scope="axis2"/></propertyGroup>'
     '<property name="p" action="remove"/>' + reply_with("$axis2:q", "$ctx:p"), "2|"),
    ('<property name="p"><a xmlns=""><b>1</b></a></property>' + reply_with("$ctx:p/b"), "1"),
    ('<header name="X-Id" scope="transport" expression="json-eval($.id)"/>' + reply_with("$trp:x-id"), "7"),
    # payloadFactory
    (factory("json", '{"who":"$1","items":$2,"text":"$2","none":"$3"}', arg("json-eval($.who)"),
             arg("$.items", 'evaluator="json"'), arg("$ctx:unset")),
     r'{"who":"A \"B\" <c>","items":[{"n":1},{"n":2}],"text":"[{\"n\":1},{\"n\":2}]","none":""}'),
    (factory("xml", '<o xmlns="" who="$1">$2</o>', arg("json-eval($.who)"), arg("json-eval($.items[0])")),
     '<o who="A &quot;B&quot; &lt;c&gt;"><n>1</n></o>'),
    (AS_XML + factory("json", '{"o":$1}', arg("$body/order")), '{"o":{"order":{"@id":7,"n":[1,2]}}}'),
    (AS_XML + '<property name="messageType" value="application/json" scope="axis2"/>', '{"order":{"@id":7,"n":[1,2]}}'),
    # filter, switch, drop
    (f'<filter xpath="//id > 5"><then>{reply_with("1")}</then><else>{reply_with("2")}</else></filter>', "1.0"),
    (f'<filter source="json-eval($.who)" regex="A"><then><drop/></then><else>{reply_with("2")}</else></filter>', "2.0"),
    ('<switch source="json-eval($.id)"><case regex="1"><drop/></case><case regex="\\p{Digit}">'
     '<property name="p" value="a"/></case>'
     '<case regex="7"><drop/></case><default><drop/></default></switch>' + reply_with("$ctx:p"), "a"),
    ("<drop/>" + reply_with("1"), ORDER),
    # enrich
    (enrich('xpath="json-eval($.items)">', 'type="body"'), '[{"n":1},{"n":2}]'),
    (enrich('type="inline">{"n":3}', 'action="child" xpath="json-eval($.items)"') + reply_with("json-eval($..n)"),
     "[1,2,3]"),
    (enrich('xpath="json-eval($.who,$.items)">', 'type="body" action="remove"'), '{"id":7,"gift":null}'),
    (enrich('type="body">', 'type="property" property="p"') + AS_XML
     + enrich('type="property" property="p">', 'type="body"'), ORDER),
    (AS_XML + enrich('type="inline"><m xmlns=""/>', 'action="sibling" xpath="//n[1]"'),
     '<order id="7"><n>1</n><m/><n>2</n></order>'),
    # foreach and iterate
    ('<foreach expression="json-eval($.items)"><sequence>'
     + factory("json", "[$1,$2]", arg("$ctx:FOREACH_COUNTER"), arg("json-eval($.n)")) + "</sequence></foreach>"
     + reply_with("json-eval($.items)"), "[[0,1],[1,2]]"),
    (AS_XML + '<foreach expression="//n"><sequence>' + factory("xml", '<m xmlns="">$1</m>', arg("//n"))
     + "</sequence></foreach>", '<order id="7"><m>1</m><m>2</m></order>'),
    ('<iterate expression="json-eval($.items)" continueParent="true"><target><sequence><property name="p" value="1"/>'
     "</sequence></target></iterate>" + reply_with("json-eval($.id)", "$ctx:p"), "7|"),
    # script
    (script("var o = mc.getPayloadJSON(); mc.setPayloadJSON({who: o.who, twice: o.id * 2});"),
     r'{"who":"A \"B\" <c>","twice":14}'),
    (script("mc.setProperty('n', 3); mc.setProperty('h', 'x', 'transport');") + reply_with("$ctx:n", "$trp:h"),
     "3.0|x"),
    ('<property name="p" value="abc"/>'
     + script("var p = mc.getProperty('p'); mc.setPayloadJSON([p.length(), p.equals('abc'), mc.getProperty('q')]);"),
     "[3,true,null]"),
    (script("mc.getPayloadJSON().id != 7") + reply_with("1"), ORDER),
])
def test_mediators(work, mediators, reply):
    assert mediate(work, mediators)[0] == [reply]


def test_log(work):
    _, log = mediate(work, '<log level="custom" separator="; " category="WARN"><property name="a" value="1"/>'
                           '<property name="b" expression="$ctx:unset"/></log><log level="full"/>')
    assert "a = 1; b = null\n" in log
    assert "To: , MessageID: urn:uuid:" in log and f"Direction: request, Payload: {ORDER}\n" in log


def test_nothing_leaks_from_one_message_to_the_next(work):
    code = """var seen = [typeof implicit, typeof declared, mc.getProperty('p')];
              var declared = implicit = 1; mc.setProperty('p', 'set'); mc.setPayloadJSON(seen);"""
    assert mediate(work, script(code), "1\n2\n")[0] == ['["undefined","undefined",null]'] * 2


def test_stored_scripts_and_sequences(work):
    work.write("registry/config/scripts/main.js", "function go(mc) { mc.setPayloadJSON(twice(mc.getPayloadJSON())); }")
    local_entry(work, "library", "function twice(n) { return 2 * n; }")
    sequence(work, "for1", '<script language="js" key="conf:/scripts/main.js" function="go"><include key="library"/>'
                           "</script>")
    sequence(work, "for2", "<drop/>")
    choose = """<sequence key="{concat('for', $ctx:STREAMING_RECORD_NUMBER)}"/>""" + reply_with("json-eval($)", "''")
    replies, log = mediate(work, choose, "5\n6\n7\n", status=3)
    assert replies == ["10|", "6"] and 'no sequence named "for3"' in log


@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "latin-1", "utf-16"])
def test_file_properties_are_read_as_java_reads_them(work, charset):
    text = "url=db\\://a\r\nsite = south\r\nsite Åre\r\n# town=Oslo\r\ntown: Gen\\u00e8\\\r\n  ve\r\n"
    work.write("conf/file.properties", text.encode(charset))
    values = reply_with(*(f"get-property('file', '{name}')" for name in ("url", "site", "town")))
    assert mediate(work, values)[0] == ["db://a|Åre|Genève"]


def test_a_lone_backslash_in_file_properties_is_warned_of(work):
    work.write("conf/file.properties", "\n".join([r"home=C:\users", r"lost=\w+\.csv", r"kept=\\w+", ""]))
    replies, log = mediate(work, reply_with("get-property('file', 'lost')", "get-property('file', 'kept')"))
    assert replies == [r"w+.csv|\w+"]
    assert "file.properties:1:" in log and 'a backslash in "lost"' in log and '"kept"' not in log


def test_a_key_that_can_name_no_file_is_not_in_the_registry(work):
    work.write("registry/config/a", "found")
    keys = ["a", "x" * 300, "x/" * 3000, "a/b", "a"]
    look_up = reply_with("$ctx:STREAMING_RECORD_NUMBER", "get-property('registry', concat('conf:/', $body/*))")
    assert mediate(work, look_up, "\n".join(keys), StreamingInputFormat="text")[0] == [
        "1|found", "2|", "3|", "4|", "5|found"]


def test_a_registry_file_may_have_a_byte_order_mark(work):
    work.write("registry/config/form", '\ufeff{"a":1}\r\n')
    work.write("registry/config/schema", '\ufeff{"required":["a"]}\r\n')
    assert mediate(work, '<payloadFactory media-type="json"><format key="conf:/form"/></payloadFactory>'
                         '<validate><schema key="conf:/schema"/><on-fail/></validate>')[0] == ['{"a":1}']


def test_xslt(work):
    local_entry(work, "sum", XSL.format('<xsl:param name="unit"/><xsl:template match="/order"><sum unit="{$unit}">'
                                        '<xsl:value-of select="sum(n)"/></sum></xsl:template>'))
    xslt = '<xslt key="sum"><property name="unit" value="kg"/></xslt>'
    assert mediate(work, AS_XML + xslt)[0] == ['<sum unit="kg">3</sum>']


def test_a_stylesheet_cannot_read_files(work):
    work.write("private.xml", "<a>private</a>")
    local_entry(work, "peek", XSL.format(
        f"""<xsl:template match="/"><xsl:copy-of select="document('{work / "private.xml"}')"/></xsl:template>"""))
    assert mediate(work, AS_XML + '<xslt key="peek"/>', status=(0, 3))[0] == []


@pytest.mark.parametrize("schema, prepare", [
    ('{"type": "object", "required": ["n"], "properties": {"n": {"type": "integer", "maximum": 5}}}', ""),
    ('<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"><xs:element name="n" type="xs:byte"/></xs:schema>',
     factory("xml", '<n xmlns="">$1</n>', arg("json-eval($.n)"))),
])
def test_validate(work, schema, prepare):
    local_entry(work, "schema", schema)
    check = '<validate><schema key="schema"/><on-fail><property name="bad" value="bad"/></on-fail></validate>'
    replies, _ = mediate(work, prepare + check + reply_with("$ctx:bad", "string-length($ctx:ERROR_MESSAGE) > 0"),
                         '{"n":1}\n{"n":900}\n{}\n')
    assert replies == ["|false", "bad|true", "bad|true"]


@pytest.mark.parametrize("form, time", [("date", ""), ("date-time", "T09:30:00Z")])
def test_a_valid_date_is_a_day_that_exists(work, form, time):
    local_entry(work, "schema", json.dumps({"format": form}))
    check = '<validate><schema key="schema"/><on-fail>' + reply_with("'bad'") + "</on-fail></validate>"
    days = [f'"{day}{time}"' for day in ("2024-02-29", "2025-02-29", "2025-04-31")]
    assert mediate(work, check, "\n".join(days))[0] == [days[0], "bad", "bad"]


def test_faults_go_to_the_innermost_handler_and_then_outward(work):
    tell = '<log level="custom"><property name="{}" expression="$ctx:ERROR_MESSAGE"/></log>'
    sequence(work, "risky", script("\nthrow new Error('first');"), 'onError="inner"')
    sequence(work, "inner", tell.format("inner") + '<property name="p" value="x" type="LONG"/>')
    sequence(work, "outer", tell.format("outer"))
    replies, log = mediate(work, '<sequence key="risky"/>', status=3, attributes='onError="outer"')
    assert replies == [] and lines(work, "failed/a.mediation.fail") == [ORDER]
    assert "inner = sequences/risky.xml:3: Error: first" in log and "outer = " in log


@pytest.mark.parametrize("mediators, reason", [
    ('<property name="ERROR_CODE" scope="transport" value="bad"/>', 'set ERROR_CODE to "bad"'),
    (factory("json", '{"who":$1}', arg("json-eval($.who)")), "is malformed"),
    ('<foreach expression="json-eval($.id)"><sequence/></foreach>', "does not give an array"),
    ('<iterate expression="json-eval($.items)"><target><sequence>' + script("throw 'copy'")
     + "</sequence></target></iterate>", "copy"),
    ('<sequence key="main"/>', "nested 200 deep"),
])
def test_failures(work, mediators, reason):
    _, log = mediate(work, mediators, status=3, attributes="")
    assert reason in log and "mediationFailed=1" in log


@pytest.mark.parametrize("mediators, code", [
    (reply_with("concat($ctx:p, '!')"), 0),
    (AS_XML + enrich('type="property" property="p">', 'xpath="//n[1]"'), 0),
    (AS_XML + enrich('type="property" property="p">', 'xpath="//order/@id"'), 1),
    ('<property name="messageType" value="application/xml" scope="axis2"/>', 1),
])
def test_a_character_that_xml_cannot_hold_fails_its_unit(work, mediators, code):
    bad = json.dumps({"p": f"a{chr(code)}z"})
    replies, log = mediate(work, '<property name="p" expression="json-eval($.p)"/>' + mediators,
                           bad + '\n{"p":"é\\tz"}\n', status=3)
    assert len(replies) == 1 and lines(work, "failed/a.mediation.fail") == [bad]
    assert f"XML cannot hold the control character U+000{code}" in log


def test_a_missing_sequence_or_handler_fails_only_the_messages_that_need_it(work):
    replies, log = mediate(work, '<filter source="json-eval($)" regex="2"><sequence key="gone"/></filter>', "1\n2\n",
                           status=3, attributes='onError="lost"')
    assert (replies, lines(work, "failed/a.mediation.fail")) == (["1"], ["2"])
    assert all(f'no sequence named "{name}", so' in log for name in ("gone", "lost"))


def test_every_mistake_is_reported_with_its_place(work):
    endpoint(work, "\n".join([
        '<class name="com.example.Audit"/>',
        '<script language="groovy">1</script>',
        script("new java.util.Date()"),
        script("var = 1"),
        "<datamapper/>",
        '<property name="p" expresion="1"/>',
        '<filter xpath="count("/>',
        '<call><endpoint key="nowhere"/></call>',
        '<log><property name="p" expression="//x:y"/></log>',
    ]))
    report = mistakes(work)
    for line, message in enumerate(["needs a JVM", '"groovy"', "java.util.Date needs a JVM", "SyntaxError",
                                    "<datamapper> is not supported", "expresion", "bad XPath", "no endpoint named",
                                    "prefix x is not declared"], 2):
        assert any(f"sequences/main.xml:{line}:" in text and message in text for text in report.split("\n")), report


@pytest.fixture
def backend():
    with Backend() as server:
        yield server


def call(url, more=""):
    return f'<call blocking="true"><endpoint><address uri="{url}">{more}</address></endpoint></call>'


def test_call_sends_the_body_and_takes_the_answer(work, backend):
    backend.answer = lambda request: (201, {"saved": request.json["id"]})
    work.write("endpoints/store.xml", f"""<endpoint {NAMESPACE} name="store">
        <http method="put" uri-template="{backend.url}/people/{{uri.var.who}}"/></endpoint>""")
    replies, _ = mediate(work, '<property name="uri.var.who" value="a/b c"/><header name="X-Site" scope="transport" '
                               'value="north"/><call blocking="true"><endpoint key="store"/></call>'
                         + reply_with("$axis2:HTTP_SC", "json-eval($.saved)"))
    [request] = backend.requests
    assert (request.method, request.path, request.body.decode()) == ("PUT", "/people/a%2Fb%20c", ORDER)
    assert (request.headers["X-Site"], request.headers["Content-Type"]) == ("north", "application/json")
    assert replies == ["201|7"]


def test_callout_can_leave_the_body_alone(work, backend):
    backend.answer = lambda request: (200, b"<ok>yes</ok>", {"Content-Type": "text/xml"})
    replies, _ = mediate(work, f'<callout serviceURL="{backend.url}"><source xpath="json-eval($.items)"/>'
                               '<target key="answer"/></callout>' + reply_with("$ctx:answer", "json-eval($.id)"))
    assert (replies, backend.requests[0].json) == (["yes|7"], [{"n": 1}, {"n": 2}])


def test_an_error_status_fails_the_unit_unless_it_is_exempt(work, backend):
    backend.answer = lambda request: (request.json, request.json)
    exempt = '<property name="non.error.http.status.codes" value="404" scope="axis2"/>'
    replies, _ = mediate(work, exempt + call(backend.url), "200\n400\n404\n500\n200\n", status=3)
    assert (replies, lines(work, "failed/a.mediation.fail")) == (["200", "404", "200"], ["400", "500"])
    assert len({request.key for request in backend.requests}) == 5


def test_a_broken_connection_suspends_the_endpoint(work, backend):
    backend.answer = lambda request: HANG_UP
    _, log = mediate(work, call(backend.url), "1\n2\n", status=3)
    assert len(backend.requests) == 1 and "ERROR_CODE = 303001" in log
    assert lines(work, "failed/a.mediation.fail") == ["1", "2"]


@pytest.mark.parametrize("policy, sent", [
    ("", 4),
    ("<suspendOnFailure><errorCodes>401002</errorCodes></suspendOnFailure>", 1),
    ("<markForSuspension><errorCodes>401002</errorCodes><retriesBeforeSuspension>2</retriesBeforeSuspension>"
     "</markForSuspension>", 3),
])
def test_an_error_status_suspends_the_endpoint_only_if_its_code_is_listed(work, backend, policy, sent):
    backend.answer = lambda request: 500
    mediate(work, call(backend.url, policy), "1\n2\n3\n4\n", status=3)
    assert len(backend.requests) == sent


@pytest.mark.parametrize("parameters", [{"StreamingMediationErrorAction": "DROP"}, {"StreamingMode": "ENTIRE_FILE"}])
def test_an_outage_never_costs_data(work, backend, parameters):
    backend.answer = lambda request: 503
    mediate(work, call(backend.url), "1", status=1, ActionAfterProcess=None, ActionAfterFailure=None, **parameters)
    assert work.names("in") == ["a"]
    backend.answer = lambda request: 200
    run(work)
    assert work.names("in") == []
    assert backend.requests[0].key == backend.requests[1].key


@pytest.mark.parametrize("parallelism", [1, 8])
def test_parallelism_is_the_count_of_calls_in_flight(work, backend, parallelism):
    together = threading.Barrier(parallelism, timeout=30)
    seats = threading.Semaphore(parallelism)

    def answer(request):
        if not seats.acquire(blocking=False):
            return 500
        together.wait()
        seats.release()
        return 200, request.json

    backend.answer = answer
    numbers = [str(n) for n in range(32)]
    assert mediate(work, call(backend.url), "\n".join(numbers), StreamingParallelism=parallelism)[0] == numbers


def test_the_callback_comes_after_the_replies_and_before_the_move(work, backend):
    seen = []
    backend.answer = lambda request: seen.append((request.json["status"], lines(work), work.names("in"))) or 200
    sequence(work, "tell", call(backend.url))
    mediate(work, "", StreamingFileCompleteSequence="tell")
    assert seen == [("COMPLETED", [ORDER], ["a"])]
    assert json.loads(backend.requests[0].body)["processed"] == 1


def test_text_reaches_a_script_intact_wherever_its_wide_characters_fall(work):
    texts = ["a" * before + "é€😀" + "b" * (70 - before) for before in range(71)]
    echo = script("mc.setPayloadJSON(JSON.stringify(mc.getPayloadJSON()));")
    assert [json.loads(line) for line in mediate(work, echo, "\n".join(f'"{text}"' for text in texts))[0]] == texts
