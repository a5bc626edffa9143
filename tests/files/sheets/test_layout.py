"""One table, saved in many ways, gives the same numbers; or a message that names the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from robustmf._files.sheets.options import ReadOptions
from robustmf._files.sheets.text import TextFile
from robustmf._table.table import read_table

HEADER = "date,site,temp,flow,mass\n"
ROWS = [
    "2024-01-03,Zürich,12.5,1360,-0.25\n",
    '2024-01-04,"Bern, BE",13.25,1292,0.5\n',
    "2024-01-15,Basel,11,14020,1.75\n",
    "2024-01-16,Genève,9.5,1376,2.25\n",
]
DATA = "".join(ROWS)
CLEAN = HEADER + DATA
VALUES = [[12.5, 1360, -0.25], [13.25, 1292, 0.5], [11, 14020, 1.75], [9.5, 1376, 2.25]]
SEMICOLONS = CLEAN.replace(",", ";").replace("; ", ", ")

SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "space after separators": SEMICOLONS.replace(";", ", "),
    "aligned with spaces": SEMICOLONS.replace("Bern, BE", "Bern BE").replace(";", "   "),
    "line break in a label": CLEAN.replace("Bern, BE", "Bern\nBE"),
    "NUL after a label": CLEAN.replace("Basel", "Basel\0"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators in the data only": HEADER + DATA.replace("\n", ",\n"),
    "margin": ",,,,,\n" + "".join("," + line for line in [HEADER, *ROWS]),
    "empty rows": HEADER + "\n" + ROWS[0] + "  \n,,,,\n" + "".join(ROWS[1:]) + ",,,,\n\n",
    "Excel's separator line": "sep=,\n" + CLEAN,
    "title": "River report\n\n" + CLEAN,
    "padded title": "River report,,,,\n,,,,\n" + CLEAN,
    "export details": "Exported,2024-02-01\nSamples,,4\nBy,me,on,a,rainy,day,here\n\n" + CLEAN,
    "group names": "Where,,Readings,,\n" + CLEAN,
    "repeated group names": "Where,Where,Read,Read,Read\n" + CLEAN,
    "units": HEADER + "day,name,°C,l/s,kg\n" + DATA,
    "units with a 1 and a dash": HEADER + ",,°C,-,1\n" + DATA,
    "totals": CLEAN + "Total,,46.25,18048,4.25\n",
    "totals with no label": CLEAN + ",,46.25,18048,4.25\n",
    "totals on top": HEADER + "Total,,46.25,18048,4.25\n" + DATA,
    "statistics": CLEAN + "\nMean,,11.56,4512,1.06\nMax,,13.25,14020,2.25\nSD,,1.7,6339,1.1\n",
    "subtotal": HEADER + "".join(ROWS[:2]) + ",Subtotal,25.75,2652,0.25\n" + "".join(ROWS[2:]),
    "footnotes": CLEAN + "\nSource: a survey\n* provisional,,,,\n",
    "a count below": CLEAN + "Rows:,,4,,\n",
    "sums in the margin": HEADER.replace("\n", ",,\n")
    + DATA.replace("\n", ",,\n").replace(",,", ",,46.25", 1),
    "comment among the data": HEADER + ROWS[0] + "# recalibrated\n" + "".join(ROWS[1:]),
    "two files joined": HEADER + "".join(ROWS[:2]) + HEADER + "".join(ROWS[2:]),
    "code fence": "```csv\n" + CLEAN + "```\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_same_numbers(saved, text):
    table = read_table(saved(text))
    assert table.names == ["temp", "flow", "mass"]
    assert table.values.tolist() == VALUES


@pytest.mark.parametrize(
    ("encoding", "header", "towns"),
    [
        ("cp1252", "Ort;Temp °C;Größe", ["Zürich", "Bern", "Genève"]),
        ("cp1252", "país;año;precio", ["España", "Perú", "México"]),
        ("cp1252", "site;Temp °F;flow", ["Leeds"]),
        ("cp1250", "město;výška;počet", ["Plzeň", "Brno", "Třebíč"]),
        ("cp1251", "город;цена;масса", ["Москва", "Казань"]),
        ("cp1254", "şehir;sıcaklık;yağış", ["İzmir", "Muğla"]),
        ("cp932", "都市;温度;湿度", ["東京", "大阪"]),
        ("utf-32", "都市;温度;湿度", ["東京", "上海"]),
        ("utf-16", "Ort;Temp °C;Größe", ["Zürich", "Genève"]),
        ("utf-16", "都市;温度;ポイント", ["東京", "大阪", "上海", "Москва", "😀"]),
    ],
)
def test_names_among_many_numbers_keep_their_letters(saved, encoding, header, towns):
    numbers = np.random.default_rng(0).normal(20, 3, (300, 2))
    labels = (towns * 300)[:300]
    lines = [f"{town};{a:.2f};{b:.1f}" for town, (a, b) in zip(labels, numbers, strict=True)]
    table = read_table(saved("\r\n".join([header, *lines]), encoding=encoding))
    assert table.block.header == header.split(";")
    assert table.labels(np.arange(300)) == labels


def test_a_code_page_gives_the_same_numbers_and_the_guess_is_said(saved):
    path = saved(CLEAN, encoding="cp1252")
    table = read_table(path)
    assert table.values.tolist() == VALUES
    assert "--encoding" in table.block.notes[0]
    assert "Zürich" in read_table(path, ReadOptions(encoding="cp1252")).labels(np.array([0]))[0]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_down_is_read(saved, encoding):
    text = "name,a,b\n" + "plain,1.5,2.5\n" * 80_000 + "Besançon à Genève,1.5,2.5\n"
    table = read_table(saved(text, encoding=encoding))
    assert table.labels(np.array([80_000])) == ["Besançon à Genève"]
    assert any("--encoding" in note for note in table.block.notes) == (encoding == "cp1252")


@pytest.mark.parametrize("shift", range(2))
def test_utf_8_is_intact_wherever_a_mebibyte_ends(saved, shift):
    """One of the two shifts puts that point inside a character."""
    text = "n" + "x" * shift + ",a,b\n" + ("ü" * 997 + ",1,25\n") * 600 + "München,1,25\n"
    table = read_table(saved(text))
    assert table.labels(np.array([600])) == ["München"]


def test_gzip(saved):
    assert read_table(saved(gzip.compress(CLEAN.encode()), "t.CSV.gz")).values.tolist() == VALUES


def test_what_was_set_aside_is_said(saved):
    text = "River report\n\n" + HEADER + ",,°C,l/s,kg\n" + DATA + "Total,,46.25,18048,4.25\n"
    block = read_table(saved(text)).block
    assert [entry["row"] for entry in block.reading["rows_set_aside"]] == [1, 4, 9]
    assert all(word in " ".join(block.notes) for word in ("River report", "l/s", "Total"))
    assert block.file_rows.tolist() == [4, 5, 6, 7]


@pytest.mark.parametrize("name", ["Total", "Max", "Mean Streets"])
def test_a_row_that_is_only_named_like_a_total_is_data(saved, name):
    assert read_table(saved(CLEAN.replace("Basel", name))).values.tolist() == VALUES


@pytest.mark.parametrize(
    "rows",
    [
        "A,1,0,2\nB,0,3,0\nC,0,0,1\nD,0,0,0\nE,0,1,0\nF,1,0,0\n",
        "Al,1000.1,2000,3000\nBo,1000.4,2001,3001\nMin,1000.5,2002,3002\nDi,1000.2,2000,3000\n",
    ],
)
def test_a_row_that_is_like_a_summary_by_chance_is_data(saved, rows):
    assert len(read_table(saved("name,a,b,c\n" + rows)).values) == rows.count("\n")


@pytest.mark.parametrize("word", ["<0.5", "ND", "<LOD"])
def test_a_first_row_below_the_detection_limit_is_not_units(saved, word):
    path = saved(f"well,a,b,c\nA,{word},{word},3\nB,5,7,1\nC,4,2,9\nD,2,3,4\n")
    with pytest.raises(ValueError, match="in cell B2"):
        read_table(path)
    assert_array_equal(read_table(path, ReadOptions([word])).values[0], [np.nan, np.nan, 3])


def test_a_last_row_called_max_is_data(saved):
    assert read_table(saved(CLEAN.replace("Genève", "Max"))).values.tolist() == VALUES


@pytest.mark.parametrize("blank", [",,", "NA,NA,NA", "-,-,-"])
def test_rows_with_a_label_and_no_readings_are_data(saved, blank):
    text = f"name,a,b,c\nAl,{blank}\nBo,1.5,2,3\nCy,{blank}\nDi,4.5,6,5\n"
    assert read_table(saved(text)).labels(np.arange(4)) == ["Al", "Bo", "Cy", "Di"]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (DATA, VALUES),
        ("River report\n" + DATA, VALUES),
        ("1,2,3\n4,9,2\n7,1,5\n", [[1, 2, 3], [4, 9, 2], [7, 1, 5]]),
        ("1,5;2,5\n3,5;4,5\n7;1\n", [[1.5, 2.5], [3.5, 4.5], [7, 1]]),
        ("1.5,,\n2.5,3,4\n3.5,5,7\n", [[1.5, np.nan, np.nan], [2.5, 3, 4], [3.5, 5, 7]]),
        ("NA,NA\n2.5,3\n3.5,5\n", [[np.nan, np.nan], [2.5, 3], [3.5, 5]]),
    ],
)
def test_with_no_header_the_first_row_is_data(saved, text, values):
    table = read_table(saved(text))
    assert table.block.header is None
    assert_array_equal(table.values, values)


def test_a_bad_cell_does_not_make_the_first_row_a_header(saved):
    with pytest.raises(ValueError, match="'oops' in cell B1"):
        read_table(saved("1.5,oops,3.5\n2.5,3.5,4.5\n3.5,4.5,9.5\n"))


@pytest.mark.parametrize(
    "columns", [range(6), range(2015, 2021), np.arange(400, 420, 2.5)], ids=str
)
@pytest.mark.parametrize("index", [False, True])
def test_a_header_of_numbers(saved, columns, index):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, len(columns))), None, columns)
    table = read_table(saved(frame.to_csv(index=index)))
    assert table.names == list(map(str, columns))
    assert_array_equal(table.values, frame)


def test_a_first_row_of_round_numbers_is_not_a_header(saved):
    for header in ("a,b,c\n", ""):
        assert len(read_table(saved(header + "1800,1900,2000\n5,7,6\n9,2,4\n")).values) == 3
    assert len(read_table(saved("20,0,100\n19.5,0.3,99.1\n19.2,0.7,98.4\n")).values) == 3


def test_the_header_option(saved):
    path = saved("101,205,7\n3,9,4\n8,2,6\n")
    assert read_table(path, ReadOptions(header=1)).names == ["101", "205", "7"]
    path = saved("2019,2020,2021\n3,9,4\n8,2,6\n")
    assert len(read_table(path, ReadOptions(header=0)).values) == 3


def test_r_writes_no_name_for_its_row_names(saved):
    table = read_table(saved('"a" "b" "c"\n"r1" 1.5 2 9\n"r2" 3.5 7 4\n"r3" 4.5 1 6\n', "t.txt"))
    assert table.names == ["a", "b", "c"]
    assert table.values[0].tolist() == [1.5, 2, 9]


def test_repeated_and_absent_names(saved):
    table = read_table(saved("a,a,,b\n1.5,2.5,3.5,4.5\n2.5,1.5,9.5,3.5\n"))
    assert table.names == ["a", "a (2)", "column 3", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n\n", "no rows of data"),
        (HEADER, "no rows of data"),
        (CLEAN.replace('"', ""), "row 3 has more cells than the header's 5"),
        ("a,b\n1,5,2,5\n3,5,4,5\n3,7,1,5\n", "row 2 has more cells"),
        (CLEAN + "2024-01-17,Sion,8.5,13", "row 6 has fewer than the 5 cells"),
        (CLEAN.replace("Basel", '"Basel'), "quote that is not closed properly near line 4"),
        ('a,b,note\n1.5,2,ok\n3.5,4,"open\n5.5,6,x\n', "quote that is not closed"),
        ("name,height\nAl,1.8\nBo,1.7\n", "only one, 'height'"),
        ("a:b\n1.5:2\n2.5:7\n", "--separator"),
        ("just some words\nand some more\n", "has none"),
        ("a,b\n" + "0,1\n1,0\n1,1\n" * 4, "robustmf boolean"),
        (CLEAN + "\nsite,depth,width,age,load\nSion,1.5,2,3,4\n", "'width' in cell C7"),
    ],
)
def test_messages(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved(text))


def test_cutting_at_separators_gives_what_the_parser_does_or_leaves_it_to_the_parser(saved):
    rng, n_cut = np.random.default_rng(0), 0
    pieces = [",", ",", ",", "\n", "\r\n", "\r", " ", "é", "1.5", '"a b"', '""', '"', "\t"]
    for _ in range(300):
        text = "".join(rng.choice(pieces, 12))
        file = TextFile(saved(text), ReadOptions(separator=",", encoding="utf-8"))
        if cut := file._split():
            rows, n_cut = list(file.rows()), n_cut + 1
            assert cut[0].to_pylist() == [cell for row in rows for cell in row], text
            assert cut[1].tolist() == list(map(len, rows)), text
    assert 50 < n_cut < 300
