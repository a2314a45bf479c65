"""The commands and programs in the docs run as written, and their links lead somewhere."""

import inspect
import re
import shlex
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest

import faultbench
from faultbench.config.kinds import KINDS
from faultbench.config.loader import load_config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


def anchor_of(title):
    return re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")


def run_commands(cli, page):
    """Blocks marked `bash` install the project or start a cluster, which .ci/run and other tests do."""
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("faultbench "):
            ran = cli(*shlex.split(line, comments=True)[1:])
            assert ran.status == 0, (line, ran.err)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_commands_run(cli, page):
    if page.name in ("README.md", "data-files.md"):  # they speak of the reader's own files
        for seed, name in enumerate(("plant.csv", "new_rows.csv")):
            assert cli("simulate", "injection", "--out", name, "--seed", seed).status == 0
    if page.name == "compare.md":
        Path("mine.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
        Path("study.yaml").write_text(blocks(page, "yaml")[0], encoding="utf-8")
    run_commands(cli, page)
    if page.name == "compare.md":
        assert "none-worst" in pd.read_csv("ranking/ranks.csv")["method"].tolist()
        assert Path("ranking/critical_difference.pdf").exists()
        climbed = cli("run", "iris.yaml", "--plugin", "mine.py", "--set", "optimizer=climb", "--jobs", 1)
        assert climbed.result("results/iris")["objective"] == 0.125
    if page.name == "wind-farm.md":
        longest = pd.read_csv("watch/episodes.csv").sort_values("length").iloc[-1]
        assert (longest["turbine"], longest["time"][:10]) == ("R80711", "2015-07-26")
        assert longest["length"] > 1.8 * 144
        before, after = (pd.read_csv(f"{folder}/episodes.csv") for folder in ("watch", "again"))
        days = [set(each["turbine"] + " " + each["time"].str[:10]) for each in (before, after)]
        assert "R80721 2015-07-27" in days[0] - days[1]
        assert "R80711 2015-07-26" in days[1]
    if page.name == "monitoring.md":
        last = pd.read_csv("results/monitor_tennessee_fault4/episodes.csv").iloc[-1]
        assert (last["start"], last["length"]) == (161, 160)
        assert last["cause"].startswith("reactor_coolant_valve")


def test_programs_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for program in blocks(ROOT / "docs/python.md", "python"):
        exec(program, {})
    first, second = capsys.readouterr().out.splitlines()
    assert first.startswith("['petal_length']")
    assert float(second) > 0.85


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", linked.read_text(encoding="utf-8"))
            assert anchor in map(anchor_of, titles)


def test_configs_load(tmp_path):
    shown = [text for page in PAGES for text in blocks(page, "yaml") if re.search(r"(?m)^dataset:", text)]
    assert len(shown) >= 4
    for text in shown:
        (tmp_path / "shown.yaml").write_text(text, encoding="utf-8")
        assert load_config(tmp_path / "shown.yaml").dataset.path


@pytest.mark.parametrize("kind", KINDS)
def test_every_key_is_in_the_reference(kind):
    pages = [ROOT / "docs" / f"{name}.md" for name in ("config", "data-files", kind)]
    text = "".join(page.read_text(encoding="utf-8") for page in pages if page.exists())
    schema = resolve_name(KINDS[kind].config).model_json_schema()
    keys = {key for block in (schema, *schema["$defs"].values()) for key in block["properties"]}
    assert [key for key in sorted(keys) if not re.search(rf"(?m)(^|[`{{. ]){key}[`:,.}}]", text)] == []


@pytest.mark.parametrize("name", faultbench.__all__)
def test_every_public_name_is_in_the_reference(name):
    public = getattr(faultbench, name)
    words = [name] if public is faultbench.InputError else [name, *inspect.signature(public).parameters]
    if hasattr(public, "fit"):
        fitted = public().fit(np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2)
        words += [key for key in vars(fitted) if re.fullmatch(r"[^_].*_", key) and key != "n_features_in_"]
    code = " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs/python.md").read_text(encoding="utf-8")))
    assert [word for word in words if word not in re.findall(r"\w+", code)] == []


def test_headline_figures_are_the_measured_ones():
    readme, figures = ((ROOT / name).read_text(encoding="utf-8") for name in ("README.md", "docs/figures.md"))
    sections = {anchor_of(part.split("\n")[0]): part for part in re.split(r"(?m)^#+ ", figures)}
    headlines = re.findall(r"(?m)^\| \[.*?\]\(docs/figures.md#(.*?)\).*?\|(.*)", readme)
    assert headlines
    number = r"\d+(?:[.,]\d+)*"
    for anchor, cells in headlines:
        assert set(re.findall(number, cells)) <= set(re.findall(number, sections[anchor])), anchor
