"""What the postgres sink makes of records, and of a table that refuses some."""

import json
import random

import pytest

from harness import wait_until
from servers.server import PASSWORD


def flow(work, database, table="t", sections=None, **options):
    work.flow(sink={"postgres": {"url": database.url, "table": table, **options}}, **(sections or {}))


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def load(work, database, content, status=0, name="a.jsonl", **options):
    """Returns the reason for each rejected record, by its number."""
    work.write(f"in/{name}", content)
    flow(work, database, **options)
    work.run_once(status=status)
    return {reject["record"]: reject["reason"] for reject in work.rejects(name)}


def rows(database, query="table t"):
    return json.loads(database.sql(f"select coalesce(json_agg(r), '[]') from ({query}) r"))


def numbers(count):
    return "id\n" + "".join(f"{n}\n" for n in range(1, count + 1))


BY_COPY_AND_BY_INSERT = pytest.mark.parametrize("how", [{}, {"key": "id"}], ids=["append", "upsert"])


@BY_COPY_AND_BY_INSERT
def test_text_stays_text(work, database, how):
    database.sql("create table t (id int primary key, note text)")
    notes = ["", " ", "\\N", "\\.", "\\", "a\tb\nc\r\nd", "'); drop table t; --", "$1", "NULL", "é日😀\x01\x7f", None]
    draw = random.Random(5)
    notes += ["".join(draw.choices("\\\t\n\r.N'\"é x", k=draw.randrange(30))) for _ in range(2000)] + ["x\n" * 500_000]
    records = [{"id": n, "note": note} for n, note in enumerate(notes)]
    load(work, database, lines(*records), **how)
    assert rows(database, "table t order by id") == records


@BY_COPY_AND_BY_INSERT
def test_an_empty_cell_is_null_unless_the_column_is_text(work, database, how):
    database.sql("create domain label as varchar(9); create type mood as enum ('glad');"
                 "create table t (id int primary key, n numeric, d date, b bool, j jsonb, a int[], m mood, s text,"
                 "l label)")
    load(work, database, 'id,n,d,b,j,a,m,s,l\n1,, ,"",,,,,\n2,1.50,2025-02-03,yes,"{""a"":1}","{1,2}",glad,x,y\n',
         name="a.csv", **how)
    assert database.sql("table t") == '1|NULL|NULL|NULL|NULL|NULL|NULL||\n2|1.50|2025-02-03|t|{"a": 1}|{1,2}|glad|x|y'


@BY_COPY_AND_BY_INSERT
def test_nested_values(work, database, how):
    database.sql("create domain words as text[];"
                 "create table t (id int primary key, j json, jb jsonb, grid int[], w words, docs jsonb[], s text)")
    records = [
        {"id": 1, "j": {"a": ["x\n\\"]}, "jb": [1, {"b": None}], "grid": [[1, 2], [3, None]],
         "w": ["a,b", 'q"\\', "NULL", "", "{", None], "docs": [{"a": 1}, [2], "three"], "s": None},
        {"id": 2, "j": "12", "jb": 12, "grid": [], "w": [], "docs": None, "s": None},
    ]
    load(work, database, lines(*records, {"id": 3, "jb": '{"a": 1}', "grid": "[4, 5]", "s": {"a": [1]}}), **how)
    third = {"id": 3, "j": None, "jb": {"a": 1}, "grid": [4, 5], "w": None, "docs": None, "s": '{"a":[1]}'}
    assert rows(database) == [*records, third]


@BY_COPY_AND_BY_INSERT
def test_a_nul_is_refused_in_text_and_kept_in_bytes(work, database, how):
    database.sql("create table t (id int primary key, s text, a text[], j jsonb, b bytea)")
    records = [{"s": "a\0b"}, {"a": ["a\0b"]}, {"j": {"a": "\0"}}, {"b": "a\0\\"}, {"b": "\\x00ff"}]
    reasons = load(work, database, lines(*({"id": n, **r} for n, r in enumerate(records, 1))), status=3, **how)
    assert "column s: PostgreSQL cannot keep a NUL" in reasons[1] and "column a: " in reasons[2]
    assert "\\u0000 cannot be converted to text" in reasons[3]
    assert database.sql("select id, b from t") == "4|\\x61005c\n5|\\x00ff"


def test_bytes_arrive_as_they_are(work, database):
    database.sql("create table t (chunk bytea)")
    load(work, database, bytes(range(256)), name="a.bin", sections={"read": {"format": "bytes"}})
    assert database.sql("select encode(chunk, 'hex') from t") == bytes(range(256)).hex()


def test_a_date_that_could_start_with_the_day_needs_a_date_style(work, database):
    database.sql("create table t (d date)")
    dates = "d\n03/04/2025\n2025-04-05\n6 April 2025\n7.4.25\n"
    reasons = load(work, database, dates, name="a.csv", status=3)
    assert list(reasons) == [1, 4] and "DateStyle" in reasons[1]
    database.sql("truncate t")
    load(work, database, dates, name="b.csv", url=database.url + "?options=-cDateStyle%3DDMY")
    assert database.sql("table t").split() == ["2025-04-03", "2025-04-05", "2025-04-06", "2025-04-07"]


def test_a_missing_field_takes_the_default_and_null_does_not(work, database):
    database.sql("create domain seven as int default 7; create table t (n int generated always as identity, a text, "
                 "b text default 'b', c seven, twice int generated always as (2 * n) stored)")
    load(work, database, lines({"a": "1"}, {"b": "x"}, {"b": None, "c": 1}, {"a": "4"}))
    load(work, database, "a\n5\n", name="b.csv")
    assert database.sql("table t").split() == [
        "1|1|b|7|2", "2|NULL|x|7|4", "3|NULL|NULL|1|6", "4|4|b|7|8", "5|5|b|7|10"]


def test_how_fields_find_their_columns(work, database):
    long = "é" * 40
    database.sql(f'create table t (id int, "Ab" int, "aB" int, {long} int, g int generated always as (id) stored)')
    reasons = load(work, database, lines({"ID": 1, "aB": 1, long: 1}, {"ab": 2}, {"id": 3, "Id": 3}, {"idd": 4}, {},
                                         {"id": 6, "g": 6}), status=3)
    assert database.sql("table t") == "1|NULL|1|1|1"
    assert 'no column for the field "ab"' in reasons[2]
    assert 'the fields "id" and "Id" both match the column "id"' in reasons[3]
    assert "did you mean id?" in reasons[4] and "extra_fields: ignore" in reasons[4]
    assert "no field for any column" in reasons[5]
    assert 'computes the column "g" itself' in reasons[6]


def test_extra_fields_can_be_ignored(work, database):
    database.sql("create table t (id int)")
    reasons = load(work, database, lines({"id": 1, "x": "\0"}, {"x": 2}), status=3, extra_fields="ignore")
    assert (database.sql("table t"), list(reasons)) == ("1", [2])


def test_records_without_names_fill_the_columns_in_order(work, database):
    database.sql("create table t (id int, g int generated always as (-id) stored, s text)")
    load(work, database, "1,a\n", name="a.csv", sections={"read": {"header": False}})
    reasons = load(work, database, lines([2, "b"], [3], [4, "d", 4], "five"), name="b.jsonl", status=3)
    assert database.sql("table t") == "1|-1|a\n2|-2|b"
    assert list(reasons) == [2, 3, 4] and "has 3 values for the 2 columns" in reasons[3]


@pytest.mark.parametrize("name, in_sql", [
    ("Sales.Orders", "sales.orders"), ("sales.Mixed Case", 'sales."Mixed Case"'), ("select", '"select"'),
    ('sales."a.b""; drop table c"', 'sales."a.b""; drop table c"')])
@BY_COPY_AND_BY_INSERT
def test_odd_names(work, database, name, in_sql, how):
    database.sql(f'create schema sales; create table {in_sql} (id int primary key, "a ""b"", $1 {{}}" text)')
    load(work, database, lines({"id": 1, 'a "b", $1 {}': "x"}), table=name, **how)
    assert database.sql(f"table {in_sql}") == "1|x"


def test_views_partitions_and_row_security(work, database):
    role, url = database.new_role()
    database.sql(f"""
        create table t (id int, s text default 's') partition by range (id);
        create table low partition of t for values from (0) to (10);
        create view v as select * from t where id < 5 with check option;
        alter table t enable row level security; create policy anyone on t using (true);
        grant insert on t, v to {role}; grant create on schema public to {role}""")
    assert "check option" in load(work, database, "id\n1\n7\n", name="a.csv", status=3, table="v", url=url)[2]
    assert "no partition" in load(work, database, "id\n7\n11\n", name="b.csv", status=3, url=url)[2]
    assert database.sql("table t") == "1|s\n7|s"


def test_upsert(work, database):
    database.sql("create table t (k int, part text, a int check (a > 0), b text default 'new', unique (part, k));"
                 "insert into t values (1, 'p', 1, 'old'), (2, 'p', 1, 'old')")
    records = [{"k": 1, "a": 2}, {"k": 3, "a": 1}, {"k": 3, "a": 2}, {"k": "03", "a": 3}, {"k": 3, "a": -1},
               {"k": 2, "b": None}, {"k": 2}, {"k": 4}, {"k": None, "a": 1}, {"a": 1}, {"k": "", "a": 1}]
    reasons = load(work, database, lines(*({"part": "p", **r} for r in records)), status=3, key=["K", "part"])
    assert database.sql("select k, a, b from t order by k").split() == ["1|2|old", "2|1|NULL", "3|3|new", "4|NULL|new"]
    assert list(reasons) == [5, 9, 10, 11] and reasons[9] == 'the record has no value for the key "k"'


def test_the_last_record_of_each_key_wins_across_batches(work, database):
    database.sql("create table t (id int primary key, n int)")
    keys = random.Random(2).choices(range(5000), k=70_000)
    load(work, database, "id,n\n" + "".join(f"{key},{n}\n" for n, key in enumerate(keys)), name="a.csv", key="id")
    assert {row["id"]: row["n"] for row in rows(database)} == {key: n for n, key in enumerate(keys)}


def test_create(work, database):
    types = {"Id": "integer", "price": "number", "paid": "boolean", "later": "integer"}
    steps = [{"set": {"half": "Id / 2", "tags": ["note"]}}]
    load(work, database, "Id,price,paid,later,note\n1,2.50,true,,\n1,3,false,,x\n", name="a.csv", table="New One",
         create=True, key="id", sections={"read": {"types": types}, "steps": steps})
    assert database.sql('table "New One"') == '1|3|f|NULL|x|0.5|["x"]'
    columns = """select column_name, data_type from information_schema.columns where table_name = 'New One'
                 order by ordinal_position"""
    assert database.sql(columns).split() == ["Id|bigint", "price|numeric", "paid|boolean", "later|bigint", "note|text",
                                             "half|numeric", "tags|jsonb"]


def test_create_gives_dates_their_types(work, database):
    types = {"day": "date", "wall": "timestamp", "zoned": "timestamp", "later": "date", "spelled": "date"}
    steps = [{"set": {"spelled": "date_format(spelled, 'dd/MM/yyyy')"}}]
    row = "4 Mar 2025,2025-03-04 09:30,2025-03-04T09:30:00+01:00,,2025-03-04,2025-03-04\n"
    load(work, database, ",".join(types) + ",untyped\n" + row, name="a.csv", create=True,
         sections={"read": {"types": types}, "steps": steps})
    kinds = database.sql("select udt_name from information_schema.columns where table_name = 't' "
                         "order by ordinal_position")
    assert kinds.split() == ["date", "timestamp", "timestamptz", "date", "text", "text"]
    assert database.sql("select day, wall, zoned at time zone 'UTC' from t") == (
        "2025-03-04|2025-03-04 09:30:00|2025-03-04 08:30:00")


def test_create_waits_for_records_with_names(work, database):
    assert "only from records that have named fields" in load(work, database, "[1]\n", status=3, create=True)[1]
    load(work, database, lines({"a": 1}, {"b": "x"}), name="b.jsonl", create=True)
    assert database.sql("table t") == "1|NULL\nNULL|x"


def test_status_says_why_the_flow_is_paused(work, database):
    def pauses():
        return json.loads(work.millrace("status", "flow.yaml", "--json").stdout).get("pauses")

    flow(work, database)
    work.write("in/a.csv", "id\n1\n")
    with work.running("run", "flow.yaml"):
        wait_until(lambda: 'there is no table "t"' in (pauses() or [{"why": ""}])[0]["why"], "the reason")
    database.sql("create table t (id int)")
    work.run_once()
    assert (pauses(), database.sql("table t")) == (None, "1")


def test_a_column_added_while_the_flow_runs_is_used(work, database):
    database.sql("create table t (id int)")
    flow(work, database)
    work.write("in/a.csv", "id\n1\n")
    with work.running("run", "flow.yaml"):
        wait_until(lambda: database.sql("table t") == "1", "the first file")
        database.sql("alter table t add note text")
        work.write("b.csv", "id,note\n2,x\n").rename(work / "in/b.csv")
        wait_until(lambda: database.sql("table t") == "1|NULL\n2|x", "the second file")


STRICT_TABLE = """
create table parent (id int primary key); insert into parent values (1);
create table t (id int primary key, n smallint not null default 1 check (n > 0), d date, s varchar(3), u int unique,
    words tsvector, now_ref int references parent, later_ref int references parent initially deferred);
create function guard() returns trigger language plpgsql as $$ begin
    if new.s = tg_argv[0] then raise 'no % here', new.s using errcode = tg_argv[1]; end if; return new; end $$;
create trigger early before insert on t for each row execute function guard('pre', 'P0001');
create trigger late after insert on t for each row execute function guard('aft', 'U0001')"""
REFUSED = [
    ({"n": "12x"}, 'column n: invalid input syntax for type smallint: "12x"'),
    ({"n": 99999}, "out of range"),
    ({"n": None}, "violates not-null constraint"),
    ({"n": 0}, 'violates check constraint "t_n_check"'),
    ({"d": "2025-02-30"}, 'column d: date/time field value out of range: "2025-02-30"'),
    ({"s": "long"}, "value too long"),
    ({"u": 1}, "Key (u)=(1) already exists"),
    ({"words": "'open"}, "syntax error in tsvector"),
    ({"now_ref": 2}, 'Key (now_ref)=(2) is not present in table "parent"'),
    ({"later_ref": 2}, "t_later_ref_fkey"),
    ({"s": "pre"}, "no pre here"),
    ({"s": "aft"}, "no aft here"),
]


@BY_COPY_AND_BY_INSERT
def test_each_refused_row_gets_the_servers_message_and_the_rest_load(work, database, how):
    database.sql(STRICT_TABLE)
    count = 25_000
    places = [2, 3, *sorted(random.Random(1).sample(range(4, count), 2 * len(REFUSED) - 3)), count]
    bad = dict(zip(places, REFUSED * 2))
    records = ({"id": n, "n": 1, "u": n, "now_ref": 1, **bad.get(n, [{}])[0]} for n in range(1, count + 1))
    reasons = load(work, database, lines(*records), status=3, **how)
    assert list(reasons) == places
    for number, (_, message) in bad.items():
        assert message in reasons[number]
    assert database.sql("select id from t order by id").split() == [str(n) for n in range(1, count + 1) if n not in bad]
    assert {reject["stage"] for reject in work.rejects("a.jsonl")} == {"sink"}
    assert (work.status()[0]["delivered"], work.status()[0]["rejected"]) == (count - len(bad), len(bad))


@pytest.mark.parametrize("rule", ["check (id % {0} = 0)", "check (id % {0} <> 0)", "references parent"])
@pytest.mark.parametrize("every", [2, 300])
def test_isolating_rows_takes_linear_work(work, database, rule, every):
    count = 1500
    database.sql(f"create table parent as select id from generate_series(1, {count}) id where id % {every} <> 0;"
                 f"alter table parent add primary key (id); create table t (id int {rule.format(every)})")
    work.write("in/a.csv", numbers(count))
    flow(work, database, url=database.url_over())
    work.run_once(status=3)
    refused = len(work.rejects("a.csv"))
    assert int(database.sql("select count(*) from t")) == count - refused
    assert refused == (count - count // every if "= 0" in rule else count // every)
    assert database.link.passed["up"] < 20_000 + 8 * len(numbers(count)) + 500 * refused


def test_clean_batches_share_few_subtransactions(work, database):
    database.sql("create table t (id int check (id <> 200000), pad text)")
    content = "id,pad\n" + "".join(f"{n},{'x' * 100}\n" for n in range(1, 300_001))
    assert list(load(work, database, content, name="a.csv", status=3, sections={"checkpoint": "1h"})) == [200_000]
    total, distinct, subtransactions = map(int, database.sql(
        "select count(*), count(distinct id), count(distinct xmin::text) from t").split("|"))
    assert total == distinct == 299_999 and subtransactions < 40


def raising(level, code):
    return f"""create table t (id int); create function fail() returns trigger language plpgsql as
        $$ begin raise 'not now' using errcode = '{code}'; end $$;
        create trigger fail before insert on t for each {level} execute function fail()"""


@pytest.mark.parametrize("setup, options, message", [
    ("select", {}, 'there is no table "t"'),
    ("create table t (id int)", {"key": "id"}, "a primary key or a unique index"),
    ("create table t (id int)", {"key": "di"}, 'no column for the key "di"'),
    ("select", {"table": "nowhere.t", "create": True}, 'schema "nowhere" does not exist'),
    (raising("row", "disk_full"), {}, "not now"),
    (raising("row", "insufficient_privilege"), {}, "not now"),
    (raising("statement", "P0001"), {}, "not now"),
    (raising("statement", "P0001") + "; alter table t add unique (id)", {"key": "id"}, "not now"),
    (raising("row", "P0001").replace("raise", "perform from gone; raise"), {}, 'relation "gone" does not exist'),
], ids=["table", "index", "key", "schema", "disk", "rights", "statement", "statement-upsert", "broken-trigger"])
def test_a_fault_that_is_not_the_rows_rejects_none(work, database, setup, options, message):
    database.sql(setup)
    work.write("in/a.csv", numbers(3))
    flow(work, database, sections={"source": {"failed": "delete"}}, **options)
    assert message in work.run_once(status=1)
    assert work.names("rejects") == []
    database.sql("drop table if exists t; create table t (id int)")
    flow(work, database)
    work.run_once()
    assert database.sql("table t") == "1\n2\n3"


def test_a_role_with_few_rights_is_told_what_it_needs(work, database):
    role, url = database.new_role()
    database.sql("create table t (id int)")
    work.write("in/a.csv", numbers(1))
    flow(work, database, url=url)
    assert "permission denied for table t" in work.millrace("check", "flow.yaml", "--connect", status=1).stdout
    database.sql(f"grant insert on t to {role}")
    assert "may not keep the flow's progress" in work.millrace("check", "flow.yaml", "--connect", status=1).stdout
    log = work.run_once(status=1)
    assert PASSWORD not in log and "s3cret" not in log
    database.sql(log[log.index("CREATE TABLE"):log.rindex(f'"{role}"') + len(role) + 2])
    work.millrace("check", "flow.yaml", "--connect")
    work.run_once()
    assert database.sql("table t") == "1"


def test_check_connect_changes_nothing(work, database):
    flow(work, database, create=True)
    work.millrace("check", "flow.yaml", "--connect")
    assert database.sql("select count(*) from pg_tables where schemaname = 'public'") == "0"
    database.sql("create table t (id int)")
    flow(work, database, key="id")
    assert "unique index" in work.millrace("check", "flow.yaml", "--connect", status=1).stdout


def test_a_wrong_password_is_named_and_not_shown(work, database):
    flow(work, database, url=database.new_role()[1].replace("s3cret", "wr0ng"))
    log = work.run_once(status=1)
    assert "password authentication failed" in log and "wr0ng" not in log


def test_mistakes_in_the_flow(work):
    work.flow(sink={"postgres": {"url": "postgresql://me:hush%zz@db/shop", "table": "a.b.c"}})
    log = work.millrace("check", "flow.yaml", status=2).stderr
    assert "not a PostgreSQL URL" in log and "not the name of a table" in log and "hush" not in log
    work.flow(sink={"postgres": {"url": "", "table": "t"}})
    assert "the URL is empty" in work.millrace("check", "flow.yaml", status=2).stderr
