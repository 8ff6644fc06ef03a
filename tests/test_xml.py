"""XML as systems write it gives the records of a clean file, or a message that names the cause."""

import json
import random
from xml.etree import ElementTree

import pytest

from packing import drop

PATH = "$.load.sack[*]"
CLEAN = "<load>\n<sack><lot>1</lot><grain>Ré & co</grain></sack>\n<sack><lot>2</lot><grain/></sack>\n</load>\n"
CLEAN = CLEAN.replace("&", "&amp;")
RECORDS = [{"lot": "1", "grain": "Ré & co"}, {"lot": "2", "grain": ""}]


def declared(charset, text=CLEAN):
    return f'<?xml version="1.0" encoding="{charset}"?>\n{text}'


def read(work, content, *flags, path=PATH, status=0):
    """Returns the records and the log."""
    work.write("a.xml", content)
    done = work.millrace("convert", "a.xml", "-", *(["--path", path] if path else []), *flags, status=status)
    return [json.loads(line) for line in done.stdout.split("\n") if line], done.stderr


SAVED = {
    "clean": CLEAN,
    "mark and crlf": "\ufeff" + declared("UTF-8").replace("\n", "\r\n") + "\x1a",
    "blank line first": "\n" + declared("windows-1252", CLEAN.replace("é", "&#233;")),
    "latin-1": declared("ISO-8859-1").encode("latin-1"),
    "ebcdic": declared("IBM037").encode("cp037"),
    "utf-16": declared("UTF-16").encode("utf-16"),
    "utf-16 without a mark": declared("UTF-16").encode("utf-16-be"),
    "utf-8 that says utf-16": declared("utf-16"),
    "cdata": CLEAN.replace("Ré &amp; co", "<![CDATA[Ré &]]> c&#x6F;"),
    "remarks": CLEAN.replace("<lot>", "<!-- </sack> ---- --><?pi <sack>?><lot>").replace("\n", "<!--<sack/>-->"),
    "indented": CLEAN.replace("><", ">\n\t<").replace("</lot>", "</lot\n>"),
    "default namespace": CLEAN.replace("<load>", '<load xmlns="urn:mill">').replace("<sack>", "<sack xmlns='urn:x'>"),
    "prefixes": CLEAN.replace("</", "[").replace("<", "<m:").replace("[", "</m:").replace(">", ' xmlns:m="u">', 1),
    "entities": '<!DOCTYPE load [<!-- ]> --><!ENTITY co "&amp; co"><!ENTITY g "<grain>Ré &co;</grain>">]>'
                + CLEAN.replace("<grain>Ré &amp; co</grain>", "&g;"),
    "outside dtd": '<!DOCTYPE load SYSTEM "load.dtd">' + CLEAN,
    "joined": declared("UTF-8",
                       CLEAN.replace("</sack>\n<sack>", "</sack></load>\ufeff<?xml version='1.0'?><load><sack>")),
}


@pytest.mark.parametrize("path", [PATH, None])
@pytest.mark.parametrize("kind", SAVED)
def test_a_file_reads_like_a_clean_one(work, kind, path):
    if kind == "joined" and not path:
        assert "set path" in read(work, SAVED[kind], path=path, status=1)[1]
    else:
        assert read(work, SAVED[kind], path=path)[0] == RECORDS


@pytest.mark.parametrize("element, record, flags", [
    ('<sack id="7" note="a\nb&#10;"/>', {"@id": "7", "@note": "a b\n"}, []),
    ('<sack id="7"/>', {"id": 7}, ["--attribute-prefix", "", "--types", "id=integer"]),
    ("<sack><a>1</a><b> </b><a>2</a></sack>", {"a": ["1", "2"], "b": " "}, []),
    ("<sack><a><b>1</b></a></sack>", {"a": {"b": [1]}}, ["--lists", "a.b", "--types", "a.b=integer"]),
    ('<sack><p c="NOK"> 1.5 </p></sack>', {"p": {"@c": "NOK", "#text": 1.5}}, ["--types", "p=number"]),
    ("<sack><d>4 Mar 2025</d><n/><s>n/a</s></sack>", {"d": "2025-03-04", "n": None, "s": None},
     ["--types", "d=date,n=integer", "--nulls", "n/a"]),
    ("<sack>a<b>c</b>\r\nd</sack>", {"b": "c", "#text": "a\nd"}, []),
    ("<sack><sack>1</sack><sacks/></sack>", {"sack": "1", "sacks": ""}, []),
    ('<sack xsi:schemaLocation="u v"><a xsi:nil="true"/><b i:nil="false">x</b></sack>', {"a": None, "b": "x"}, []),
    ("<sack><link>a</link><m:link>b</m:link><m:c/></sack>", {"link": "a", "m:link": "b", "c": ""}, []),
    ('<sack><p:a xmlns:p="u">1</p:a><q:a xmlns:q="u">2</q:a></sack>', {"a": ["1", "2"]}, []),
    ('<sack m:b="1"><m:a/></sack>', {"@m:b": "1", "m:a": ""}, ["--keep-prefixes"]),
    ("<sack>rye</sack>", "rye", []),
    ("<sack>\n</sack>", {}, []),
])
def test_what_an_element_becomes(work, element, record, flags):
    assert str(read(work, f"<load>{element}</load>", *flags)[0]) == str([record])


def test_a_doctype_gives_attributes_their_defaults(work):
    xml = '<!DOCTYPE load [<!ATTLIST sack unit CDATA "k&amp;g">]><load><sack/><sack unit="lb"/></load>'
    assert read(work, xml)[0] == [{"@unit": "k&g"}, {"@unit": "lb"}]


@pytest.mark.parametrize("path, records", [
    ("$.a.p[*].r[*]", "1234"), ("$.a.p.r", "1234"), ("$.a.p[1].r[*]", "34"), ("$.a.p[*].r[1]", "24"),
    ("$.*.*.r", "12034"), ("$.a.p.n:r", "4"), ("$.a.e.r[*]", ""),
])
def test_paths(work, path, records):
    xml = "<a><p><r>1</r><r>2</r></p><q><r>0</r></q><e/><p><r>3</r><n:r>4</n:r></p></a>"
    assert read(work, xml, path=path)[0] == list(records)


@pytest.mark.parametrize("content, path, cause", [
    (CLEAN, "$.load.sacks[*]", 'did you mean "sack"'),
    (CLEAN, "$.sack[*]", 'the root, which is "load"'),
    ("<a><head/><rows><r/><r/></rows></a>", None, "$.a.rows.r[*]"),
    ("<a><rows><r/><r/></rows></a>", None, "$.a.rows.r[*]"),
    ("<a>" + "<r/>" * 20_000 + "<total/></a>", None, "$.*.r[*]"),
    ("", PATH, "no XML element"),
    (CLEAN[:-8], PATH, "a.xml:4 (byte 94): the file ends before </load>"),
    (CLEAN.replace("</sack>", "", 1), PATH, "a.xml:2 (byte 7): the file ends inside the element"),
    (CLEAN.replace("</load>", "</lode>"), PATH, "expected </load>"),
    ("Report\n" + CLEAN, PATH, "text stands before the root"),
    ("<load><!-- a <sack/> <!-- b --></load>", PATH, "comment is not closed"),
    (declared("x-mill"), PATH, "unknown charset"),
    ("<!DOCTYPE html><html><body>Log in</body></html>", None, "web page"),
    ("<a>" * 2000, PATH, "deeper than 1024"),
    ("<!DOCTYPE load [<!ENTITY s '<sack/>'>]><load>&s;</load>", PATH, "may stand for records"),
], ids=range(15))
def test_a_file_that_fails_says_why(work, content, path, cause):
    assert cause in read(work, content, path=path, status=1)[1]


LAUGHS = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10 if n else "ha"}">' for n in range(12))


@pytest.mark.parametrize("inside, reason", [
    ("<grain>R & co</grain>", "&amp;"), ("<grain>a < b</grain>", "&lt;"), ("<grain>&nbsp;</grain>", "not declared"),
    ("<grain>rye</grian>", "expected </grain>"), ("<grain>", "expected </grain>"), ("<g a=1/>", "no attribute"),
    ("<g a='1' a='2'/>", "repeated"), ("<g>&#0;</g>", "no character"), ("<g>\udce9</g>", "windows-1252"),
    ("<lot>1x</lot>", "not an integer"), ("<lot><a/></lot>", "holds elements"), ("<g>&e11;</g>", "100 times"),
    ("<g>&self;</g>", "inside itself"), ("<g>" * 2000 + "</g>" * 2000, "deeper than 1024"),
], ids=range(14))
def test_damage_in_a_record_costs_only_that_record(work, inside, reason):
    xml = f'<!DOCTYPE load [{LAUGHS}<!ENTITY self "&self;">]>'
    xml += CLEAN.replace("\n<sack>", f"\n<sack>{inside}</sack><sack>", 1)
    content = xml.encode(errors="surrogateescape")
    records, _ = read(work, content, "--types", "lot=integer", "--rejects", "bad", status=3)
    assert [record["lot"] for record in records] == [1, 2]
    [reject] = work.records("bad")
    assert reason in reject["reason"]
    assert (reject["line"], reject["offset"]) == (2, xml.index("<sack>"))


def test_nothing_outside_the_file_is_read(work):
    note = work.write("note.txt", "private")
    dtd = work.write("more.dtd", '<!ENTITY more "private">')
    doctype = f'<!DOCTYPE load SYSTEM "{dtd}" [<!ENTITY note SYSTEM "{note}"><!ENTITY % p SYSTEM "{dtd}">%p;]>'
    records, log = read(work, doctype + "<load><sack>&note;</sack><sack>&more;</sack></load>", status=3)
    assert records == [] and "is external" in log and "not declared" in log and "private" not in log
    assert "is external" in read(work, doctype + "<load>&note;</load>", status=1)[1]


def test_a_type_for_a_field_that_is_not_there_gets_a_warning(work):
    assert 'did you mean "lot"' in read(work, CLEAN, "--types", "Lot=integer")[1]


def some_element(dice, name, depth):
    def text():
        return "".join(dice.choices(["a", "é", "𝄞", " ", "\r\n", "\t", ">", "\\", "&lt;", "&#13;", "&quot;", "&e;"],
                                    k=dice.randrange(4)))

    attributes = "".join(f' {key}="{text()}"' for key in dice.sample("xyz", dice.randrange(3)))
    parts = [dice.choice([text(), text(), f"<![CDATA[{text()}]]>", "<!-- <r> -->"]) for _ in range(dice.randrange(3))]
    parts += [some_element(dice, dice.choice("rstu"), depth - 1) for _ in range(dice.randrange(4) if depth else 0)]
    dice.shuffle(parts)
    return f"<{name}{attributes}>{''.join(parts)}</{name}>"


def as_record(element):
    members = {"@" + key: [value] for key, value in element.attrib.items()}
    for child in element:
        members.setdefault(child.tag, []).append(as_record(child))
    text = (element.text or "") + "".join(child.tail or "" for child in element)
    if members and text.strip():
        members["#text"] = [text]
    return {key: values if len(values) > 1 else values[0] for key, values in members.items()} or text


def test_random_documents_read_as_expat_reads_them(work):
    dice = random.Random(7)
    elements = "\n".join(some_element(dice, "r", 3) for _ in range(3000))
    xml = f'<!DOCTYPE t [<!ENTITY e "1&#38;#38;\n2">]><t>{elements}</t>'
    expected = [as_record(element) for element in ElementTree.fromstring(xml)]
    expected = [{} if isinstance(record, str) and not record.strip() else record for record in expected]
    assert [str(record) for record in read(work, xml, path="$.t.r[*]")[0]] == [str(record) for record in expected]


@pytest.mark.parametrize("charset, packing", [("UTF-8", "plain"), ("windows-1252", "gzip"), ("UTF-16", "zip")])
def test_kills(work, charset, packing):
    ids = range(60_000)
    pages = ("".join(f'<sack id="{n}{"x" * (n % 997 == 0)}"><note>&e;\n{n}</note></sack>' for n in ids[at:at + 100])
             for at in ids[::100])
    xml = "<!DOCTYPE load [<!ENTITY e 'né'>]><load><page>" + "</page>\n<page>".join(pages) + "</page></load>"
    name = drop(work, "a.xml", declared(charset, xml).encode(charset), packing)
    work.flow(read={"path": "$.load.page[*].sack[*]", "types": {"@id": "integer"}}, checkpoint="0s")
    assert work.kill_repeatedly("run", "flow.yaml", "--once", progress=lambda: work.size("out.jsonl"), step=500_000) > 0
    assert work.records() == [{"@id": n, "note": f"né\n{n}"} for n in ids if n % 997]
    assert [reject["record"] - 1 for reject in work.rejects(name)] == list(ids[::997])


def test_a_mended_record_is_replayed_with_the_entities_of_its_file(work):
    xml = "<!DOCTYPE load [<!ENTITY e 'né'>]><load><sack><a>1</a></sack><sack>\n<a>&e; & co</a></sack></load>"
    work.write("in/a.xml", declared("ISO-8859-1", xml).encode("latin-1"))
    work.flow()
    work.run_once(status=3)
    work.millrace("replay", "flow.yaml", "a.xml.rejects.jsonl", status=3)
    rejects = work / "rejects/a.xml.rejects.jsonl"
    rejects.write_text(rejects.read_text().replace("& co", "&amp; cø"))
    work.millrace("replay", "flow.yaml", "a.xml.rejects.jsonl")
    assert work.records() == [{"a": "1"}, {"a": "né & cø"}]
