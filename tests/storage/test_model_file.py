import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

from benchmarks.monitoring import model_for
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.storage.model_file import SavedModel, load_model, save_model
from tests.support import planted

DATA = planted(faults=0, variables=3, ordered=True)


@pytest.fixture(scope="module")
def model():
    return model_for(DATA, denoise={"wavelet": "haar", "level": 1}, classifier="mddm")


@pytest.fixture
def saved(model, tmp_path):
    save_model(tmp_path / "model.zip", SavedModel("detection", model, DatasetSpec(time="stamp")))
    return tmp_path / "model.zip"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for member, content in members.items():
            archive.writestr(member, change(content) if member == name else content)


def test_a_stored_model_gives_the_same_verdicts(model, saved):
    loaded = load_model(saved.parent)
    assert loaded.model.score(DATA.values).score == pytest.approx(model.score(DATA.values).score, rel=1e-12)
    assert loaded.dataset.time == "stamp"


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite(saved, "model.json", lambda text: text.replace(b'"format": 2', b'"format": 3'))
    with pytest.raises(InputError, match="newer faultbench"):
        load_model(saved)


def test_foreign_files_are_named_as_such(tmp_path):
    (tmp_path / "text.zip").write_text("a,b\n1,2\n")
    np.savez(tmp_path / "arrays.npz", a=np.ones(3))
    for name in ("text.zip", "arrays.npz"):
        with pytest.raises(InputError, match="not a faultbench model"):
            load_model(tmp_path / name)
    with pytest.raises(InputError, match="no such model"):
        load_model(tmp_path)


def test_loading_never_runs_code(saved, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    array = io.BytesIO()
    np.save(array, np.array([Trap()], object), allow_pickle=True)
    for content in (array.getvalue(), pickle.dumps(Trap())):
        rewrite(saved, "arrays/0.npy", lambda _, content=content: content)
        with pytest.raises(InputError, match="damaged"):
            load_model(saved)
    assert not (tmp_path / "ran").exists()


def test_a_file_that_unpacks_past_the_limit_is_refused(saved):
    rewrite(saved, "model.json", lambda text: text + b" " * 2**26)
    with pytest.raises(InputError, match="limit"):
        load_model(saved)


def test_damaged_bytes_give_the_same_model_or_a_clear_error(model, saved):
    rng, whole, refused = np.random.default_rng(0), saved.read_bytes(), 0
    for attempt in range(300):
        damaged = bytearray(whole[: rng.integers(len(whole))] if attempt % 5 == 0 else whole)
        for at in rng.integers(len(damaged), size=2):
            damaged[at] ^= 1 << rng.integers(8)
        saved.write_bytes(damaged)
        try:
            scores = load_model(saved).model.score(DATA.values).score
        except InputError:
            refused += 1
        else:
            assert scores == pytest.approx(model.score(DATA.values).score)
    assert 200 < refused < 300


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_edited_document_gives_a_working_model_or_a_clear_error(saved):
    rng, whole, refused = np.random.default_rng(0), saved.read_bytes(), 0
    junk = [None, -1, 0, 10**12, 1e308, "text", [], {}, {"$array": "arrays/1.npy"}, {"$array": "none"}]

    def edit(text):
        node = document = json.loads(text)
        while True:
            key = rng.choice(list(node)) if isinstance(node, dict) else rng.integers(len(node))
            if not isinstance(node[key], dict | list) or not node[key] or rng.random() < 0.05:
                node[key] = junk[rng.integers(len(junk))]
                return json.dumps(document)
            node = node[key] if node is not document or rng.random() < 0.1 else document["model"]

    for _ in range(600):
        saved.write_bytes(whole)
        rewrite(saved, "model.json", edit)
        try:
            assert len(load_model(saved).model.score(DATA.values).alarm) == len(DATA)
        except InputError:
            refused += 1
    assert 200 < refused < 600
