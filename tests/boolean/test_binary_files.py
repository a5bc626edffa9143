"""One 0/1 matrix in every layout and format."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_array_equal
from scipy import sparse

from robustmf._boolean.files.read import read_binary
from robustmf._files.sheets.options import ReadOptions

ITEMS = ["bread", "café", "eggs", "jam", "tea", "whole milk"]
A = np.random.default_rng(0).random((14, 6)) < 0.45
A[~A.any(axis=1), 5] = True
ORDERS = [f"order {number}" for number in range(14)]
FRAME = pd.DataFrame(A, pd.Index(ORDERS, name="order"), ITEMS)
WIDE = FRAME.astype(int).to_csv()
LIST = pd.DataFrame([(ORDERS[i], ITEMS[j]) for i, j in np.argwhere(A)], columns=["order", "item"])
PAIRS = LIST.to_csv(index=False)
LINES = [",".join(np.array(ITEMS)[row]) for row in A]
LISTS = [line.split(",") for line in LINES]
PADDED = pd.DataFrame(LISTS)
BASKETS = "\n".join(LINES) + "\n"


def dense(data):
    return data.matrix.toarray() if sparse.issparse(data.matrix) else data.matrix


def spelled(yes, no):
    return FRAME.map(lambda one: yes if one else no).to_csv()


def padded(line, filler):
    return line + f",{filler}" * (5 - line.count(","))


SAME = {
    "wide": WIDE,
    "wide, titled and totalled": f"Sales\n\n{WIDE}Total,{','.join(map(str, A.sum(0)))}\n",
    "wide, True and False": FRAME.to_csv(),
    "wide, 1,0 and 0,0": FRAME.astype(float).to_csv(sep=";", decimal=","),
    "wide, yes and no": spelled("Yes", "no"),
    "wide, ticks": spelled("x", ""),
    "wide, from PostgreSQL": spelled("t", "f"),
    "wide, from REDCap": spelled("Checked", "Unchecked"),
    "wide, plus and minus": spelled("+", "-"),
    "wide, beside a column of F and M": FRAME.assign(sex=list("FFFFFFFFFMMMMM")).to_csv(),
    "pairs": PAIRS,
    "pairs, no header": PAIRS.split("\n", 1)[1],
    "pairs, tabs": LIST.to_csv(index=False, sep="\t"),
    "pairs, titled and totalled": f"Sales\nExported,today\n\n{PAIRS}Total,{A.sum()}\n",
    "pairs, item first": LIST[["item", "order"]].to_csv(index=False),
    "pairs, listed twice": PAIRS + PAIRS.split("\n", 1)[1],
    "pairs, with more columns": LIST.assign(price=2.5, shop="Bern").to_csv(index=False),
    "pairs, other spellings": PAIRS.replace("eggs", " EGGS", 1).replace("é", "e\u0301", 1),
    "pairs, missing item": PAIRS + "order 3,NA\n",
    "pairs, a basket in a cell": "".join(f'{i},"{line}"\n' for i, line in enumerate(LINES)),
    "baskets": BASKETS,
    "baskets, spaces": BASKETS.replace(",", ", ").replace("\n", "  \r\n"),
    "baskets, semicolons": BASKETS.replace(",", ";"),
    "baskets, padded": "\n".join(padded(line, "") for line in LINES),
    "baskets, title": "Saturday's sales\n\n" + BASKETS,
    "baskets, header": "Item 1,Item 2,Item 3,Item 4\n" + BASKETS,
    "baskets, named": "\n".join(map(",".join, zip(ORDERS, LINES, strict=True))),
    "baskets, counted": "\n".join(f"{line.count(',') + 1},{line}" for line in LINES),
    "baskets, from pandas": PADDED.to_csv(),
    "baskets, from pandas without the index": PADDED.to_csv(index=False),
    "baskets, from pandas with any index": PADDED.set_axis(range(28, 0, -2)).to_csv(),
    "baskets, from R": PADDED.add_prefix("V").to_csv(na_rep="NA", quoting=csv.QUOTE_ALL),
    "baskets, each in quotes": "\n".join(f'"{line}"' for line in LINES),
    "baskets, from arules": "\n".join(" ".join(f'"{item}"' for item in each) for each in LISTS),
    "baskets, as arules' data frame": pd.DataFrame(
        {"items": [f"{{{line}}}" for line in LINES], "transactionID": ORDERS}
    ).to_csv(quoting=csv.QUOTE_ALL),
    "baskets, lists in cells": pd.Series(LISTS, ORDERS).to_csv(),
    "baskets, arrays in cells": pd.Series(map(np.array, LISTS), ORDERS).to_csv(),
    "baskets, sets in cells": pd.DataFrame({"itemsets": map(frozenset, LISTS)}).to_csv(),
    "baskets, printed lists": "\n".join(map(str, LISTS)),
    "baskets, SPMF": "@CONVERTED_FROM_TEXT\n"
    + "".join(f"@ITEM={j + 1}={item}\n" for j, item in enumerate(ITEMS))
    + "% a note\n"
    + "".join(" ".join(map(str, np.flatnonzero(row) + 1)) + "\n" for row in A),
    "pairs, from arules": LIST.to_csv(index=False, header=False, sep=" ", quoting=csv.QUOTE_ALL),
    "wide, from mlxtend": FRAME.reset_index(drop=True).to_csv(),
}


@pytest.mark.parametrize("name", SAME)
def test_same_matrix(saved, name):
    data = read_binary(saved(SAME[name]))
    assert data.reading["layout"] == name.split(",")[0]
    assert data.column_names == ITEMS
    assert_array_equal(dense(data), A)
    assert sparse.issparse(data.matrix) != name.startswith("wide")


@pytest.mark.parametrize(
    "name",
    [
        "wide",
        "pairs",
        "baskets, named",
        "baskets, as arules' data frame",
        "baskets, lists in cells",
    ],
)
def test_rows_keep_their_names(saved, name):
    assert read_binary(saved(SAME[name])).row_names == ORDERS


@pytest.mark.parametrize("frame", [FRAME.reset_index(), LIST], ids=["wide", "pairs"])
@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_workbooks_and_parquet(tmp_path, frame, suffix):
    path = tmp_path / f"t.{suffix}"
    (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(path, index=False)
    data = read_binary(path)
    assert (data.row_names, data.column_names) == (ORDERS, ITEMS)
    assert_array_equal(dense(data), A)


@pytest.mark.parametrize(("yes", "no", "binarize"), [(1, 0, None), ("Yea", "Nay", None), (7, 0, 0)])
def test_a_list_of_nearly_every_pair_is_read_by_its_answers(saved, yes, no, binarize):
    votes = FRAME.stack().map({True: yes, False: no}).rename_axis(["member", "bill"])
    votes = votes.reset_index(name="vote").assign(senior=lambda v: 1 * (v["member"] < "order 4"))
    path, pairs = saved(votes[1:].to_csv(index=False)), ("member", "bill")
    data, expected = read_binary(path, pairs=pairs, binarize=binarize), A.astype(float)
    expected[0, 0] = np.nan
    assert_array_equal(data.matrix, expected)
    assert np.isnan(data.aligned(["jam", "figs"]).matrix).all(axis=0).tolist() == [False, True]
    assert read_binary(path, ReadOptions(ignore=["vote"]), pairs=pairs).count_ones() == A.size - 1


def test_baskets_of_numbers(saved):
    text = "".join(" ".join(map(str, np.flatnonzero(row) * 3)) + " \n" for row in A)
    data = read_binary(saved(text, "t.dat"))
    assert data.column_names == ["0", "3", "6", "9", "12", "15"]
    assert_array_equal(dense(data), A)


@pytest.mark.parametrize("index", [True, False])
def test_item_numbers_that_pandas_padded_and_made_floats(saved, index):
    frame = pd.DataFrame([np.flatnonzero(row) + 2 for row in A])
    data = read_binary(saved(frame.to_csv(index=index)))
    assert data.column_names == ["2", "3", "4", "5", "6", "7"]
    assert_array_equal(dense(data), A)


def test_oranges_baskets_have_amounts(saved):
    text = BASKETS.replace(",", ", ").replace("eggs", "eggs=6").replace("\n", ", salt=0 | yes\n")
    data = read_binary(saved(text, "t.basket"))
    assert data.column_names == ITEMS
    assert_array_equal(dense(data), A)


def test_a_parquet_column_of_lists(tmp_path):
    pd.DataFrame({"order": ORDERS, "items": LISTS}).to_parquet(tmp_path / "t.parquet")
    data = read_binary(tmp_path / "t.parquet")
    assert (data.row_names, data.column_names) == (ORDERS, ITEMS)
    assert_array_equal(dense(data), A)


def test_an_order_may_take_two_columns(saved):
    number = LIST["order"].str[6:].astype(int)
    visits = {"Member": 100 + number // 3, "Date": number % 3 + 1, "Item": LIST["item"]}
    frame = pd.DataFrame(visits).assign(Date=lambda f: f["Date"].map("0{}-03-2020".format))
    path = saved(frame.assign(Shop=np.where(number < 4, "Bern", "Chur")).to_csv(index=False))
    with pytest.raises(ValueError, match="--pairs MEMBER,DATE ITEM"):
        read_binary(path)
    for pairs in (("Member,Date", "Item"), ("member, date", "item"), ("1,2", "3")):
        data = read_binary(path, pairs=pairs, labels="Shop")
        assert_array_equal(dense(data), A)
        assert data.row_names[1] == "100 / 02-03-2020"
        assert data.row_labels == ["Bern"] * 4 + ["Chur"] * 10
    with pytest.raises(ValueError, match="'Date' changes within an order"):
        read_binary(path, pairs=("Member", "Item"), labels="Date")


def test_baskets_that_pandas_padded(saved):
    text = "0,1,2,3,4,5\n" + "\n".join(padded(line, "nan") for line in LINES)
    assert_array_equal(dense(read_binary(saved(text), layout="baskets")), A)


def test_codes_that_differ_in_case_stay_apart(saved):
    assert read_binary(saved("1,aB3\n1,Ab3\n2,aB3\n")).matrix.shape == (2, 2)


def test_columns_called_x_and_y_are_a_header(saved):
    data = read_binary(saved("x,y,n\n1,0,1\n0,1,1\n0,0,1\n"))
    assert (data.column_names, len(data.matrix)) == (["x", "y", "n"], 3)


def test_among_zeros_an_empty_cell_is_missing(saved):
    data = read_binary(saved("a,b,c\n1,,0\n0,1,?\n9,0,1\n"), ReadOptions(missing=["9"]))
    assert_array_equal(data.matrix, [[1, np.nan, 0], [0, 1, np.nan], [np.nan, 0, 1]])


@pytest.mark.parametrize(("one", "zero", "threshold"), [(3, 0, 0), (255, 0, 0), (2, 1, 1)])
def test_other_values_need_binarize(saved, one, zero, threshold):
    path = saved(spelled(one, zero))
    with pytest.raises(ValueError, match="--binarize"):
        read_binary(path)
    assert_array_equal(read_binary(path, binarize=threshold).matrix, A)


def test_a_list_with_amounts_is_never_guessed_at(saved):
    text = "".join(f"{i},{j},{A[i, j] * 2}\n" for i, j in np.ndindex(A.shape))
    for binarize in (None, 0):
        with pytest.raises(ValueError, match="--pairs ORDER ITEM"):
            read_binary(saved("user,film,stars\n" + text), binarize=binarize)


def test_pairs_by_name_and_by_position(saved):
    path = saved(LIST.set_axis(["who", "what"], axis=1).assign(n=2).to_csv())
    for pairs in (("Who", "what"), ("2", "3")):
        assert_array_equal(dense(read_binary(path, pairs=pairs)), A)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PAIRS + ",tea\n", "has an item and nothing that it belongs to"),
        (PAIRS + "order 3,salt, coarse\n", "has more than two cells"),
        ("1,tea\n2,jam\n3,tea\n", "no value of the first column comes twice"),
        ("@CONVERTED_FROM_TEXT\n1 -1 2 3 -1 -2\n", "SPMF sequences"),
        (WIDE.replace(",1", ",l", 1), "'l' in cell"),
    ],
)
def test_messages(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_binary(saved(text))


def test_matrix_market_from_10x(tmp_path, saved):
    scipy.io.mmwrite(tmp_path / "counts.mtx", sparse.coo_array(A.T * 3))
    path = saved(gzip.compress((tmp_path / "counts.mtx").read_bytes()), "matrix.mtx.gz")
    saved("".join(f"ID{j}\t{item}\tGene\n" for j, item in enumerate(ITEMS)), "features.tsv")
    saved(gzip.compress("\n".join(ORDERS).encode()), "barcodes.tsv.gz")
    row, column = np.argwhere(A.T)[0] + 1
    with pytest.raises(ValueError, match=f"3 in row {row}, column {column}.*--binarize"):
        read_binary(path)
    data = read_binary(path, binarize=0).transposed()
    assert (data.row_names, data.column_names) == (ORDERS, ITEMS)
    assert_array_equal(dense(data), A)


def test_a_vast_sparse_matrix_stays_sparse_and_a_false_claim_is_refused(saved):
    start = "%%MatrixMarket matrix coordinate pattern general\n"
    data = read_binary(saved(start + "900000 800000 3\n1 1\n1 1\n900000 7\n", "t.mtx"))
    assert (data.matrix.shape, data.count_ones()) == ((900_000, 800_000), 2)
    with pytest.raises(MemoryError, match="GB of memory"):
        read_binary(saved(start + "900000 800000 500000000000\n1 1\n", "t.mtx"))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_h5ad(tmp_path, store):
    anndata = pytest.importorskip("anndata")
    names = pd.DataFrame(index=ORDERS), pd.DataFrame(index=ITEMS)
    cells = anndata.AnnData(store(~A * 1.0), *names, layers={"counts": store(A * 4.0)})
    cells.write_h5ad(path := tmp_path / "t.h5ad")
    assert_array_equal(dense(read_binary(path)), ~A)
    data = read_binary(path, ReadOptions(sheet="counts"), binarize=0)
    assert (data.row_names, data.column_names) == (ORDERS, ITEMS)
    assert sparse.issparse(data.matrix) == (store is not np.asarray)
    assert_array_equal(dense(data), A)


def test_h5ad_in_the_layout_of_anndata_0_6(tmp_path):
    pytest.importorskip("anndata")
    with pytest.importorskip("h5py").File(tmp_path / "t.h5ad", "w") as file:
        file["X"] = A.astype(np.float32)
        for key, names in (("obs", ORDERS), ("var", list("abcdef"))):
            file[key] = np.array([(name.encode(),) for name in names], [("index", "S16")])
    data = read_binary(tmp_path / "t.h5ad")
    assert data.row_names == ORDERS
    assert_array_equal(dense(data), A)


def test_sparse_numpy_and_matlab_files(tmp_path):
    sparse.save_npz(tmp_path / "t.npz", sparse.csr_array(A))
    scipy.io.savemat(tmp_path / "t.mat", {"A": sparse.csc_array(A)})
    for name in ("t.npz", "t.mat"):
        assert_array_equal(read_binary(tmp_path / name).matrix.toarray(), A)


@pytest.mark.parametrize("name", ["t.mtx", "t.h5ad"])
def test_damaged_files(saved, name):
    if name == "t.h5ad":
        pytest.importorskip("anndata")
    with pytest.raises(ValueError, match="damaged, or it is not"):
        read_binary(saved(WIDE, name))


def test_order_lines_with_flags_are_not_a_wide_table_of_the_flags(saved):
    path = saved(
        "order,item,qty,promo\n" + "".join(f"{i // 3},p{i % 7},1,{i % 2}\n" for i in range(40))
    )
    with pytest.raises(ValueError, match="--pairs"):
        read_binary(path)
    assert read_binary(path, pairs=("order", "item")).matrix.shape == (14, 7)
