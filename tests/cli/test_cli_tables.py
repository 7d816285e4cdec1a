"""Tables as people save them: the same result as a clean one, or a message with the cause."""

import csv
import io

import numpy as np
import pytest

CLEAN = "name,price,count\nfig,1.5,3\nplum,-2.25,4\npear,10,5\n"
BODY = CLEAN.partition("\n")[2]
SUMS = ["1.5", "-0.75", "9.25"]

SAME_AS_CLEAN = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "  name   price count\n   fig \t 1.5     3 \n  plum   -2.25 4\n  pear\t\t10 5\n",
    "padded": CLEAN.replace(",", " , "),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "capitals": CLEAN.upper(),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "hard quotes": CLEAN.replace("fig", '"a,b;\n7,8,9\r\n""c"""').replace("plum", '6" nail'),
    "text after quotes": CLEAN.replace("fig", '"Big" fig'),
    "other separators in text": "name,price,tags\na b,1.5,1;2;3\nc d,-2.25,4;5;6\ne f,10,7;8;9\n",
    "title": "Price list 2024\n" + CLEAN,
    "title and blank": "Fruit, by price\n\n" + CLEAN,
    "padded title": "Price list,,\n,,\n" + CLEAN,
    "title in spaces": "The price list\n\n" + CLEAN.replace(",", " "),
    "details above": "Exported,2024-01-02\nRows,3\n\n" + CLEAN,
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# made by hand\n" * 300 + CLEAN.replace("plum", '# "old,7,7\nplum'),
    "header in a comment": "# Fruit\n# " + CLEAN.replace(",", " "),
    "hash in a name": CLEAN.replace("fig", "#1 fig"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing in the data": "name,price,count\n" + BODY.replace("\n", ",\n"),
    "trailing in the header": "name,price,count,\n" + BODY,
    "unnamed index": CLEAN.replace("name", ""),
    "other cells missing": "name,price,count\n,1.5,\nplum,-2.25,NA\n,10,\n",
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas in tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "decimal commas in spaces": CLEAN.replace(",", " ").replace(".", ","),
    "decimal commas in quotes": CLEAN.replace("1.5", '"1,5"').replace("-2.25", '"-2,25"'),
}


@pytest.mark.parametrize("column", ["price", "2"])
@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_forms_of_one_table(program, form, column):
    assert program.values("scan", "-", "--column", column, text=SAME_AS_CLEAN[form]) == SUMS


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        (BODY, "-c 2", SUMS),
        ("Price list\n" + BODY, "-c 2", SUMS),
        ("Prices of fruit in 2024\n\n" + BODY.replace(",", " "), "-c 2", SUMS),
        ("1,5;2,5\n3,5;4,5\n", "-c 2", ["2.5", "7.0"]),
        ("a;b;1,5\nc;d;2,5\n", "-c 3", ["1.5", "4.0"]),
        ("1,5 2,5\n3,5 4,5\n", "-c 1", ["1.5", "5.0"]),
        ("1, 5\n2, 7\n", "-c 2", ["5", "12"]),
        ("Sales, north\n\n1,5\t7\n2,5\t8\n", "-c 1", ["1.5", "4.0"]),
        ("Sales in 2024\na\tb\n7\t1 2\n8\t3 4\n", "-c 1", ["7", "15"]),
        ("\t1\t2\n\t3\t4\n", "-c 2", ["1", "4"]),
        ("1,5\n2,7\n", "-c 2", ["5", "12"]),
        ("1,5\n2,7\n", "--decimal ,", ["1.5", "4.2"]),
        ("price\n1,5\n2,7\n", "-c price", ["1.5", "4.2"]),
        ("7", "", ["7"]),
        ("", "", []),
        ("a,b\n", "-c b", []),
        ("unit price\n1\n2\n", "", ["1", "3"]),
        ("Report\n\nprice\n1\n2\n", "", ["1", "3"]),
        ("Report\nprice\n1\n2\n", "-c price", ["1", "3"]),
        ("2024\nprice\n1\n2\n", "-c price", ["1", "3"]),
        ("GRÖSSE,Цена\n1,2\n", "-c цена", ["2"]),
        ("a,A\n1,2\n", "-c A", ["2"]),
        ("land,2020,2021\nx,1,2\n", "-c 2021", ["2"]),
        ("land,2020,2021\nx,1,2\n", "-c 2 --header", ["1"]),
        ("land,2020,2021\nx,1,2\n", "-c 2 --no-header", ["2020", "2021"]),
        ("2theta,n\n1,2\n", "-c 2theta", ["1"]),
        ("a,b\n1,\n2,NA\n3\n4,5\n", "-c b --skip-missing", ["5"]),
        ("a,b\n1,nan\n", "-c b", ["nan"]),
        ("a,b\nx,1\nTotal,1\n", "-c b --totals skip", ["1"]),
        ("a,b\nx,1\nTotal,1\n", "-c b --totals keep", ["1", "2"]),
        ("a;b\nx;1.234\ny;1,5\nz;1 000,5\n", "-c b --decimal ,", ["1234.0", "1235.5", "2236.0"]),
        ('a,b\nx,"1,234,567"\n', "-c b --decimal .", ["1234567"]),
        ('a,b\nx,"1.234,5"\n', "-c b --decimal ,", ["1234.5"]),
        ("a;b\nx;1,234\ny;0,125\n", "-c b", ["1.234", "1.359"]),
        ("a:b\n1:2\n", "-c b --separator :", ["2"]),
    ],
)
def test_readings(program, text, arguments, expected):
    assert program.values("scan", "-", *arguments.split(), text=text) == expected


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        (CLEAN, "", "choose a column with --column; its columns are 'name', 'price', 'count'"),
        (CLEAN, "-c cost", "no column 'cost'; its columns are 'name', 'price', 'count'"),
        (CLEAN, "-c 4", "no column '4'"),
        (CLEAN, "-c 0", "numbered from 1"),
        (CLEAN, "-c name", "line 2: 'fig' in column 1 is not a number"),
        (BODY, "-c fig", "line 2: 'plum'"),
        (BODY, "-c 10", "no column '10'"),
        (BODY, "-c price", "no header"),
        ("a,a\n1,2\n", "-c a", "line 1: 2 columns are named 'a'"),
        ("a,b\r\n1,2\r\n\r\n3,\r\n", "-c b", "line 4: column 2 has no value"),
        ('a,b\n"x\ny",2\nz,NA\n', "-c b", "line 4: column 2 has no value ('NA')"),
        ("a,b\n1,2\n3,1,200\n4,5\n", "-c b", "line 3: '3,1,200' has 3 cells"),
        ("a,b\n1,2,5\n3,4,5\n", "-c 2", "line 2: '1,2,5' has 3 cells"),
        ("a,b\n1,2,5\n3,4,5\n", "-c b", "line 2: '1,2,5' has 3 cells"),
        ("a,b,\n1,2,\n3,1,200,\n4,5,\n", "-c b", "line 3"),
        ("a b c\n1 2 3\n4 6\n7 8 9\n", "-c b --skip-missing", "line 3: '4 6' has 2 cells"),
        ("1,2\n3,4,5\n6,7,8\n", "-c 1", "line 1: '1,2' has 2 cells"),
        ("x,2\ny,4,5\nz,7,8\n", "-c 2", "line 1: 'x,2' has 2 cells"),
        ("x,\ny,4\nz,7\n", "-c 2", "line 1"),
        ("NA\n1\n2\n", "", "line 1: column 1 has no value"),
        ("1.5x\n1\n2\n", "", "line 1: '1.5x'"),
        ("price\noops\n1\n2\n", "", "line 2: 'oops'"),
        ("a,b\nm,kg\n1,2\n", "-c b", "line 2: 'kg'"),
        ("a,b\n1,2\na,b\n3,4\n", "-c b", "line 3: 'b'"),
        ('a,b\n"x,1\ny,2\n', "-c b", "line 2: a quote"),
        ('a,b\n"x,1\n"y,2\nz,3\n', "-c b", "line 2: a quote"),
        ("a,b\nx,1\nTotal:,1\n,\n", "-c b", "line 3: the last row, 'Total', seems to hold totals"),
        ("land,2020,2021\nx,1,2\n", "-c 2", "line 1: 'land,2020,2021' could be column names"),
        (",0,1\n0,5,6\n", "-c 2", "line 1: ',0,1' could be column names"),
        ("a,7\n1,2\n3,4\n", "-c 2", "line 1: 'a,7' could be column names"),
        ("1,5\n2,7\n", "", "give --decimal ,"),
        ("1\n2\n3,4\n5\n", "", "line 3: '3,4' could be one number or two"),
        ("a;b\nx;7\ny;1,234\n", "-c b", "line 3: the mark in '1,234'"),
        ("a;b\nx;7\ny;1.234\n", "-c b", "line 3: the mark in '1.234'"),
        ("a\tb\n0,5\t1.234\n", "-c b", "line 2: the mark in '1.234'"),
        ("a;b\nx;1,5\ny;2.5\n", "-c b", "line 3: the column has both '2.5' and '1,5'"),
        ("a;b\nx;1.234,5\n", "-c b", "grouped in thousands"),
        ("a;b\nx;1.23\n", "-c b --decimal ,", "line 2: '1.23'"),
        (CLEAN.encode("utf-16"), "-c price", "UTF-16"),
        (b"PK\x03\x04\x14\x00\x00\x00", "-c price", "this is not text"),
    ],
)
def test_refusals(program, text, arguments, cause):
    assert cause in program.error("scan", "-", *arguments.split(), text=text)


def test_sorted_rows_are_stable_and_unchanged(program):
    text = 'Title\n\nname; n\r\n"b\nb"; 2\r\nc;1\r\n\r\na ;2'
    assert (
        program.output("sort", "-", "--column", "N", "--rows", "-r", text=text)
        == 'name; n\n"b\nb"; 2\na ;2\nc;1\n'
    )


def test_sorting_rows_needs_a_column(program):
    assert "--column" in program.error("sort", "-", "--rows", text="2\n1\n", status=2)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("note", ["plain", "1,2,3\n" * 9 + '"', "x\r\n" * 100_000], ids=len)
def test_large_tables(program, note, threads):
    """Chunks are cut inside quoted cells, and only the last value is not an integer."""
    count = 4 if len(note) > 100 else 50_000
    values = [*np.random.default_rng(4).integers(-1000, 1000, count).tolist(), 0.5]
    rows = [[str(index), note, str(value)] for index, value in enumerate(values)]
    with open(program.folder / "in.csv", "w", newline="") as file:
        csv.writer(file).writerows([["index", "note", "value"], *rows[:2], [], *rows[2:]])
    common = ["in.csv", "--column", "value", "--threads", threads]
    assert program.values("scan", *common) == [str(total) for total in np.cumsum(values)]
    if len(note) < 100:
        printed = csv.reader(io.StringIO(program.output("sort", *common, "--rows")))
        assert list(printed)[1:] == sorted(rows, key=lambda row: float(row[2]))


def test_the_first_bad_line_of_a_large_table_is_named(program):
    text = "1234567\n" * 100_000 + "oops\n" + "1234567\n" * 100_000 + "again\n"
    assert "line 100001: 'oops'" in program.error("reduce", "-", "--threads", 3, text=text)


def test_real_tables(program, real_data):
    digits = real_data / "vectors/digits.csv"
    labels = np.loadtxt(digits, delimiter=",", dtype=int)[:, 64]
    assert program.values("scan", digits, "-c", 65) == [str(total) for total in labels.cumsum()]
    truths = sorted(real_data.glob("music/*/truth.tsv"))
    assert truths
    for truth in truths:
        seconds = np.sort(np.loadtxt(truth, skiprows=1)[:, 1]).tolist()
        assert program.values("sort", truth, "-c", "score_seconds") == [str(s) for s in seconds]
    matrix = real_data / "clouds/lidar_T_target_source.txt"
    least = np.loadtxt(matrix)[:, 3].min()
    assert program.values("reduce", matrix, "-c", 4, "--op", "min") == [str(least)]
