import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from robustmf._files import manifest
from robustmf._files.outputs import is_done, replacing, staged

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and limits")


def put(folder, *names, text="theirs"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write_run(folder, *names, text="ours", **options):
    with staged(folder, **options) as stage:
        put(stage, *names, text=text)


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text() if path.is_file() else None
        for path in folder.rglob("*")
        if path.name != manifest.NAME
    }


@pytest.mark.parametrize("theirs", ["masks/1.png", "masks", "masks/1.png/inside"])
def test_a_users_file_in_the_way_is_refused_and_nothing_changes(tmp_path, theirs):
    write_run(tmp_path, "report.html", "model.npz")
    put(tmp_path, theirs)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="robustmf did not write it"):
        write_run(tmp_path, "report.html", "masks/1.png", text="new")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["cleaned.csv", "report.html"])
def test_a_known_name_is_refused_before_any_work(tmp_path, name):
    put(tmp_path, name)
    with pytest.raises(ValueError, match=name), staged(tmp_path, writes=["cleaned.csv"]):
        pytest.fail("the work began")


def test_an_edited_result_is_the_users(tmp_path):
    write_run(tmp_path, "cleaned.csv", "model.npz")
    put(tmp_path, "cleaned.csv", text="mine")
    with pytest.raises(ValueError, match="changed since"):
        write_run(tmp_path, "cleaned.csv")
    write_run(tmp_path, "report.html")
    assert contents(tmp_path) == {"cleaned.csv": "mine", "report.html": "ours"}


def test_a_second_run_clears_the_first_even_in_a_copy(tmp_path):
    write_run(tmp_path / "a", "cleaned.csv", "model.npz", "masks/1.png")
    write_run(tmp_path / "a", "evaluation.json", add=True)
    assert len(contents(tmp_path / "a")) == 5
    put(tmp_path / "a", "notes.txt")
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copy)
    write_run(copy, "cleaned.csv", text="new")
    assert contents(copy) == {"cleaned.csv": "new", "notes.txt": "theirs"}


def test_an_earlier_result_that_is_an_input_stays(tmp_path):
    write_run(tmp_path, "model.npz", "cleaned/1.png")
    inputs = [tmp_path / "model.npz", tmp_path / "cleaned"]
    write_run(tmp_path, "report.html", inputs=inputs)
    assert set(contents(tmp_path)) == {"model.npz", "cleaned", "cleaned/1.png", "report.html"}
    with pytest.raises(ValueError, match="overwrite the input"):
        write_run(tmp_path, "model.npz", inputs=inputs)


@pytest.mark.parametrize("record", ["outside", "[1]", "{"])
def test_a_bad_record_removes_nothing(tmp_path, record):
    put(tmp_path, "data.csv", "out/own.csv")
    if record == "outside":
        names = dict.fromkeys(["../data.csv", str(tmp_path / "data.csv")])
        files = dict.fromkeys(names, manifest.digest(tmp_path / "data.csv"))
        record = json.dumps({"files": files, "run": ""})
    put(tmp_path / "out", manifest.NAME, text=record)
    write_run(tmp_path / "out", "report.html")
    assert set(contents(tmp_path)) == {"data.csv", "out", "out/own.csv", "out/report.html"}


def test_a_folder_from_the_first_release_is_recognised(tmp_path):
    put(tmp_path, "outliers.csv", "cleaned.csv", "model.npz", "cleaned.xlsx", "events.csv")
    put(tmp_path, "summary.json", text='{"flagged_cells": 3}')
    put(tmp_path, "report.html", text="<footer>Made by robustmf 0.1.0.</footer>")
    written = (tmp_path / "report.html").stat().st_mtime
    os.utime(tmp_path / "outliers.csv", (written + 600,) * 2)  # Edited afterwards.
    os.utime(tmp_path / "cleaned.xlsx", (written - 600,) * 2)  # There before.
    write_run(tmp_path, "report.html", "cleaned.csv")
    theirs = dict.fromkeys(["outliers.csv", "cleaned.xlsx", "events.csv"], "theirs")
    assert contents(tmp_path) == theirs | {"report.html": "ours", "cleaned.csv": "ours"}


def test_a_run_is_done_until_its_input_settings_or_files_change(tmp_path):
    put(tmp_path, "clip")
    out, inputs, settings = tmp_path / "out", [tmp_path / "clip"], {"roi": (1, 2)}
    assert not is_done(out, inputs, settings)
    write_run(out, "mask.mkv", inputs=inputs, settings=settings)
    write_run(out, "evaluation.json", add=True)
    assert is_done(out, inputs, settings)
    assert not is_done(out, inputs, {"roi": None})
    (out / "mask.mkv").rename(out / "moved")
    assert not is_done(out, inputs, settings)
    (out / "moved").rename(out / "mask.mkv")
    put(tmp_path, "clip", text="a longer clip")
    assert not is_done(out, inputs, settings)


def test_a_named_file_is_replaced_whole_or_not_at_all(tmp_path):
    put(tmp_path, "model")
    with pytest.raises(KeyError), replacing(tmp_path / "model") as partial:
        partial.write_text("half")
        raise KeyError
    assert contents(tmp_path) == {"model": "theirs"}
    with replacing(tmp_path / "model") as partial:
        partial.write_text("new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["new"]


def command_that(does, folder, before=""):
    """Run the real `main` on a command that runs the code `does` with a `stage` to write in."""
    code = f"""
import os, pathlib, resource, signal, xlsxwriter
from robustmf import cli
from robustmf._files.outputs import staged
@cli.app.command()
def probe():
    with staged(pathlib.Path("new/out")) as stage:
        (stage / "first").touch()
        {does}
{before}
cli.main()
"""
    command = [sys.executable, "-c", code, "probe"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stderr.splitlines(), list(contents(folder))


@posix_only
@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
def test_a_signal_is_one_line_and_leaves_nothing(tmp_path, name):
    default = f"signal.signal(signal.{name}, signal.SIG_DFL)"
    outcome = command_that(f"signal.raise_signal(signal.{name})", tmp_path, default)
    assert outcome == (128 + signal.Signals[name], [f"error: stopped by {name}"], [])


@posix_only
def test_nohup_is_respected(tmp_path):
    ignore = "signal.signal(signal.SIGHUP, signal.SIG_IGN)"
    status, errors, files = command_that("signal.raise_signal(signal.SIGHUP)", tmp_path, ignore)
    assert (status, errors, "new/out/first" in files) == (0, [], True)


@posix_only
def test_running_out_of_room_in_a_workbook_is_one_line_and_leaves_nothing(tmp_path):
    write = "xlsxwriter.Workbook(stage / 'a.xlsx', {'in_memory': True}).close()"
    outcome = command_that(write, tmp_path, "resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))")
    assert outcome == (1, ["error: the results could not be written: File too large"], [])
