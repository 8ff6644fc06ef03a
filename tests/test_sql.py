"""The sql step, and WSO2's dblookup and dbreport, on PostgreSQL and on SQLite."""

import json
import sqlite3
from contextlib import closing
from decimal import Decimal
from xml.sax.saxutils import escape, quoteattr

import pytest

from servers.server import PASSWORD
from synapse import endpoint, lines, mistakes, reply_with, run

PRODUCTS = """create table products (sku text, title text, price numeric, stock int);
insert into products values
    ('a', 'Ink', 2.5, 3), ('b''; --', 'Pen é', null, 0), ('c', 'One', 1, 1), ('c', 'Two', 2, 2)"""
SEEN = "create table seen (id int primary key, n int check (n >= 0), note text)"


class Sqlite:
    url = "sqlite:shop.db"

    def __init__(self, work):
        self.path = work / "shop.db"

    def sql(self, statements):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            if not statements.startswith("select"):
                return connection.executescript(statements)
            return "\n".join("|".join("NULL" if value is None else str(value) for value in row)
                             for row in connection.execute(statements))


@pytest.fixture(params=["postgres", "sqlite"])
def either(request, work):
    return request.getfixturevalue("database") if request.param == "postgres" else Sqlite(work)


def process(work, records, status=0, **options):
    """Returns the output, and the reason for each rejected record by its number."""
    work.write("in/a.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    work.flow(steps=[{"sql": options}])
    work.run_once(status=status)
    return work.records(), {reject["record"]: reject["reason"] for reject in work.rejects("a.jsonl")}


@pytest.mark.parametrize("missing", ["reject", "keep", "drop"])
def test_a_query_adds_its_columns(work, either, missing):
    either.sql(PRODUCTS)
    records = [{"sku": "a", "Title": "old"}, {"sku": "b'; --"}, {"sku": "c"}, {"sku": "z", "title": "own"}]
    query = "select title, price, stock + $2 as more from products where sku = $1 -- by key\n;"
    output, reasons = process(work, records, 3, url=either.url, query=query, params=["sku", "1 + 1"], missing=missing)
    assert output[:2] == [{"sku": "a", "title": "Ink", "price": Decimal("2.5"), "more": 5},
                          {"sku": "b'; --", "title": "Pen é", "price": None, "more": 2}]
    assert output[2:] == ([{"sku": "z", "title": "own", "price": None, "more": None}] if missing == "keep" else [])
    assert 'more than one row for $1 = "c"' in reasons.pop(3)
    assert reasons == ({4: 'the database has no row for $1 = "z", $2 = "2"'} if missing == "reject" else {})


def test_values_keep_their_types_in_postgres(work, database):
    query = """select $1::numeric n, $2::bool b, $3::jsonb j, $4::text t, 'NaN'::float8 nan, '\\x00ff'::bytea bytes,
               date '2025-03-04' d"""
    good = {"n": 10**30, "b": True, "j": {"a": [1, "é"]}}
    output, reasons = process(work, [good, {"t": "a\0b"}, {"n": "x"}, [1]], 3, query=query, params=list("nbjt"),
                              url=database.url + "?options=-cDateStyle%3DGerman")
    assert output == [good | {"t": None, "nan": "NaN", "bytes": "AP8=", "d": "2025-03-04"}]
    assert "NUL" in reasons[2] and "invalid input syntax" in reasons[3] and "named fields" in reasons[4]


def test_values_keep_their_types_in_sqlite(work):
    Sqlite(work).sql(SEEN)
    query = "select $1 n, $2 b, json_extract($3, '$.a') a, $4 t, 0.1 + 0.2 f, x'00ff' bytes"
    output, reasons = process(work, [{"n": 2**62, "b": True, "j": {"a": 1}, "t": "a\0b"}, {"j": "{"}], 3,
                              url=Sqlite.url, query=query, params=list("nbjt"))
    assert output == [{"n": 2**62, "b": 1, "j": {"a": 1}, "t": "a\0b", "a": 1, "f": Decimal("0.30000000000000004"),
                       "bytes": "AP8="}]
    assert reasons == {2: "malformed JSON"}


def test_statements_run_once_each_in_order_around_refused_records(work, either):
    either.sql(SEEN)
    records = [{"id": n % 7, "n": n if n % 100 else -1} for n in range(1, 2001)]
    statement = ("insert into seen values ($1, $2, '.') on conflict (id) do update set n = excluded.n, "
                 "note = seen.note || '.' returning length(note) as times")
    output, reasons = process(work, records, 3, url=either.url, statement=statement, params=["id", "n"])
    assert list(reasons) == list(range(100, 2001, 100)) and "check constraint" in reasons[100].lower()
    good = [record for record in records if record["n"] > 0]
    ids = [record["id"] for record in good]
    assert output == [record | {"times": ids[:i + 1].count(record["id"])} for i, record in enumerate(good)]
    last = {record["id"]: record["n"] for record in good}
    assert either.sql("select id, n from seen order by id").split() == [f"{key}|{last[key]}" for key in range(7)]


def test_a_deferred_constraint_is_pinned_on_its_record(work, either):
    either.sql(f"{SEEN}; insert into seen (id) values (1);"
               "create table child (id int references seen deferrable initially deferred)")
    output, reasons = process(work, [[1], [2], [1]], 3, url=either.url, statement="insert into child values ($1)",
                              params="$[0]")
    assert (output, list(reasons), either.sql("select id from child")) == ([[1], [1]], [2], "1\n1")


@pytest.mark.parametrize("options", [
    {"query": "select n from gone"}, {"query": "selekt 1"}, {"query": "select n from seen where id = $1"},
    {"query": "insert into seen (id) values (1) returning id"}, {"statement": "delete from seen; drop table seen"},
    {"statement": "copy seen from stdin"},
], ids=["table", "syntax", "parameter", "write", "two", "copy"])
def test_a_fault_of_the_statement_rejects_nothing(work, either, options):
    either.sql(SEEN)
    assert process(work, [{"id": 1}], (1, 2), url=either.url, **options) == ([], {})
    assert either.sql("select count(*) from seen") == "0"


def test_a_broken_link_loses_no_record(work, database):
    url = database.url_over()
    database.link.cut_after(100_000)
    output, _ = process(work, [{"id": n} for n in range(3000)], url=url, query="select -$1::int as minus", params="id")
    assert database.link.faults == 1 and [record["minus"] for record in output] == [-n for n in range(3000)]


def test_a_missing_sqlite_database_is_not_created(work):
    assert process(work, [{}], 1, url="sqlite:typo.db", statement="select 1") == ([], {})
    assert not (work / "typo.db").exists()


def test_mistakes_in_the_step(work):
    work.flow(steps=[{"sql": {"url": "mysql://me:hush@db/shop", "params": ["1 +"]}}])
    report = work.millrace("check", "flow.yaml", status=2).stderr
    assert "either a query or a statement" in report and "not the URL of" in report and "hush" not in report
    assert report.count("flow.yaml:") == 3


def pool(database):
    if isinstance(database, Sqlite):
        return f"<driver>org.sqlite.JDBC</driver><url>jdbc:{database.url}</url>"
    return f"<url>jdbc:{database.url.replace('test@', '')}</url><user>test</user>"


def mediator(name, settings, *statements, attributes=""):
    return f"<{name} {attributes}><connection><pool>{settings}</pool></connection>{''.join(statements)}</{name}>"


def statement(sql, results="", **types):
    parameters = "".join(f'<parameter expression={quoteattr(f"json-eval($.{field})")} type="{kind}"/>'
                         for field, kind in types.items())
    return f"<statement><sql>{escape(sql)}</sql>{parameters}{results}</statement>"


@pytest.mark.parametrize("together", [False, True])
def test_dbreport(work, either, together):
    either.sql(SEEN)
    report = mediator("dbreport", pool(either),
                      statement("insert into seen (id, note) values (?, 'why?' || ?) /* ? */",
                                id="INTEGER", note="VARCHAR"),
                      statement("update seen set n = ? where id=?-- ?", n="BIGINT", id="INTEGER"),
                      attributes='useTransaction="true"' if together else "")
    endpoint(work, report)
    records = ['{"id":1,"n":5,"note":"\'); --"}', '{"id":2,"n":-1,"note":"x"}', '{"id":"3x"}', '{"id":4,"note":""}']
    work.write("in/a", "\n".join(records))
    log = run(work, status=3)
    half_done = [] if together else ["2|NULL|why?x"]
    assert either.sql("select * from seen order by id").split("\n") == ["1|5|why?'); --", *half_done, "4|NULL|NULL"]
    assert lines(work) == [records[0], records[3]]
    assert "check constraint" in log.lower() and '"3x" is not a value of the type INTEGER' in log


def test_dblookup(work, either):
    either.sql(PRODUCTS)
    results = '<result name="title" column="TITLE"/><result name="price" column="2"/>'
    lookup = statement("select title, price from products where sku = ? order by stock", results, sku="VARCHAR")
    endpoint(work, '<property name="price" value="unset"/>' + mediator("dblookup", pool(either), lookup)
             + reply_with("$ctx:title", "$ctx:price"))
    work.write("in/a", "\n".join(json.dumps({"sku": sku}) for sku in ["a", "b'; --", "c", "z"]))
    run(work)
    assert lines(work) == ["Ink|2.5", "Pen é|unset", "One|1", "|unset"]


def test_a_jdbc_url_with_a_login_and_parameters(work, database):
    role, _ = database.new_role()
    database.sql(f"create schema shop authorization {role}")
    url = f"jdbc:{database.url.replace('test@', '')}?currentSchema=shop&amp;ssl=false&amp;stringtype=unspecified"
    sql = r"""select concat_ws(' ', current_user, current_schema,
                               '{"a":1}'::jsonb ?? ?, $q$?$q$, e'\'?', ? + 1, not ?)"""
    lookup = statement(sql, '<result name="all" column="1"/>', key="VARCHAR", n="VARCHAR", b="BIT")
    settings = f"<url>{url}</url><user>{role}</user><password>$SYSTEM:DB_PASSWORD</password>"
    endpoint(work, mediator("dblookup", settings, lookup) + reply_with("$ctx:all"))
    work.write("in/a", '{"key":"a","n":1,"b":true}')
    run(work, env={"DB_PASSWORD": PASSWORD})
    assert lines(work) == [f"{role} shop t ? '? 2 f"]


def test_a_missing_table_leaves_the_file_where_it_is(work, either):
    either.sql(PRODUCTS)
    endpoint(work, mediator("dbreport", pool(either), statement("insert into seen (id) values (?)", id="INTEGER")))
    work.write("in/a", '{"id":1}')
    assert "seen" in run(work, status=1)
    either.sql(SEEN)
    run(work)
    assert either.sql("select id from seen") == "1"


def test_what_the_mediators_refuse(work):
    local = "<url>jdbc:sqlite:a.db</url>"
    cases = {
        "looked up by name": mediator("dbreport", "<dsName>jdbc/Shop</dsName>", statement("select 1")),
        "only PostgreSQL and SQLite": mediator("dbreport", "<url>jdbc:mysql://db/shop</url>", statement("select 1")),
        '"sslfactory"': mediator("dbreport", "<url>jdbc:postgresql:shop?sslfactory=x</url>", statement("select 1")),
        "2 placeholders and 1 parameters": mediator("dblookup", local, statement("select ?, ?", a="CHAR")),
        'the type "BLOB"': mediator("dblookup", local, statement("select ?", a="BLOB")),
        "<result> is not supported": mediator("dbreport", local,
                                              statement("select 1", '<result name="a" column="1"/>')),
    }
    endpoint(work, "\n".join(cases.values()))
    report = mistakes(work)
    for line, message in enumerate(cases, 2):
        assert any(f"sequences/main.xml:{line}:" in text and message in text for text in report.split("\n")), report
