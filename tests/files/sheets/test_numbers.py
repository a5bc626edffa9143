"""Cells as numbers: spellings, decimal marks, missing values and cells that do not parse."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from robustmf._files.sheets.grid import text_array
from robustmf._files.sheets.numbers import CellReader, Kind
from robustmf._files.sheets.options import ReadOptions
from robustmf._table.table import read_table


def column_file(saved, cells, beside="2.5", separator=";"):
    return saved(f"a{separator}b\n" + "".join(f"{cell}{separator}{beside}\n" for cell in cells))


@pytest.mark.parametrize(
    ("cells", "beside", "values"),
    [
        (["1,5", "-2,25", "3"], "2,5", [1.5, -2.25, 3]),
        (["1.234,5", "1.234.567", "12"], "2,5", [1234.5, 1234567, 12]),
        (["1,234.5", "1,234,567", "1,23,456"], "2.5", [1234.5, 1234567, 123456]),
        (["1 234,5", "12\u00a0345", "1\u202f000"], "2,5", [1234.5, 12345, 1000]),
        (["1'234.5", "12’345", "7"], "2.5", [1234.5, 12345, 7]),
        (["−1.5", "(2.5)", "3.5-", "+4"], "2.5", [-1.5, -2.5, -3.5, 4]),
        (["1.5E+03", "2e-2", ".5", "7."], "2.5", [1500, 0.02, 0.5, 7]),
        (["1,5E+03", "2E-02", ",5"], "2,5", [1500, 0.02, 0.5]),
        (["$1,200.50", "-$3.00", "($4.00)"], "2.5", [1200.5, -3, -4]),
        (["12,5 %", "7 %", "0"], "2,5", [12.5, 7, 0]),
        (["5.1 cm", "12 cm", "0"], "2.5", [5.1, 12, 0]),
        (["5,1 µg/m³", "1.200 µg/m³"], "2,5", [5.1, 1200]),
        (["１２．５", " 3 ", "4"], "2.5", [12.5, 3, 4]),
        (["18.733", "950", "1.200"], "2,5", [18733, 950, 1200]),
        (["18.733", "950", "1.200"], "2.5", [18.733, 950, 1.2]),
        (["18,733", "950", "1,200"], "2.5", [18733, 950, 1200]),
        (["18.733", "0.733", "5"], "2,5", [18.733, 0.733, 5]),
    ],
)
def test_spellings(saved, cells, beside, values):
    assert read_table(column_file(saved, cells, beside)).values[:, 0].tolist() == values


def test_a_mark_that_nothing_settles_is_asked_for(saved):
    path = column_file(saved, ["18.733", "2.100", "7"], beside="40")
    with pytest.raises(ValueError, match=r"'18.733' in cell A2.*18.733 or 18733.*--decimal"):
        read_table(path)
    assert read_table(path, ReadOptions(decimal=".")).values[0, 0] == 18.733
    assert read_table(path, ReadOptions(decimal=",")).values[0, 0] == 18733


@pytest.mark.parametrize("separator", ",;")
def test_a_column_that_speaks_against_the_others_mark_is_asked_about(saved, separator):
    with pytest.raises(ValueError, match=r"could be 1\.046 or 1046"):
        read_table(column_file(saved, ["955", "939", "1.046", "948"], "2.5", separator))


def test_commas_between_cells_settle_the_point(saved):
    assert read_table(column_file(saved, ["18.733", "2.1"], "40", ",")).values[0, 0] == 18.733


def test_a_mark_is_settled_by_a_cell_far_down(saved):
    table = read_table(column_file(saved, ["18.733"] * 70_000 + ["1.234,5"], beside="40"))
    assert table.values[[0, -1], 0].tolist() == [18733, 1234.5]


def test_decimal_commas_with_gaps_in_a_long_file(saved):
    table = read_table(column_file(saved, ["1,5", "", "-22,25", "NA", "3"] * 15_000, "2,5"))
    assert_array_equal(table.values[:, 0], [1.5, np.nan, -22.25, np.nan, 3] * 15_000)


def test_a_column_with_both_marks_names_the_odd_cell(saved):
    with pytest.raises(ValueError, match=r"'3,5' in cell A4.*decimal point"):
        read_table(column_file(saved, ["1.5", "2.5", "3,5", "4.5"]))
    with pytest.raises(ValueError, match=r"'1.5' in cell A2.*--decimal asks for"):
        read_table(column_file(saved, ["1.5", "2.5"]), ReadOptions(decimal=","))


@pytest.mark.parametrize(
    "word", ["", " ", "NA", "n/a", "NaN", "#N/A", "#DIV/0!", "#WERT!", "-", "?"]
)
def test_words_for_missing(saved, word):
    values = read_table(column_file(saved, ["1.5", word, "3"])).values
    assert_array_equal(values[:, 0], [1.5, np.nan, 3])


def test_named_sentinels_match_by_value_or_by_word(saved):
    path = column_file(saved, ["1,5", "-200,0", "-200", "n.d.", "-inf", "4"], beside="2,5")
    values = read_table(path, ReadOptions(missing=["-200", "n.d.", "inf"])).values
    assert_array_equal(values[:, 0], [1.5, *[np.nan] * 4, 4])


def test_one_decimal_after_many_integers_is_kept_exactly(saved):
    table = read_table(column_file(saved, ["7"] * 30_000 + ["0.1234567890123"], "3", ","))
    assert table.values[-1, 0] == 0.1234567890123


@pytest.mark.parametrize("word", ["about 3", "<0.5", "1.2.3", "12 34", "10²", "inf", "####", "1-2"])
@pytest.mark.parametrize("row", [0, 2, 4])
def test_a_cell_that_does_not_parse_is_named(saved, word, row):
    cells = ["1.5", "2.5", "3.5", "4.5", "5.5"]
    cells[row] = word
    with pytest.raises(ValueError, match=rf"in cell A{row + 2} .*column 'a'.*--missing.*--ignore"):
        read_table(column_file(saved, cells))


def test_a_wide_table_with_labels_and_odd_cells(saved):
    X = np.random.default_rng(0).normal(size=(9, 300)).round(2)
    rows = [["name", *(f"c{j}" for j in range(300))], *(["x", *map(str, row)] for row in X)]
    rows[3][251], X[2, 250] = "n/a", np.nan
    assert_array_equal(read_table(saved("\n".join(map(",".join, rows)))).values, X)
    rows[5][280] = "?!"
    with pytest.raises(ValueError, match=r"row 6\), column 'c279'"):
        read_table(saved("\n".join(map(",".join, rows))))


def test_a_column_mostly_below_a_limit_is_not_dropped(saved):
    with pytest.raises(ValueError, match=r"'<0.5' in cell A3"):
        read_table(column_file(saved, ["1.5", "<0.5", "<0.5", "<0.5"]))


@pytest.mark.parametrize(
    "cells",
    [["45%", "0.5", "30%"], ["$4", "€5", "$6"], ["4 g", "5 kg", "6 g"], ["4 m", "5", "6 m"]],
)
def test_mixed_units_are_refused(saved, cells):
    with pytest.raises(ValueError, match=r"cell A3.*one unit"):
        read_table(column_file(saved, cells))


@pytest.mark.parametrize("seed", range(20))
def test_the_fast_reader_agrees_with_the_exact_one_and_with_float(seed):
    rng = np.random.default_rng(seed)
    form = rng.choice(["{:.0f}", "{:.2f}", "{:.3f}", "{:.17g}", "{:.4e}", "{:,.2f}"])
    words = [form.format(value) for value in rng.normal(0, 10.0 ** rng.integers(-2, 7), 50)]
    truth = [float(word.replace(",", "")) for word in words]
    if seed % 2:
        words = [word.translate(str.maketrans(".,", ",.")) for word in words]
    read, text = CellReader(), text_array([*words, "NA"])
    for numbers in (read(text), read.exactly(text)):
        assert_array_equal(numbers.values, [*truth, np.nan])
        assert numbers.kinds[-1] == Kind.BLANK


@pytest.mark.parametrize(
    ("word", "row"),
    [
        ("-9,999", '"-9,999",1.5\n-9.999,2.5\n"1,200.5",7.5\n'),
        ("-9,999", "-9999,1.5\n-9.999,2.5\n1200.5,7.5\n"),
        ("-9.999", "-9.999;1,5\n-9,999;2,5\n1.200,5;7,5\n"),
        ("-9 999", "-9999;1,5\n-9,999;2,5\n1200,5;7,5\n"),
    ],
)
def test_a_missing_code_is_read_as_the_cells_are(saved, word, row):
    header = "a;b\n" if ";" in row else "a,b\n"
    values = read_table(saved(header + row), ReadOptions(missing=[word])).values
    np.testing.assert_array_equal(values[:, 0], [np.nan, -9.999, 1200.5])
