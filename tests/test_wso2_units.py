"""What a WSO2 sequence receives, and what is written of it."""

import json
import shutil

import pytest

from harness import ROOT
from synapse import endpoint, lines, mistakes, reply_with, run, script, sequence

TOWNS = 'id,town\n1,Oslo\n\n2,"Bern, BE"\n'
HEADERS = {"StreamingAddHeadersToEachResult": True}
NO_HEADER = {"StreamingCsvHasHeader": False}
REFUSE_NEGATIVES = script("if (JSON.stringify(mc.getPayloadJSON()).includes('-')) throw 'negative';")


@pytest.mark.parametrize("form, mode, options, content, as_property, as_body", [
    ("csv", "RECORD", {}, TOWNS, '["1","Oslo"]#["2","Bern, BE"]#', '1,Oslo#2,"Bern, BE"#'),
    ("csv", "RECORD", HEADERS, "id,town\r\n1,Oslo,x", '{"id":"1","town":"Oslo"}#', "id,town\n1,Oslo,x#"),
    ("csv", "RECORD", HEADERS | NO_HEADER, "1,Oslo", '["1","Oslo"]#', "1,Oslo#"),
    ("csv", "CHUNK", {}, TOWNS, '[["1","Oslo"],["2","Bern, BE"]]#', '1,Oslo\n2,"Bern, BE"#'),
    ("csv", "CHUNK", HEADERS, "\ufeffa\n1\n2\n3\n", '[{"a":"1"},{"a":"2"}]#[{"a":"3"}]#', "a\n1\n2#a\n3#"),
    ("csv", "RECORD", {"StreamingCsvDelimiter": "\t", "StreamingCsvQuote": "'"}, "a\tb\n'it''s'\t\"\n",
     '["it\'s","\\""]#', "'it''s'\t\"#"),
    ("json", "RECORD", {}, '[{"a": 1.10}, "x", null]', '{"a":1.10}#"x"#null#', '{"a":1.10}#"x"#null#'),
    ("json", "RECORD", {"StreamingJsonPath": "$"}, "[1, 2]", "[1,2]#", "[1,2]#"),
    ("json", "CHUNK", {"StreamingJsonPath": "$['a.b'][*].v"}, '{"a.b": [{"v": 1}, {}, {"v": 2}]}', "[1,2]#", "[1,2]#"),
    ("jsonl", "RECORD", {}, '{"a": "\u2028"}\r\n \n', '{"a":"\\u2028"}#', '{"a": "\u2028"}#'),
    ("jsonl", "CHUNK", {}, '{"a": 1}\n[ 2]\n', '[{"a":1},[2]]#', '[{"a": 1},[ 2]]#'),
    ("text", "RECORD", {}, 'a "line"\n\n', '"a \\"line\\""#""#', 'a "line"##'),
    ("text", "CHUNK", {}, "one\n\n\nfour", '["one",""]#["","four"]#', "one\n#four#"),
])
@pytest.mark.parametrize("to_property", [True, False])
def test_units_are_spelled_as_wso2_spells_them(work, form, mode, options, content, as_property, as_body, to_property):
    unit = "$ctx:unit" if to_property else "json-eval($)" if form.startswith("json") else "string($body/*)"
    show = f'<property name="u" expression="{unit}"/>' + reply_with("concat($ctx:u, '#')")
    endpoint(work, show, StreamingInputFormat=form, StreamingMode=mode, StreamingChunkSize=2,
             StreamingOutputProperty="unit" if to_property else None, **options)
    work.write("in/a", content)
    run(work)
    assert (work / "replies/out").read_bytes().decode().replace("#\n", "#") == (as_property if to_property else as_body)


@pytest.mark.parametrize("content, warns", [
    ("a;b\n1;2\n", True), ("a\tb\n1\t2\n", True), ("Orders\na,b\n1,2\n", True),
    ('name\n"Elm, Ada"\n', False), ("a,b\n1;2,3\n", False),
])
@pytest.mark.parametrize("options", [{}, HEADERS | {"StreamingOutputProperty": "row"}])
def test_a_table_that_is_read_as_one_column_gets_a_warning(work, content, warns, options):
    endpoint(work, StreamingInputFormat="csv", **options)
    work.write("in/a.csv", content)
    assert ("check StreamingCsvDelimiter" in run(work)) == warns


def test_a_json_path_that_matches_nothing_completes_with_a_warning(work):
    endpoint(work, StreamingInputFormat="json", StreamingJsonPath="$.rows[*]")
    for name, content in {"a": '{"row": [1]}', "b": '{"rows": {"id": 1}}', "c": '{"rows": [1]}'}.items():
        work.write(f"in/{name}.json", content)
    warned = [line for line in run(work).splitlines() if 'StreamingJsonPath "$.rows[*]" matches nothing' in line]
    assert [line.split()[3] for line in warned] == ["a.json", "b.json"]
    assert work.names("done") == ["a.json", "b.json", "c.json"]


def test_types_convert_what_they_can(work):
    rules = [{"Column Name Or Index": "N", "Data Type": "integer"},
             {"Column Name Or Index": 1, "Is Column Name": "No", "Data Type": "Number"},
             {"Column Name Or Index": "ok", "Data Type": "Boolean"},
             {"Column Name Or Index": "n", "Data Type": "Date"}]
    endpoint(work, reply_with("$ctx:row"), StreamingInputFormat="csv", StreamingOutputVariable="row",
             csvDataTypes=json.dumps(rules))
    work.write("in/a.csv", "n,x,ok\n007,1e3,TRUE\nseven,,yes\n")
    assert "is skipped" in run(work)
    assert lines(work) == ["[7,1E+3,true]", '["seven","","yes"]']


def test_bad_lines_use_up_their_places_in_chunks(work):
    places = [f"$ctx:STREAMING_{name}" for name in ("CHUNK_NUMBER", "FIRST_RECORD", "LAST_RECORD", "CHUNK_SIZE")]
    endpoint(work, reply_with(*places), StreamingMode="CHUNK", StreamingChunkSize=2)
    work.write("in/day.1.jsonl", "{\n2\nx\ny\n5\n6 7\n7\n")
    log = run(work, status=3)
    assert lines(work) == ["1|1|2|1", "3|5|6|1", "4|7|7|1"]
    assert lines(work, "failed/day.1.parse.fail.jsonl") == ["{", "x", "y", "6 7"]
    assert "Streaming completed for day.1.jsonl: processed=3, parseFailed=4, mediationFailed=0\n" in log
    assert "day.1.jsonl:6: record 6 failed to parse: " in log


@pytest.mark.parametrize("size", [1, 7, 5000])
def test_chunks_keep_their_size_and_order_across_batches(work, size):
    endpoint(work, StreamingMode="CHUNK", StreamingChunkSize=size, StreamingParallelism=4)
    numbers = list(range(12_000))
    work.write("in/a", "".join(f"{n}\n" for n in numbers))
    run(work)
    assert work.records("replies/out") == [numbers[i:i + size] for i in range(0, len(numbers), size)]


def test_headers_describe_the_file(work):
    endpoint(work, reply_with(*(f"$trp:{name}" for name in ("FILE_NAME", "FILE_PATH", "FILE_URI", "FILE_LENGTH",
                                                            "LAST_MODIFIED"))), FileURI=f"vfs:file://{work.root}/in/*")
    path = work.write("in/deep/a.jsonl", "1\n")
    modified = path.stat().st_mtime_ns // 1_000_000
    run(work)
    assert lines(work) == [f"a.jsonl|{path}|file://{path}|2|{modified}"]
    assert work.names("done") == ["a.jsonl"]


def test_the_first_result_of_each_file_names_the_reply_file(work):
    to_xml = '<payloadFactory><format><n xmlns="">1</n></format></payloadFactory>'
    endpoint(work, f'<filter source="json-eval($)" regex="1">{to_xml}</filter>', ReplyFileName=None)
    work.write("in/a", "1\n2\n")
    work.write("in/b", "3\n1\n")
    run(work)
    assert lines(work, "replies/response.xml") == ["<n>1</n>", "2"]
    assert lines(work, "replies/response.jsonl") == ["3", "<n>1</n>"]


def test_empty_bodies_make_no_reply_file(work):
    endpoint(work, StreamingOutputProperty="unit")
    work.write("in/a", "1\n")
    assert "processed=1," in run(work)
    assert work.names("replies") == []


def test_a_torn_line_in_the_reply_file_is_not_joined_to_ours(work):
    endpoint(work)
    work.write("replies/out", '{"torn":')
    work.write("in/a", "1\n")
    run(work)
    assert lines(work) == ['{"torn":', "1"]


def test_error_files_have_their_own_folders_and_the_input_s_charset(work):
    endpoint(work, REFUSE_NEGATIVES, StreamingCharset="ISO-8859-1", StreamingParseErrorFolder="unparsed",
             StreamingMediationErrorFolder="refused")
    for _ in range(2):
        work.write("in/day", '"é"\né\n"-é"\n'.encode("latin-1"))
        assert "processed=1, parseFailed=1, mediationFailed=1" in run(work, status=3)
    assert lines(work) == ['"é"'] * 2
    assert (work / "unparsed/day.parse.fail").read_bytes() == b"\xe9\n" * 2
    assert (work / "refused/day.mediation.fail").read_bytes() == b'"-\xe9"\n' * 2


def test_bytes_that_are_not_text_are_kept_as_they_were(work):
    endpoint(work, StreamingInputFormat="text")
    work.write("in/a.txt", b"caf\xe9\nok\n")
    assert "charset" in run(work, status=3)
    assert (work / "failed/a.parse.fail.txt").read_bytes() == b"caf\xe9\n"


def test_drop_only_counts_and_logs(work):
    endpoint(work, REFUSE_NEGATIVES, StreamingParseErrorAction="DROP", StreamingMediationErrorAction="drop")
    work.write("in/a", "x\n-1\n")
    log = run(work, status=3)
    assert "parseFailed=1, mediationFailed=1" in log and "record 2 failed in mediation (dropped): " in log
    assert work.names("failed") == work.names("rejects") == []


def test_errors_with_no_folder_are_kept_as_rejects(work):
    endpoint(work, REFUSE_NEGATIVES, MoveAfterFailure=None, ActionAfterFailure="NONE")
    work.write("in/a", "x\n-1\n")
    run(work, status=3)
    assert [(reject["stage"], reject["raw"]) for reject in work.rejects("a")] == [("parse", "x"), ("step", "-1")]


def test_a_broken_file_keeps_its_replies_and_its_error_file(work):
    sequence(work, "tell", '<log level="custom"><property name="told" expression="json-eval($)"/></log>')
    endpoint(work, REFUSE_NEGATIVES, StreamingInputFormat="json", StreamingFileFailureSequence="tell")
    work.write("in/a.json", "[1, -2, 3, {oops}, 5]")
    log = run(work, status=1)
    assert lines(work) == ["1", "3"]
    assert work.names("failed") == ["a.json", "a.mediation.fail.json"]
    assert (f'told = {{"file":"a.json","uri":"file://{work.root}/in/a.json","status":"FAILED","processed":2,'
            '"parseFailed":1,"mediationFailed":1}') in log
    assert "Streaming completed" not in log


def test_a_callback_that_faults_changes_nothing(work):
    sequence(work, "tell", script("throw mc.getProperty('STREAMING_STATUS') + mc.getProperty('STREAMING_PROCESSED')"))
    endpoint(work, StreamingFileCompleteSequence="tell")
    work.write("in/a", "1\n")
    assert "COMPLETED1" in run(work)
    assert (lines(work), work.names("done")) == (["1"], ["a"])


@pytest.mark.parametrize("name, content_type, content, expression", [
    ("a.xml", None, "<?xml version='1.0' encoding='ISO-8859-1'?><a><b>é</b></a>".encode("latin-1"), "//b"),
    ("a.txt", None, "é", "string($body/*)"),
    ("a.json", None, '{"b": "é"}', "json-eval($.b)"),
    ("a", None, '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><b>é</b></s:Body>'
                "</s:Envelope>", "$body/b"),
    ("a.dat", "application/json; charset=UTF-16LE", '["é"]'.encode("utf-16-le"), "json-eval($[0])"),
])
def test_an_entire_file_is_one_message(work, name, content_type, content, expression):
    endpoint(work, f'<log level="custom"><property name="got" expression="{expression}"/></log>', Streaming=None,
             StreamingMode=None, ReplyFileURI=None, ContentType=content_type)
    work.write(f"in/{name}", content)
    assert "got = é\n" in run(work)
    assert work.names("done") == [name]


def test_an_entire_file_fails_with_its_message(work):
    endpoint(work, REFUSE_NEGATIVES, StreamingMode="ENTIRE_FILE")
    for name, content in {"a.json": "-1", "b.json": "{", "c.json": "[" + "1," * 400_000 + "1]"}.items():
        work.write(f"in/{name}", content)
    assert "negative" in run(work, status=1)
    assert (work.names("failed"), work.names("done")) == (["a.json", "b.json"], ["c.json"])


def test_the_limits_of_an_entire_file_of_xml(work):
    endpoint(work, '<log level="custom"><property name="got" expression="string-length($body/*)"/></log>',
             StreamingMode="ENTIRE_FILE")
    work.write("in/long.xml", "<a>" + ("x" * 999 + "&amp;") * 11_000 + "</a>")
    work.write("in/deep.xml", "<a>" * 300 + "</a>" * 300)
    work.write("in/entity.xml", '<!DOCTYPE a [\n<!ENTITY e "x">]><a b="&e;"/>')
    log = run(work, status=1)
    assert work.names("done") == ["long.xml"] and "got = 1.1E7\n" in log
    assert "line 1: elements are nested over 256 deep" in log and "line 2: entity declarations are not allowed" in log


def test_a_parameter_entity_is_let_pass_unless_it_can_name_another(work):
    endpoint(work, "<log/>", StreamingMode="ENTIRE_FILE")
    work.write("in/plain.xml", '<!DOCTYPE a [<!ENTITY % p "<!ELEMENT a EMPTY>"> %p;]><a/>')
    work.write("in/nested.xml", '<!DOCTYPE a [<!ENTITY % p ""><!ENTITY % q "&#37;p;&#37;p;">]><a/>')
    assert "entity declarations are not allowed" in run(work, status=1)
    assert work.names("done") == ["plain.xml"]


def test_a_kept_entire_file_that_grows_is_sent_again_whole(work):
    endpoint(work, '<log level="full"/>', StreamingMode="ENTIRE_FILE", ActionAfterProcess="NONE")
    for content in "one", "one two":
        work.write("in/a.txt", content)
        assert f">{content}</text>" in run(work)


def test_a_file_too_large_for_one_message_is_left_alone(work):
    endpoint(work, StreamingMode="ENTIRE_FILE", ActionAfterFailure="DELETE")
    with open(work / "in/a.txt", "wb") as sparse:
        sparse.truncate((256 << 20) + 1)
    assert "too large for one message" in run(work)
    assert work.names("in") == ["a.txt"]


@pytest.mark.parametrize("parameters, message", [
    ({"interval": None}, "needs the parameter interval"),
    ({"FileURI": " "}, "needs the parameter transport.vfs.FileURI"),
    ({"StreamingInputFormat": "xml"}, 'the format "xml" cannot be streamed'),
    ({"StreamingInputFormat": "json", "StreamingJsonPath": "$..a"}, "cannot be streamed at the path"),
    ({"StreamingMode": "CHUNK", "StreamingChunkSize": "ten"}, "must be a whole number"),
    ({"StreamingCharset": "UTF-9"}, "there is no charset"),
    ({"StreamingInputFormat": "csv", "StreamingCsvQuote": ","}, "other than the delimiter"),
    ({"StreamingInputFormat": "csv", "StreamingOutputProperty": "p", "csvDataTypes": "[{"}, "not JSON"),
    ({"FileNamePattern": "*.csv"}, "inbound.xml:"),
    ({"MoveAfterProcess": "in/"}, "would be read again"),
    ({"StreamingFileCompleteSequence": "mian"}, 'no sequence named "mian"'),
    ({"FileURI": "$SYSTEM:NO_SUCH_VARIABLE"}, "the environment has no NO_SUCH_VARIABLE"),
    ({"cronExpression": "0 0 25 * * ?"}, "25"),
])
def test_bad_parameters_are_refused_before_any_file_is_touched(work, parameters, message):
    endpoint(work, **parameters)
    work.write("in/a", "1\n")
    assert message in run(work, status=2)
    assert work.names("in") == ["a"]


@pytest.mark.parametrize("parameters, warning", [
    ({"streamingchunksize": 5}, "did you mean transport.vfs.StreamingChunkSize?"),
    ({"Streaming": None}, "each file is one message"),
    ({"ActionAfterProcess": None}, "completed files are deleted"),
    ({"ActionAfterFailure": "KEEP"}, "so it counts as DELETE"),
    ({"StreamingParallelism": "many"}, "1 is used"),
    ({"StreamingInputFormat": "csv", "StreamingCsvDelimiter": "\\t"}, "write a tab as &#9;"),
])
def test_likely_slips_get_a_warning(work, parameters, warning):
    endpoint(work, **parameters)
    assert warning in work.millrace("check", "inbound.xml").stderr


@pytest.mark.parametrize("text, message", [
    ('<inboundEndpoint name="a" class="com.example.Poller"/>', "the class com.example.Poller needs a JVM"),
    ('<inboundEndpoint name="a" protocol="jms"/>', "not a file endpoint"),
    ('<proxy name="a"/>', "a <proxy> cannot be run"),
    ("<inboundEndpoint>\n<parameters>", "inbound.xml:2:"),
    ("", "bad XML"),
])
def test_other_artifacts_are_refused(work, text, message):
    work.write("inbound.xml", text)
    assert message in mistakes(work)


def test_the_example(work):
    shutil.copytree(ROOT / "examples/wso2", work.root, dirs_exist_ok=True)
    assert "finished = monday.csv, readings to check = 3\n" in work.run_once("meters.xml", status=3)
    assert work.records("out/sums.jsonl") == [{"file": "monday.csv", "chunk": 1, "kwh": 50},
                                              {"file": "monday.csv", "chunk": 3, "kwh": 22}]
    [[_, unread, _]] = work.records("failed/monday.mediation.fail.csv")
    assert (unread, work.names("done")) == ({"meter": "M-05", "kwh": "n/a"}, ["monday.csv"])


def test_sequences_may_stand_beside_the_endpoint_s_folder(work):
    endpoint(work, reply_with("'found'"), FileURI="../in", ReplyFileURI="../replies")
    work.write("inbound-endpoints/a.xml", "\ufeff" + (work / "inbound.xml").read_text().replace("\n", "\r\n"))
    work.write("in/a", "1\n")
    work.run_once("inbound-endpoints/a.xml")
    assert lines(work) == ["found"]
