import csv
import gzip
import io
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streaming_glm import files
from streaming_glm.errors import DataError
from tests.files.conftest import rows_of

CLEAN = 'x,city,y\n1.5,Zürich,1200\n-2.25,"Rome, IT",4\n3,Oslo,5\n'
EXPECTED = {"x": [1.5, -2.25, 3], "city": ["Zürich", "Rome, IT", "Oslo"], "y": [1200, 4, 5]}
SEMICOLONS = "x;city;y\n1,5;Zürich;1200\n-2,25;Rome, IT;4\n3;Oslo;5\n"

AS_SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "tabs": SEMICOLONS.replace(";", "\t"),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "quoted numbers": CLEAN.replace("1.5", '"1.5"').replace(",5", ',"5"'),
    "padded": 'x , city , Y \n 1.5, Zürich , 1200\n-2.25, "Rome, IT", 4\n3, Oslo, 5\n',
    "blank rows": CLEAN.replace("\n3", "\n\n  \n,,\n3") + ",,\n,,\n",
    "bare delimiters": CLEAN + ",,\n",
    "title": "Sales, by city\n\n" + CLEAN,
    "title from a spreadsheet": "Sales,,\nTarget,y,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "pandas index": ',x,city,y\n0,1.5,Zürich,1200\n1,-2.25,"Rome, IT",4\n2,3,Oslo,5\n',
    "typography": CLEAN.replace("-", "\N{MINUS SIGN}").replace("ü", "u\u0308"),
}


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(save, form, workers):
    assert rows_of(save(AS_SAVED[form]), workers=workers) == EXPECTED


def test_gzip_and_a_named_encoding(save):
    assert rows_of(save(gzip.compress(CLEAN.encode()), "a.CSV.gz"), workers=2) == EXPECTED
    assert rows_of(save(CLEAN.encode("utf-16")), encoding="utf-16", workers=2) == EXPECTED
    assert rows_of(save(CLEAN.encode("cp1252")), encoding="cp1252") == EXPECTED


def test_a_later_file_may_order_case_and_delimit_its_columns_otherwise(save):
    paths = [save("x,y\n1,2\n", "a.csv"), save("Y;more; X\n4;a;3,5\n", "b.csv")]
    assert rows_of(paths) == {"x": [1, 3.5], "y": [2, 4]}


@pytest.mark.parametrize(("delimiter", "late"), [(",", "0.5"), (";", "0,5")])
def test_integers_may_turn_out_to_be_decimals(save, delimiter, late):
    content = "x,y\n".replace(",", delimiter) + f"1{delimiter}2\n" * 500_000
    assert rows_of(save(f"{content}{late}{delimiter}2\n"))["x"][-2:] == [1, 0.5]


def test_missing_values_are_null_however_spelled(save):
    spellings = ["", "NA", "n/a", " NULL ", "NaN", "#DIV/0!", "-", "?", "None"]
    content = "x,y\n1,1\n" + "".join(f"{spelling},1\n" for spelling in spellings)
    assert rows_of(save(content))["x"] == [1] + [None] * len(spellings)


def test_the_user_decides_whether_na_is_a_country(save):
    path = save("country,y\nNA,1\nNone,2\nZA,3\n")
    assert rows_of(path)["country"] == [None, "None", "ZA"]
    assert rows_of(path, na=[])["country"] == ["NA", "None", "ZA"]


def test_a_stray_word_does_not_make_a_category(save):
    path = save("x,y\n" + "1.5,1\n" * 9 + "oops,1\n")
    assert files.schema(files.find([path]), ["y"]).field("x").type == "double"
    assert rows_of(path)["x"][-2:] == ["1.5", "oops"]


def test_a_ragged_row_keeps_its_place_as_a_bad_row(save, caplog):
    assert rows_of(save("x,y\n1,2\n3\n4,5\n6,7,8\n9,10\n"))["x"] == [1, None, 4, None, 9]
    assert "2 row(s) do not have 2 fields" in caplog.text


def test_booleans_times_and_declared_codes(save):
    content = "b,t,zip,y\nTRUE,2024-01-02,02134,1\nfalse,2024-01-02T03:00:00+02:00,7.0,2\n"
    assert files.schema(files.find([save(content)]), ["y"]).types == ["double"] * 4
    assert rows_of(save(content), categorical=["zip"]) == {
        "b": ["TRUE", "false"],
        "t": [datetime(2024, 1, 2, tzinfo=UTC), datetime(2024, 1, 2, 1, tzinfo=UTC)],
        "zip": ["02134", "7"],
        "y": [1, 2],
    }


def test_odd_names_and_names_that_differ_only_in_case(save):
    found = rows_of(save("a.b,c d,`é`,Y,y\n1,2,3,4,5\n"))
    assert found == {"a.b": [1], "c d": [2], "`é`": [3], "Y": [4], "y": [5]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x;y\n1.234;1\n", "'1.234'.*--decimal"),
        ('x,y\n"1,234",1\n', "'1,234'.*--decimal"),
        ("x,y\n" + "1,1\n2,1\n3+,1\n" * 5, r"both numbers and text such as '3\+'"),
        ("x,y\n$12,1\n$13,1\n", r"numbers written like '\$12'"),
        ("x,y\n01/02/2024,1\n", "dates written like '01/02/2024'"),
        ("x,x,y\n1,2,3\n", "2 columns named 'x'"),
        ("x,,y\n1,y,3\n", "a column with no name"),
        ("x,z\n1,2\n", "no column 'y'. Its columns are 'x', 'z'"),
        ("x,y\nr1,1,2\nr2,3,4\n", "2 column names on line 1, but line 2 has 3"),
        ('x,y\na,1\n"b,2\nc,3\n"d",4\n', "never closed.*b,2"),
        ("x,y\né,1\n".encode("cp1252"), "--encoding"),
        ("x,y\n1,1\n".encode("utf-16"), "--encoding"),
    ],
)
def test_an_ambiguous_file_gets_a_message_that_names_the_cause(save, content, cause):
    with pytest.raises(DataError, match=cause):
        rows_of(save(content))


def test_a_truncated_gzip_file_is_refused(save):
    packed = gzip.compress(b"x,y\n" + b"".join(b"%d,1\n" % n for n in range(10_000)))
    with pytest.raises(DataError, match="Cannot read .*a.csv.gz"):
        rows_of(save(packed[:-200], "a.csv.gz"))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.lists(st.text('ab,"\n', max_size=9), min_size=1, max_size=40), st.integers(1, 9))
def test_shares_hold_each_row_once_whatever_is_quoted(save, small_chunks, notes, workers):
    notes = [f"<{note}>" for note in notes]
    content = io.StringIO()
    csv.writer(content).writerows([("note", "y"), *zip(notes, range(len(notes)), strict=True)])
    found = rows_of(save(content.getvalue()), workers=workers)
    assert found == {"note": notes, "y": list(range(len(notes)))}


def test_a_split_inside_a_quoted_table_is_refused_and_not_misread(save):
    path = save('note,y\nfirst,1\n"' + "a,1\n" * 100 + '",2\n')
    assert rows_of(path)["y"] == [1, 2]
    with pytest.raises(DataError, match="gzip the file"):
        rows_of(path, workers=2)


def test_workers_share_one_gzip_file(save, monkeypatch):
    monkeypatch.setattr("streaming_glm.files.text.CHUNK_BYTES", 1 << 16)
    content = b"x,y\n" + b"".join(b"%d,%d\n" % (n * n * n, n) for n in range(100_000))
    found = files.find([save(gzip.compress(content, 1), "a.csv.gz")])
    wanted = files.schema(found, ["y"])
    shares = [
        [y for batch in files.read(part, wanted) for y in batch["y"].to_pylist()]
        for (part,) in files.divide(found, 3)
    ]
    assert all(shares)
    assert sum(shares, []) == list(range(100_000))
