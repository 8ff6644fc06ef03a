"""The languages and the data formats of Camel routes."""

import base64
import gzip
import hashlib
import io
import zipfile
import zlib

import pytest

from camel import OUT, TEXT, header, run

ORDER = '{"id": 7, "tags": ["a", "b", "c"], "a b": {"kg": 2.50}, "none": null, "order": {"total": 60},' \
        ' "bags": [{"id": "x", "kg": 5}, {"id": "y\'", "kg": 25}]}'
ATTRIBUTES = {"n": "9", "name": " Åsa Rye ", "mime.type": "text/csv", "which": "n", "at": "86400000",
              "doc": '{"k": 1}', "bag": "y'", "xml": "<a><b>1</b></a>", "flag": "TRUE"}
JSON = {"unmarshal": {"json": {}}}


def evaluate(work, expressions, content=ORDER, before=()):
    """The text of each expression, by one run."""
    steps = [header(f"r{n}", **expression) for n, expression in enumerate(expressions)]
    result = run(work, [*before, *steps, *OUT], content, ATTRIBUTES)
    assert result.error is None, result.error
    return [result.attributes.get(f"r{n}") for n in range(len(expressions))]


def test_simple_values(work):
    cases = {
        "${header.N}|${headers.n}|${header[n]}|${headers['n']}|${in.header.n}|$simple{header.n}": "9|9|9|9|9|9",
        "${header.mime.type}|${header.mime.type.toUpperCase()}|${header.${header.which}}": "text/csv|TEXT/CSV|9",
        "${header.absent}": None,
        "[${header.absent.trim()}${body[none]?.length()}${body[tags][9]?.length()}]": "[]",
        "${body[tags][0]}${body[tags][last]}${body[tags][last-1]}${body[tags].get(1)}": "acbb",
        "${body['a b'][kg]} ${body[tags].size()} ${body.id} ${body[tags].contains('b')}": "2.50 3 7 true",
        "${header.name.trim().substring(0,3).toLowerCase()}${header.name.length()}": "åsa9",
        "${header.name.replace(' ','').replaceAll('(R)(y)','$2$1')}": "ÅsayRe",
        "${header.mime.type.split('/')[1]} ${header.mime.type.split(',')}": "csv [text/csv]",
        "a\\tb\\n\\} ${header.n} > 1": "a\tb\n} 9 > 1",
        "${header.n}++": "10",
        "${header.n}-- ${header.n}--x": "8 9--x",
        "${replace(/,&quot;,${header.mime.type})}${replace(text,&empty;,${header.mime.type})}": 'text"csv/csv',
        "${replace( ,_,${header.name})}": "_Åsa_Rye_",
        "${jsonpath($.bags[1].kg)} ${jsonpath(header:doc,$.k)} ${jq(.tags[0])}": "25 1 a",
        "${xpath(header:xml,/a/b)}": "1",
        "${pretty(${header.doc})}": '{\n  "k": 1\n}',
        "${pretty(${header.xml})}": "<a>\n  <b>1</b>\n</a>",
        "${date-with-timezone:header.at+1h30m:Asia/Tokyo:yyyy-MM-dd HH:mm}": "1970-01-02 10:30",
        "${date-with-timezone:header.at+7:UTC:u 'us' S SSSS}": "5 us 7 0007",
        "${join(-,#,${body[tags]})} ${empty(list)}${empty(map)} ${properties:k:fallback}": "#a-#b-#c []{} fallback",
        "${hash(${header.n},MD5)}": hashlib.md5(b"9").hexdigest(),
        "${random(4,5)}${random(1)} ${headerAs(n,Integer)}": "40 9",
    }
    assert dict(zip(cases, evaluate(work, [{"simple": text} for text in cases], before=[JSON]))) == cases
    assert evaluate(work, [{"simple": "${collate(2)} ${skip(1)}"}], "a,b,c", [TEXT]) == ["[[a, b], [c]] [b, c]"]


def test_a_value_is_never_read_as_an_expression(work):
    assert evaluate(work, [{"simple": "<${body}${header.${body}}>"}], "${header.n}") == ["<${header.n}>"]


def test_simple_predicates(work):
    cases = {
        "${header.n} == 9.0": True, "${header.n} == '09'": False, "${header.n} < 10": True,
        "${header.n} >= ${body[order][total]}": False, "${header.absent} == null": True, "${header.absent} < 1": False,
        "${header.n} != null": True, "${header.flag} == true": True, "${header.mime.type} > 'text/a'": True,
        "${header.name} =~ ' åSA rye '": True, "${header.name} !=~ 'x'": True, "${header.name} ~~ 'RYE'": True,
        "${header.name} contains 'RYE'": False, "${body[tags]} contains 'c'": True,
        "${body[tags]} !contains 'a,'": True,
        "${header.mime.type} starts with 'text'": True, "${header.mime.type} endsWith 'text'": False,
        r"${header.n} regex '\p{Alnum}'": True, r"${header.n} regex '[\d&&[a-z]]'": False,
        r"${header.n} regex '\d{1}'": True, "${header.mime.type} !regex 'text'": True, "${body[id]} in '6,7'": True,
        "${header.absent} !in 'a'": True, "${header.n} range '1..9'": True, "${header.n} !range '1..9'": False,
        "${header.n} is 'String'": True, "${body[id]} is 'java.lang.Integer'": True, "${body} !is 'Map'": False,
        "${header.n} == '${header.n}'": True, "${header.n}++ == 10": True, "${header.absent}": False,
        "${header.n} == 9 || ${header.n} == 1 && ${header.n} == 2": False,
        "${header.n} == 1 && ${header.n} == 2 || ${header.n} == 9": True,
    }
    predicates = [{"simple": {"expression": text, "resultType": "Boolean"}} for text in cases]
    results = evaluate(work, predicates, before=[JSON])
    assert {text: result == "true" for text, result in zip(cases, results)} == cases


@pytest.mark.parametrize("before", [[], [JSON]])
def test_jsonpath_and_jq(work, before):
    cases = [
        ({"jsonpath": "$.bags[0]"}, "{id=x, kg=5}"),
        ({"jsonpath": "$..total"}, "[60]"),
        ({"jsonpath": {"expression": "$..total", "unpackArray": True}}, "60"),
        ({"jsonpath": {"expression": "$.bags[0]", "writeAsString": True}}, '{"id":"x","kg":5}'),
        ({"jsonpath": {"expression": "$.gone", "suppressExceptions": True}}, None),
        ({"jsonpath": "$.bags[?(@.id == '${header.bag}' && @.kg > ${header.n})].kg"}, "[25]"),
        ({"jsonpath": {"expression": "$.k", "source": "header:doc", "resultType": "Double"}}, "1.0"),
        ({"jq": "{id, n: header(\"N\"), d: property(\"p\"; 1), c: constant(2), t: (.tags | body.id)}"},
         '{"id":7,"n":"9","d":1,"c":2,"t":7}'),
        ({"jq": ".bags[].kg # a comment"}, "[5,25]"),
        ({"jq": {"expression": ".tags[0]", "resultType": "String"}}, "a"),
        ({"jq": "empty"}, None),
    ]
    assert evaluate(work, [case[0] for case in cases], before=before) == [case[1] for case in cases]


def test_jq_never_rounds_a_long_number_that_it_passes_on(work):
    content = '{"s": "\\" 1234567890123456789", "id": -1234567890123456789, ' \
              '"a": 9007199254740993, "b": 9007199254740992}'
    assert evaluate(work, [{"jq": "{s, id}"}], content) == ['{"s":"\\" 1234567890123456789","id":-1234567890123456789}']
    assert "cannot tell apart" in run(work, [header("r", jq=".a"), *OUT], content).error


@pytest.mark.parametrize("predicate, holds", [
    ({"jsonpath": "order.total > 50"}, True), ({"jsonpath": "order.total > 70"}, False),
    ({"jsonpath": "$.order.total > 50"}, True), ({"jsonpath": "$.id != 7"}, False), ({"jsonpath": "$..kg > 20"}, True),
    ({"jsonpath": "$.bags[?(@.kg > 25)]"}, False), ({"jsonpath": "bags[*].kg > ${header.n}"}, True),
    ({"jsonpath": "id == 7"}, True), ({"jq": ".id > 7"}, False), ({"header": "n"}, True),
    ({"xpath": {"expression": "/a/c", "source": "header:xml"}}, False),
])
def test_other_languages_as_predicates(work, predicate, holds):
    result = run(work, [{"filter": {**predicate, "steps": OUT}}], ORDER, ATTRIBUTES)
    assert result.relationship == "out" if holds else "No outgoing endpoint" in result.error


def test_xpath(work):
    cases = [
        ({"expression": "count(//m:b)", "namespace": [{"key": "m", "value": "urn:m"}]}, "2"),
        ({"expression": "/a/m:b[@n = $n]/text()", "namespace": {"m": "urn:m"}}, "é"),
        ({"expression": "/a/c"}, "<c>x &amp; y</c>"),
        ({"expression": "concat(/a/c, in:header('n'))", "resultType": "String"}, "x & y9"),
    ]
    xml = '<?xml version="1.0" encoding="ISO-8859-1"?>' \
          '<a><b xmlns="urn:m" n="9">é</b><b xmlns="urn:m"/><c>x &amp; y</c></a>'
    assert evaluate(work, [{"xpath": case[0]} for case in cases], xml.encode("latin-1")) == [case[1] for case in cases]


@pytest.mark.parametrize("options, content, parts", [
    ({"token": "\\n"}, "a\n\nb\n", "[a, , b]"),
    ({"token": "|", "group": 2, "skipFirst": True}, "h|a|b|c", "[a|b, c]"),
    ({"token": "\\s*;\\s*", "regex": True}, "a ; b;c", "[a, b, c]"),
    ({"token": "(?=[A-Z])", "regex": True}, "AéBc", "[Aé, Bc]"),
    ({"token": "(?<=\\d)|,", "regex": True}, ",a1b2", "[, a1, b2]"),
    ({"token": "[", "endToken": "]"}, "x[a]y[b]", "[a, b]"),
    ({"token": "b", "xml": True}, "<a><bb/><b k='>'><b/></b><!-- <b> --><m:b /></a>", "[<b k='>'><b/></b>, <m:b />]"),
])
def test_tokenize(work, options, content, parts):
    assert evaluate(work, [{"tokenize": options}], content) == [parts]


@pytest.mark.parametrize("step, content, start", [
    (header("r", jsonpath="$.gone"), "{}", "com.jayway.jsonpath.PathNotFoundException: No results for path: $.gone"),
    (header("r", jq='error("no")'), "{}", "net.thisptr.jackson.jq.exception.JsonQueryException: no"),
    (header("r", jq='"no" | halt_error'), "{}", "net.thisptr.jackson.jq.exception.JsonQueryException: no"),
    (header("r", xpath="/a"), '<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', "org.xml.sax.SAXParseException"),
    (header("r", simple="${bodyAs(String).substring(5)}"), "abc", "java.lang.StringIndexOutOfBoundsException"),
    (JSON, '{"a":', "com.fasterxml.jackson.core.JsonParseException"),
    (JSON, "[" * 5000, "com.fasterxml.jackson.core.JsonParseException"),
    ({"unmarshal": {"csv": {}}}, 'a\n"b', "java.io.IOException: row 2 has a quote that is never closed"),
    ({"unmarshal": {"csv": {"useMaps": True}}}, "a\n1,2", "java.io.IOException: row 2 has 2 cells"),
    ({"unmarshal": {"csv": {"useMaps": True}}}, "a,a\n1,2", "java.lang.IllegalArgumentException: The header"),
    ({"unmarshal": {"base64": {}}}, "a*b=", "java.lang.IllegalArgumentException"),
    ({"unmarshal": {"gzipDeflater": {}}}, gzip.compress(b"a" * 99)[:-5], "java.util.zip.ZipException"),
    ({"unmarshal": {"gzipDeflater": {}}}, gzip.compress(b"a" * 2_000_000), "java.util.zip.ZipException"),
    ({"unmarshal": {"zipFile": {}}}, "not a zip", "java.util.zip.ZipException"),
], ids=range(14))
def test_bad_input_goes_to_failure(work, step, content, start):
    assert run(work, [step, *OUT], content, flags=["--max-record", "1MiB"]).error.startswith(start)


def test_a_character_that_xml_cannot_hold_is_an_exception(work):
    assert "U+0001" in run(work, [JSON, {"marshal": {"jacksonXml": {}}}, *OUT], '{"a": "\\u0001"}').error
    assert "U+0000" in run(work, [header("r", xpath="string($n)"), *OUT], "<a/>", {"n": "a\0z"}).error


def convert(work, content, read=None, write=None):
    steps = [{way: format_} for way, format_ in [("unmarshal", read), ("marshal", write)] if format_]
    result = run(work, [*steps, *OUT], content)
    assert result.error is None, result.error
    return result.content


@pytest.mark.parametrize("read, content, expected", [
    ({"csv": {}}, '\ufeffa,"b ""c""\n"\r\n\r\n,d\r', '[["a","b \\"c\\"\\n"],["","d"]]'),
    ({"csv": {"skipHeaderRecord": True, "trim": True, "delimiter": "\\t"}}, "h\n a \tb", '[["a","b"]]'),
    ({"csv": {"useMaps": True, "header": ["x", "y"]}}, "1,2\n3", '[{"x":"1","y":"2"},{"x":"3"}]'),
    ({"csv": {"escape": "\\", "quote": "'"}}, r"a\,b,'c\'d',e\\,\z", r"""[["a,b","c'd","e\\","\\z"]]"""),
    ({"csv": {"quoteDisabled": True}}, '"a,b"', r'[["\"a","b\""]]'),
    ({"json": {}}, '{"a":1,"b":2,"a":3,"c":4}', '{"a":3,"b":2,"c":4}'),
    ({"jacksonXml": {}}, '<o id="1"><l>a</l><l>b</l><n/></o>', '{"id":"1","l":["a","b"],"n":""}'),
    ({"yaml": {}}, "a: [1, '2', true]\nb: ${file:route.yaml}", '{"a":[1,"2",true],"b":"${file:route.yaml}"}'),
])
def test_unmarshal(work, read, content, expected):
    assert convert(work, content, read, {"json": {}}).decode() == expected


@pytest.mark.parametrize("write, content, expected", [
    ({"csv": {}}, '[["a,b", "c\\"", " d", null, 1.5], ["", ""]]', '"a,b","c"""," d",,1.5\r\n"",\r\n'),
    ({"csv": {"header": "y,x", "recordSeparator": "\\n"}}, '[{"x": 1, "y": 2}, {"x": 3}]', "y,x\n2,1\n,3\n"),
    ({"csv": {"delimiter": ";"}}, '{"x": "a,b", "y": 2}', "a,b;2\r\n"),
    ({"json": {}}, '"a\\u00e9"', '"aé"'),
    ({"json": {"prettyPrint": True}}, '{"a":[1,{"b":{}}],"c":[]}',
     '{\n  "a" : [ 1, {\n    "b" : { }\n  } ],\n  "c" : [ ]\n}'),
    ({"jacksonXml": {}}, '{"a": [1, "<"], "b": null}', "<LinkedHashMap><a>1</a><a>&lt;</a><b/></LinkedHashMap>"),
    ({"yaml": {}}, '{"a": [1, "2", null], "b": "c"}', "a: [1, '2', null]\nb: c\n"),
    ({"yaml": {}}, '["-.inf", ".NaN", "0b1", "2025-03-04T09:30:00Z"]',
     "['-.inf', '.NaN', '0b1', '2025-03-04T09:30:00Z']\n"),
])
def test_marshal(work, write, content, expected):
    assert convert(work, content, {"json": {}}, write).decode() == expected


def test_formats_of_bytes(work):
    data = bytes(range(256))
    assert convert(work, data, write={"base64": {}}) == base64.encodebytes(data).replace(b"\n", b"\r\n")
    bare = base64.urlsafe_b64encode(data).rstrip(b"=")
    assert convert(work, data, write={"base64": {"urlSafe": True, "lineLength": 0}}) == bare
    assert convert(work, bare, {"base64": {}}) == convert(work, base64.encodebytes(data), {"base64": {}}) == data
    assert zlib.decompress(convert(work, gzip.compress(data), {"gzipDeflater": {}}, {"zipDeflater": {}})) == data
    assert gzip.decompress(convert(work, zlib.compress(data), {"zipDeflater": {}}, {"gzipDeflater": {}})) == data

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/a.bin", data)
    again = convert(work, packed.getvalue(), {"zipFile": {}}, {"zipFile": {}})
    assert zipfile.ZipFile(io.BytesIO(again)).read("a.bin") == data


def test_the_name_in_a_zip_file_may_be_beyond_ascii(work):
    packed = run(work, [{"marshal": {"zipFile": {}}}, *OUT], "rye", {"CamelFileName": "Åsa.txt"}).content
    assert zipfile.ZipFile(io.BytesIO(packed)).namelist() == ["Åsa.txt"]

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("Åsa.txt", "rye")
    result = run(work, [{"unmarshal": {"zipFile": {}}}, *OUT], packed.getvalue())
    assert (result.attributes.get("CamelFileName"), result.text) == ("Åsa.txt", "rye")
