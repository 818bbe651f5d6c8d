import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from greycard import FileError
from greycard.files.tables import reading as tables
from greycard.files.tables.reading import as_text, read_table
from greycard.files.tables.responses import read_responses

CLEAN = "name,R,G,B\nwall 1,0.5,1.25,3\nsky,1200.5,-0.125,4e-3\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
VALUES = [[0.5, 1.25, 3], [1200.5, -0.125, 0.004]]


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        CLEAN.replace(",", "\t"),
        SEMICOLONS.replace(";", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Patches, measured in June\n\n" + SEMICOLONS,
        "Patches,,,\nExposure,0.01,,\n,,,\n" + CLEAN + ",,,\n",
        "sep=;\n" + SEMICOLONS.replace("1200", "1.200"),
        CLEAN.replace("\n", "\n\n").replace("name,R,G,B", "NAME,r,g,b"),
        "# " + CLEAN + "# done\n",
        CLEAN.replace("B\n", "B\n,(V),(V),(V)\n"),
        CLEAN.replace("1200.5", '"1,200.5"').replace("-0.125", "−12.5%"),
        CLEAN + "Total,1201,1.125,3.004\n",
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
        "At 20 °C\n".encode("cp1252") + CLEAN.encode(),
    ],
)
def test_tables_as_people_save_them_read_alike(saved, content):
    table = read_table(saved(content))
    assert [row[table.column("Name")] for row in table.rows] == ["wall 1", "sky"]
    assert_allclose(table.numbers(map(table.column, "RGB")), VALUES)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,n/a\n2,3\n4,5\n", "line 2, column b: 'n/a'"),
        ("1,oops\n2,3\n4,5\n", "line 1, column 2: 'oops'"),
        ("a,b\n1,2\n3,nan\n", "line 3, column b: 'nan'"),
        ("a,b\n1,2\n3,\n4,5\n", "line 3, column b: the value is missing"),
        ("a,b\n1,2\n3,0,5\n4,5\n", "line 3 has 3 cells"),
        ('a,b\n1,"1,234"\n2,3\n', "decimal or a thousands mark"),
        ("a;b\n1;1.234\n2;987\n", "decimal or a thousands mark"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_tables_name_the_cause(saved, content, cause):
    with pytest.raises(FileError, match=cause):
        read_table(saved(content)).numbers([0, 1])


def test_a_huge_file_is_refused_unread(saved, monkeypatch):
    monkeypatch.setattr(tables, "LARGEST_FILE_MB", 1e-5)
    with pytest.raises(FileError, match="larger than the limit"):
        read_table(saved(CLEAN))


def test_a_table_of_text_has_a_header(saved):
    table = read_table(saved("Lamps\nfile;light\nmy photo 1.jpg;tungsten\nb, c.jpg;shade\n"))
    assert table.header == ("file", "light")
    assert table.rows == [["my photo 1.jpg", "tungsten"], ["b, c.jpg", "shade"]]


@given(
    values=arrays(np.float64, st.tuples(st.integers(1, 6), st.integers(2, 4)), elements=st.floats(-1e9, 1e9)),
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", " ."]),
    has_header=st.booleans(),
)
def test_any_numbers_come_back(tmp_path_factory, values, marks, has_header):
    rows = [list("abcd"[: values.shape[1]])] * has_header
    rows += [[f"{value:.17e}".replace(".", marks[1]) for value in row] for row in values]
    path = tmp_path_factory.mktemp("tables") / "table.csv"
    path.write_text("\n".join(map(marks[0].join, rows)))
    table = read_table(path)
    assert bool(table.header) == has_header
    assert_array_equal(table.numbers(range(values.shape[1])), values)


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-x.jpg", "@SUM(A1)", " =1", "\t1"])
def test_formulas_become_text(cell):
    assert as_text(cell) == "'" + cell
    assert as_text("a" + cell) == "a" + cell


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("5,6,7\n8,9,10\n", ()),
        ("1,5,6,7\n2,8,9,10\n", ("1", "2")),
        ("id,c1,c2,c3\n11,5,6,7\n12,8,9,10\n", ("11", "12")),
        ("Blue,Green,Red,x,patch\n7,6,5,0,a\n10,9,8,1,b\n", ("a", "b")),
    ],
)
def test_responses_are_found_by_name_or_order(saved, content, names):
    responses, found = read_responses(saved(content), 3, ("R", "G", "B"))
    assert_array_equal(responses, [[5, 6, 7], [8, 9, 10]])
    assert found == names


@pytest.mark.parametrize("content", ["patch,R,G\n1,5,6\n2,8,9\n", "4,5,6,7\n3,8,9,10\n"])
def test_a_wrong_number_of_channels_is_named(saved, content):
    with pytest.raises(FileError, match="the 3 channels R, G, B"):
        read_responses(saved(content), 3, ("R", "G", "B"))
