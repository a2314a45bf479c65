"""The reports in a real browser, with column names that try to be markup and formulas."""

import csv
import shutil
from pathlib import Path

import pytest

from tests.support import QUICK, planted, table_of

HOSTILE = {"v1": "=1+1<img src=x onerror=alert(1)>", "v0": "@SUM(A1)</svg>$x_$", "v2": "-2+3 {{ 7*7 }}"}
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture
def folders(cli, write_config):
    table = table_of(planted(shift=6, variables=4, faults=40, columns=(0, 1))).rename(columns=HOSTILE)
    config = write_config(table, optimizer=QUICK, denoise={"level": 1}, validation={"outer_folds": 2})
    assert cli("run", config, "--out", "run").status == 0
    assert cli("monitor", "run", "plant.csv", "--out", "monitor").status == 0
    assert (
        cli(
            "compare", config, "--optimizers", "ga,auto", "--repeats", 2, "--jobs", 1, "--out", "compare"
        ).status
        == 0
    )
    return [Path(name).resolve() for name in ("run", "monitor", "compare")]


def test_no_csv_cell_can_run_as_a_formula(folders):
    for folder in folders:
        cells = {
            cell
            for file in folder.glob("*.csv")
            for line in csv.reader(file.read_text().splitlines())
            for cell in line
        }
        assert any(cell.startswith(("'=1+1", "'@SUM")) for cell in cells)
        assert not [cell for cell in cells if cell.startswith(("=", "@", "+", "-2+"))]


def zooms(page):
    """Dragging across one panel changes the row under the pointer in the next."""
    first, second = (page.locator(".u-over").nth(at) for at in (0, 1))

    def row_at_left():
        second.hover(position={"x": 3, "y": 20})
        page.wait_for_timeout(100)
        return int(page.locator(".u-legend").nth(1).locator(".u-value").first.inner_text())

    before = row_at_left()
    first.hover(position={"x": 150, "y": 20})
    page.mouse.down()
    box = first.bounding_box()
    page.mouse.move(box["x"] + 220, box["y"] + 20, steps=3)
    page.mouse.up()
    return before < 10 < 60 < row_at_left()


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_each_page_works_offline_in_both_themes_in_print_and_on_a_phone(folders):
    from playwright.sync_api import sync_playwright

    def brightness(selector, style):
        colour = page.locator(selector).first.evaluate(f"e => getComputedStyle(e).{style}")
        return sum(map(int, colour.removeprefix("rgb(").removesuffix(")").split(","))) / 3

    def is_dark():
        # The charts' lettering must turn with the page.
        ink = (
            brightness("svg text", "fill") if page.locator("svg").count() else brightness(".u-label", "color")
        )
        assert (brightness("html", "backgroundColor") < 128) == (ink > 128)
        return brightness("html", "backgroundColor") < 128

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        for folder in folders:
            page, events = browser.new_page(viewport={"width": 390, "height": 800}, offline=True), []
            for event in ("request", "dialog", "console", "pageerror"):
                page.on(event, lambda seen, events=events: events.append(getattr(seen, "url", seen)))
            page.goto((folder / "report.html").as_uri())
            assert events == [(folder / "report.html").as_uri()]
            assert page.locator("img").count() == 0
            assert page.locator("canvas").count() >= (2 if folder.name == "monitor" else 0)
            assert HOSTILE["v1"] in page.inner_text("main")
            assert page.locator("main > section").first.get_attribute("id") == "answer"
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            if folder.name == "monitor":
                assert zooms(page)
            assert not is_dark()
            page.emulate_media(color_scheme="dark")
            assert is_dark()
            page.emulate_media(media="print")
            assert not is_dark()
            page.emulate_media(media="screen")
            page.check("#flip")
            assert not is_dark()
        browser.close()
