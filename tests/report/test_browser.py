"""The report in a browser, opened from a file. It may log nothing, and ask for nothing."""

import shutil
from pathlib import Path

import pytest

from harness.report import embedding
from helpers import GLASS

HOSTILE = "=<script>console.error('ran')</script>\"'&," + "x" * 80


@pytest.fixture
def browse():
    api = pytest.importorskip("playwright.sync_api")
    chromium = (
        shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("chromium is not on the PATH")
    )
    events = []

    def browse(results, width=1280):
        url = (results.folder / "report.html").resolve().as_uri()
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": width, "height": 800})
        for event in ("console", "pageerror"):
            page.on(event, lambda message: events.append(message))
        page.on("request", lambda request: request.url.startswith((url, "data:", "blob:")) or events.append(request))
        page.goto(url)
        return page

    with api.sync_playwright() as playwright:
        yield browse
    assert events == []


def opened(page, name):
    table = page.locator("details", has=page.locator("summary", has_text=f"{name}.csv")).first
    table.locator("summary").click()
    table.locator("tbody tr").first.wait_for()
    return table


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value.suggested_filename, Path(download.value.path()).read_bytes()


@pytest.mark.parametrize("width", [1280, 375])
def test_users_text_stays_text_and_everything_can_be_taken(run, browse, width):
    samplers = {HOSTILE: {"plugin": "gibbs", "grid": {"reads": [9, 100, 20]}}}
    metrics = {"valleys": {}, "misses": {}, "tree": {"limit": 5}}
    results = run(name=HOSTILE, problems={HOSTILE: GLASS["glass"]}, samplers=samplers, metrics=metrics, report=True)
    page = browse(results, width)
    table = opened(page, "valleys")
    assert page.locator("h1").inner_text() == HOSTILE
    assert table.locator("td").first.inner_text() == f"{HOSTILE} · {HOSTILE}[reads=9]"
    assert page.locator("#suite").text_content() == results.manifest["suite"]["text"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)").count(True) >= 3

    assert downloaded(page, table.get_by_text("Download CSV")) == ("valleys.csv", results.csv("valleys"))
    name, pdf = downloaded(page, page.get_by_role("link", name="PDF").first)
    assert pdf == (results.folder / "figures" / name).read_bytes()
    assert downloaded(page, page.get_by_role("link", name="PNG").first)[1].startswith(b"\x89PNG")
    assert downloaded(page, page.get_by_text("save this suite"))[1].decode() == results.manifest["suite"]["text"]
    link = page.locator("li", has_text="lowest known valleys").locator("a").get_attribute("href")
    assert "how they join" in page.locator(link).inner_text()

    page.set_viewport_size({"width": 720, "height": 1000})  # A4, less its margins
    page.emulate_media(media="print")
    assert page.evaluate("[...document.querySelectorAll('.summary')].every(one => one.offsetWidth <= 720)")


def test_sorting_and_filtering_see_every_row(run, browse):
    problems = {"glass": GLASS["glass"] | {"instances": 30}}
    results = run(
        problems=problems, samplers={"uniform": {}, "sa": {"sweeps": 3}}, metrics={"valleys": {}}, report=True
    )
    frame, table = results.table("discovery"), opened(browse(results), "discovery")
    assert table.locator("output").inner_text() == f"the first 200 of {len(frame)} rows"
    heights = table.locator("th").all_inner_texts().index("n_lv") + 1
    for expected in (frame.n_lv.nsmallest(200), frame.n_lv.nlargest(200)):
        table.get_by_role("button", name="n_lv").click()
        shown = table.locator(f"td:nth-child({heights})").all_inner_texts()
        assert list(map(float, shown)) == pytest.approx(expected.tolist(), rel=1e-5)
    table.get_by_role("searchbox").fill("UNIFORM instance=2 reads=100")
    assert table.locator("output").inner_text() == "1 row"
    assert table.locator("td").first.inner_text() == "glass[instance=2] · uniform"

    table.locator(".scroll").evaluate("box => { box.style.width = '400px'; box.scrollLeft = 999 }")
    assert table.locator("td").first.bounding_box()["x"] == table.locator(".scroll").bounding_box()["x"]
    table.locator("td.cut").first.wait_for(state="attached")


def test_a_huge_table_is_cut_so_that_every_landscape_stays(run, browse, monkeypatch):
    monkeypatch.setattr(embedding, "_TABLE_BYTES", 12_000)
    problems = {"glass": GLASS["glass"] | {"instances": 30}}
    results = run(problems=problems, samplers={"uniform": {}}, metrics={"energies": {}}, report=True)
    page = browse(results)
    table = opened(page, "energies")
    assert "cut to" in table.locator("summary").inner_text()
    name, text = downloaded(page, table.get_by_text("Download CSV"))
    lines = text.decode().splitlines()
    assert name == "energies-cut.csv"
    assert set(lines) < set(results.csv("energies").decode().splitlines())
    assert len({line.partition(",")[0] for line in lines[1:]}) == 30
