import os
import random
from contextlib import suppress

import pytest

from faultbench.config.loader import dump_config, load_config
from faultbench.errors import InputError

IRIS = "dataset: {builtin: iris}\n"
FULL = """\
dataset:
  path: [a.csv, {path: ../b.csv, label: 1}]
  label: NO
  normal: [true, None]
  ignore: [101, 1e-4, 'null', 007, 1.10, 10:30, 2024-01-31, Temp °C]
  ordered: yes
  separator: tab
denoise: {wavelet: db5, components: 3}
classifier: {C: [1e-4, 1], limit: weighted}
optimizer: ga
weights: {β: 0.5}
"""


@pytest.fixture
def load(tmp_path):
    def load(text, *overrides):
        path = tmp_path / "config.yaml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_config(path, overrides)

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_mean_what_was_typed(load, encoding):
    config = load(FULL.encode(encoding))
    assert (config.dataset.label, config.dataset.normal, config.dataset.ordered) == (
        "NO",
        ["true", "None"],
        True,
    )
    assert config.dataset.ignore == ["101", "1e-4", "null", "007", "1.10", "10:30", "2024-01-31", "Temp °C"]
    assert (config.classifier.C, config.optimizer.name, config.weights.beta) == ([1e-4, 1], "ga", 0.5)


def test_a_dump_loads_back_equal(load):
    config = load(FULL)
    assert "population: 50" in dump_config(config)
    assert load(dump_config(config)) == config


def test_paths_start_at_the_config_but_typed_ones_at_the_working_folder(load, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    first, second = load(FULL).dataset.path
    assert (first, second.path) == (tmp_path / "a.csv", tmp_path.parent / "b.csv")
    assert load(FULL, "dataset.path=c.csv").dataset.path == tmp_path / "work/c.csv"
    assert load("dataset: a.csv", "dataset.label=q").dataset.path == tmp_path / "a.csv"


def test_overrides_work_on_short_forms(load):
    config = load(FULL, "optimizer.population=10", "classifier=mddm", "weights.beta=1", "dataset.decimal=,")
    assert (config.optimizer.name, config.optimizer.population) == ("ga", 10)
    assert (config.classifier.name, config.weights.beta, config.dataset.decimal) == ("mddm", 1, ",")
    assert load(FULL, "classifier.limit.false_alarm=0.02").classifier.limit.false_alarm == 0.02
    assert load(FULL, "denoise=null").denoise is None
    with pytest.raises(InputError, match="write key=value"):
        load(FULL, "seed")


def test_a_block_with_no_keys_means_its_defaults(load):
    assert load(IRIS + "optimizer:\n#  name: ga\n") == load(IRIS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n", "holds no `key: value` lines"),
        ('"a";"b"\n1;2\n', "this is not YAML. `faultbench init DATA`"),
        ("dataset: {label: q}", "needs a `path`"),
        ("seed: 1", "dataset: this key is required"),
        (IRIS + "seed: 1\nseed: 2", "line 3: 'seed' is given twice, first on line 2"),
        (IRIS + "optimiser: ga", "optimiser: unknown key; did you mean 'optimizer'"),
        (IRIS + "label: q", "belongs indented under 'dataset'"),
        (IRIS + "kind: detect", "did you mean 'detection'"),
        (IRIS + "weights: {a1: -1}", "weights.a1: should be greater than or equal to 0; it is -1$"),
        (IRIS + "denoise: {wavelet: db55}", "denoise: 'db55' is not a discrete wavelet"),
        (
            IRIS + "denoise: {components: x}",
            "components: expected 'kaiser' or 'all' or a whole number, not 'x'$",
        ),
        (
            IRIS + "classifier: {limit: {false_alarm: 2}}",
            r"yaml: classifier\.limit\.false_alarm: should be less",
        ),
        (IRIS + "seed: x\nvalidation: {folds: 1}", "has 2 problems"),
        (IRIS + "weights:\n\ta1: 1", "line 3: YAML does not allow a tab"),
        ('dataset: {path: "C:\\data.csv"}', "use single quotes"),
        (IRIS + "seed: !!python/object/apply:os.getpid []", "line 2"),
        ("a: " + "[" * 5000, "nested more than"),
        ("a: &a [*a]", "aliases expand"),
        (
            "a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)),
            "aliases expand",
        ),
        ("#" * 1_000_001, "too large for a config"),
    ],
    ids=lambda value: value[-24:],
)
def test_faults_are_named(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"none\.yaml: No such file"):
        load_config(tmp_path / "none.yaml")


def test_damaged_configs_give_a_config_or_an_input_error(load):
    pieces = [
        *":-[]{},#&*!|>'\"%?\t\n \0~",
        "",
        "<<: ",
        "!!int ",
        "!!set ",
        "1e999",
        "null",
        "&a ",
        "*a",
        "9" * 400,
    ]
    keys = [
        "dataset",
        "dataset.path",
        "kind",
        "optimizer.name.x",
        "classifier.C",
        "weights",
        "seed",
        "denoise",
    ]
    chance, rounds, loaded = random.Random(0), int(os.environ.get("FAULTBENCH_FUZZ_ROUNDS", "300")), 0
    for _ in range(rounds):
        text = FULL
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.randrange(6) :]
        overrides = [f"{key}={chance.choice(pieces)}" for key in chance.sample(keys, chance.randrange(2))]
        with suppress(InputError):
            config = load(text, *overrides)
            assert load(dump_config(config)) == config
            loaded += 1
    assert loaded > rounds / 10
