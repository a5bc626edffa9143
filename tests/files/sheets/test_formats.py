"""Workbooks, Parquet, NumPy and MATLAB files, and the size limits."""

import bz2
import gzip
import io
import zipfile
from datetime import date
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
from numpy.testing import assert_array_equal
from scipy import sparse

from robustmf._files.sheets import limits
from robustmf._files.sheets.options import ReadOptions
from robustmf._files.sheets.writing import as_text
from robustmf._table.table import read_table

X = np.array([[1.5, 2, 30], [4.25, np.nan, 10], [18.733, 8, 70], [0.5, 3, 20]])


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_a_cover_a_title_and_numbers_stored_as_text(tmp_path):
    rows = [
        [],
        [None, "Readings"],
        [None, "day", "a", "b", "c"],
        [None, date(2024, 1, 1), "1,5", 2, 30],
        [None, date(2024, 1, 2), "4,25", "#DIV/0!", "10"],
        [None, date(2024, 1, 3), 18.733, 8, 70],
        [None, date(2024, 1, 4), 0.5, 3, 20],
    ]
    path = workbook(tmp_path / "t.XLSX", Notes=[["Read me"]], Data=rows)
    table = read_table(path)
    assert_array_equal(table.values, X)
    assert table.block.reading["sheet"] == "Data"
    assert "cell C6" in table.block.describe(2, 1)
    with pytest.raises(ValueError, match="no sheet 'May', only 'Notes', 'Data'"):
        read_table(path, ReadOptions(sheet="May"))


def test_the_first_of_several_sheets_is_read_and_the_others_are_named(tmp_path):
    rows = [["a", "b"], [1.5, 2], [3.5, 1]]
    path = workbook(tmp_path / "t.xlsx", Jan=rows, Feb=[*rows, [9.5, 9]])
    assert "'Feb'" in read_table(path).block.notes[0]
    assert len(read_table(path, ReadOptions(sheet="feb")).values) == 3


def test_real_numbers_do_not_settle_the_mark_of_text(tmp_path):
    rows = [["a", "b"], [1.5, 2], ["1.360", 1], [3.5, 7]]
    with pytest.raises(ValueError, match=r"could be 1\.36 or 1360"):
        read_table(workbook(tmp_path / "t.xlsx", Data=rows))


def test_a_number_that_a_date_replaced_is_named(tmp_path):
    rows = [["a", "b"], [1.5, 2], [date(2024, 5, 1), 1], [3.5, 7]]
    with pytest.raises(ValueError, match="'2024-05-01' in cell A3"):
        read_table(workbook(tmp_path / "t.xlsx", Data=rows))


def test_a_format_that_is_not_read_is_named(saved):
    with pytest.raises(ValueError, match=r"\.json files are not read"):
        read_table(saved('[{"a": 1, "b": 2}]', "t.json"))


def test_a_duration_is_written_with_its_unit():
    assert as_text(pd.to_timedelta([90, None], "s")).to_pylist() == ["0 days 00:01:30", ""]


def test_parquet_of_many_types(tmp_path):
    frame = pd.DataFrame(
        {
            "a": [Decimal(str(value)) for value in X[:, 0]],
            "b": pd.array([2, None, 8, 3], "Int64"),
            "c": pd.Categorical(["30", "10", "70", "20"]),
            "when": pd.date_range("2024-01-01", periods=4, tz="UTC"),
            "ok": [True, False, True, True],
            "tags": [["x"], [], ["y"], None],
        },
        index=[7, 3, 9, 1],
    )
    frame.to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert table.names == ["a", "b", "c"]
    assert_array_equal(table.values, X)


@pytest.mark.parametrize("dtype", ["f8", ">f8", "f4", "f2", "u1"])
def test_npy(tmp_path, dtype):
    array = np.nan_to_num(X).astype(dtype)
    np.save(tmp_path / "t.npy", array)
    assert_array_equal(read_table(tmp_path / "t.npy").values, array)


def test_records_keep_their_names(tmp_path):
    np.save(tmp_path / "t.npy", np.rec.fromarrays([list("wxyz"), *X.T], names="who,a,b,c"))
    table = read_table(tmp_path / "t.npy")
    assert table.names == ["a", "b", "c"]
    assert_array_equal(table.values, X)


def test_a_sentinel_is_matched_in_single_precision(tmp_path):
    np.save(tmp_path / "t.npy", np.nan_to_num(X, nan=-999.9).astype("f4"))
    assert np.isnan(read_table(tmp_path / "t.npy", ReadOptions(missing=["-999.9"])).values[1, 1])


@pytest.mark.parametrize(
    ("name", "save"), [("t.npz", lambda p, a: np.savez(p, **a)), ("t.mat", scipy.io.savemat)]
)
def test_archives_of_variables(tmp_path, name, save):
    path = tmp_path / name
    save(path, {"rate": 50, "who": "me", "t": np.arange(4), "X": X})
    assert_array_equal(read_table(path).values, X)
    save(path, {"X": X, "Y": 2 * X})
    with pytest.raises(ValueError, match=r"'X', 'Y'.*--variable"):
        read_table(path)
    assert_array_equal(read_table(path, ReadOptions(sheet="Y")).values, 2 * X)


def test_sparse_matlab(tmp_path):
    scipy.io.savemat(tmp_path / "t.mat", {"S": sparse.csc_array(X)})
    assert_array_equal(read_table(tmp_path / "t.mat").values, X)


def matlab_73(path, **dataset):
    with pytest.importorskip("h5py").File(path, "w", userblock_size=512) as file:
        file.create_dataset("X", **dataset).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def test_matlab_73_stores_columns_first(tmp_path):
    assert_array_equal(read_table(matlab_73(tmp_path / "t.mat", data=X.T)).values, X)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((2, 3, 4)), "two axes"),
        (np.zeros((2, 3), complex), "real numbers"),
        (np.array([[1, None]]), "not a NumPy array of numbers"),
        (np.array([[1, 2.5], [np.inf, 3]]), "'inf' in row 2, column 'column 1'"),
    ],
)
def test_arrays_that_are_not_tables(tmp_path, array, message):
    np.save(tmp_path / "t.npy", array)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / "t.npy")


@pytest.mark.parametrize(
    "suffix",
    ["xlsx", "parquet", "npy", "npz", "mat", "csv.gz", "csv.bz2", "csv.xz", "zip", "tar", "zst"],
)
@pytest.mark.parametrize("content", [b"a,b\n1,2\n", b"PK\x03\x04" + bytes(range(256))])
def test_a_file_that_is_not_what_its_name_says(saved, suffix, content):
    with pytest.raises(ValueError, match="damaged, or it is not"):
        read_table(saved(content, f"t.{suffix}"))


def test_no_file(tmp_path):
    with pytest.raises(OSError, match="there is no file"):
        read_table(tmp_path / "t.csv")
    with pytest.raises(ValueError, match="is a folder"):
        read_table(tmp_path)


@pytest.mark.parametrize("suffix", ["xlsx", "npz"])
def test_a_zip_is_refused_by_its_stated_size(tmp_path, suffix):
    with zipfile.ZipFile(path := tmp_path / f"t.{suffix}", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "<worksheet/>")
        archive.infolist()[0].file_size = 50 * 10**9
    with pytest.raises(ValueError, match=r"50.0 GB unpacked, and the limit is 8 GB. Split"):
        read_table(path)


@pytest.mark.parametrize("packing", ["gz", "bz2", "xz", "zip", "tar", "tar.gz", "zst"])
def test_every_packing_that_pandas_opens(tmp_path, monkeypatch, packing):
    frame, path = pd.DataFrame(X, columns=list("abc")), tmp_path / f"t.csv.{packing}"
    if packing == "zst":
        path.write_bytes(pa.compress(frame.to_csv(index=False).encode(), "zstd"))
    else:
        frame.to_csv(path, index=False)
    assert_array_equal(read_table(path).values, X)
    monkeypatch.setattr(limits, "MAX_BYTES", 20)
    with pytest.raises(ValueError, match="GB unpacked, and the limit is"):
        read_table(path)


@pytest.mark.parametrize(("packing", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress)])
def test_a_bomb_is_refused_early(saved, monkeypatch, packing, pack):
    monkeypatch.setattr(limits, "_SMALL", 10**6)
    with pytest.raises(ValueError, match="over 500 times its size"):
        read_table(saved(pack(b"0," * 10**5) * 50_000, f"t.csv.{packing}"))


def test_a_small_file_that_claims_a_vast_shape(tmp_path, saved):
    path = matlab_73(tmp_path / "t.mat", shape=(10**6, 10**6), dtype="f8", chunks=True)
    with pytest.raises(ValueError, match="1,000,000 rows by 1,000,000 columns"):
        read_table(path)

    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(content := io.BytesIO())
    with pytest.raises(ValueError, match=r"^\S+ has a sheet that spans 17,179,869,184 cells, and"):
        read_table(saved(content.getvalue(), "t.xlsx"))

    with pytest.raises(ValueError, match="past the limit"):
        read_table(saved("1.5,2.5\n" * 20_000 + "," * 100_000 + "\n"))
