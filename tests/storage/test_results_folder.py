import errno
import os
from contextlib import nullcontext
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from faultbench.errors import InputError
from faultbench.storage.results_folder import Manifest, ResultsFolder
from tests.processes import KILLED, status_if_killed_at
from tests.support import files_in

OLD, NEW = {"result.json": "old", "a.csv": "old", "gone.csv": "old"}, {"result.json": "new", "a.csv": "new"}


def opened(path, fingerprint="1", name="plant", replace=False):
    return ResultsFolder(path, Manifest(command="run", name=name, fingerprint=fingerprint), [], replace)


def write(path, files, **identity):
    with opened(path, **identity) as folder:
        for name, text in files.items():
            (folder.staging / name).write_text(text)
        folder.commit()
    return folder.notes


def visible(path):
    return {file.name: file.read_text() for file in path.iterdir() if file.is_file() and file.name[0] != "."}


def test_the_same_experiment_replaces_its_own_files_and_no_others(tmp_path):
    write(tmp_path / "out", OLD)
    (tmp_path / "out/notes.txt").write_text("mine")
    assert write(tmp_path / "out", NEW) == []
    assert visible(tmp_path / "out") == NEW | {"notes.txt": "mine"}
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_different_results_and_edited_files_are_kept(tmp_path):
    out = tmp_path / "out"
    write(out, OLD)
    [note] = write(out, NEW, fingerprint="2")
    assert str(out / "earlier/1") in note
    assert (visible(out), visible(out / "earlier/1")) == (NEW, OLD)
    (out / "a.csv").write_text("annotated")
    write(out, NEW, fingerprint="2")
    assert visible(out / "earlier/2") == {"a.csv": "annotated"}


def test_another_experiments_folder_needs_replace(tmp_path):
    write(tmp_path / "out", OLD)
    with pytest.raises(InputError, match="another experiment"):
        write(tmp_path / "out", NEW, name="other", fingerprint="2")
    write(tmp_path / "out", NEW, name="other", fingerprint="2", replace=True)
    assert visible(tmp_path / "out/earlier/1") == OLD


def test_in_the_working_directory_a_users_file_is_never_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("mine")
    with pytest.raises(InputError, match="not written by faultbench"):
        write(Path(), NEW, replace=True)
    assert files_in(tmp_path) == {"a.csv": b"mine"}
    write(Path(), {"result.json": "new"})
    assert visible(tmp_path) == {"a.csv": "mine", "result.json": "new"}


def test_two_runs_cannot_share_a_folder(tmp_path):
    with opened(tmp_path / "out"), pytest.raises(InputError, match="another run"):
        write(tmp_path / "out", NEW)


def test_a_full_disk_leaves_the_earlier_results(tmp_path, monkeypatch):
    write(tmp_path / "out", OLD)
    before = files_in(tmp_path)

    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match="No space"):
        write(tmp_path / "out", NEW, fingerprint="2")
    assert files_in(tmp_path) == before


def test_a_kill_at_any_step_of_publishing_loses_nothing_and_is_mended(tmp_path):
    for step in count():
        out = tmp_path / str(step) / "out"
        write(out, OLD)
        steps = ("rename", "replace", "unlink", "rmdir")
        status = status_if_killed_at(step, steps, partial(write, out, NEW, fingerprint="2"))
        assert visible(out) in (OLD, NEW) or "result.json" not in visible(out)
        assert visible(out) == OLD or visible(out / "earlier/1") == OLD
        with opened(out, fingerprint="2"):
            assert visible(out) in (OLD, NEW)
        if status != KILLED:
            break
    assert status == 0 and step > 5


def test_a_file_that_is_open_elsewhere_leaves_the_earlier_results_whole(tmp_path, monkeypatch):
    write(tmp_path / "out", OLD)
    before, real = files_in(tmp_path), os.replace

    def as_on_windows(source, target):
        if Path(target) == tmp_path / "out/a.csv":
            raise PermissionError(errno.EACCES, "in use")
        real(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    monkeypatch.setattr("time.sleep", lambda _: None)
    with pytest.raises(InputError, match=r"a\.csv is open in another program"):
        write(tmp_path / "out", NEW, fingerprint="2")
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("refusals", [2, 20], ids=["for a moment", "for longer"])
def test_a_reader_that_comes_while_publishing_stops_no_later_commit(tmp_path, monkeypatch, refusals):
    write(tmp_path / "out", OLD)
    real, calls = os.replace, count()

    def as_on_windows(source, target):
        if source != target and Path(target).name == "a.csv" and next(calls) < refusals:
            raise PermissionError(errno.EACCES, "in use")
        real(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    monkeypatch.setattr("time.sleep", lambda _: None)
    with opened(tmp_path / "out") as folder:
        for text in ("first", "second"):
            for name in NEW:
                (folder.staging / name).write_text(text)
            with pytest.raises(PermissionError) if (refusals, text) == (20, "first") else nullcontext():
                folder.commit()
    assert visible(tmp_path / "out") == dict.fromkeys(NEW, "second")


def test_configs_of_one_name_in_two_folders_never_share_results(cli, tmp_path):
    for line in "ab":
        Path(line).mkdir()
        Path(line, "plant.yaml").write_text(
            "dataset: {builtin: iris}\noptimizer: none\nvalidation: {outer_folds: 0}"
        )
    assert [cli("run", f"{line}/plant.yaml", "--jobs", 1).status for line in "abb"] == [0, 0, 0]
    assert sorted(path.name for path in Path("results").iterdir()) == ["b_plant", "plant"]
    assert not list(Path("results").glob("*/earlier"))
    assert "another experiment" in cli("run", "b/plant.yaml", "--out", "results/plant").err
