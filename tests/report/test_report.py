"""The ready suites at a small size, and their reports in a browser."""

import re
import shutil
from pathlib import Path

import pytest

import harness
from helpers import GLASS, SUITES, cli

SMALL = {
    "qpu-vs-gibbs": """
        repeats=2 problems.*.hidden=6 problems.*.tests=3 problems.*.epochs=[20,90,1400] problems.*.patterns=40
        problems.anneal.grid.patterns=[9,40] problems.generate.size=8 problems.reconstruct.size=8
        samplers.*.reads=16 samplers.gibbs.grid.reads=[20,40] samplers.qpu.grid.reads=[20,40]
        samplers.qpu-time.grid.anneal_time=[1,2,4,8] samplers.qpu-scale.grid.scale=[2,3,4,8]
        samplers.qpu*.simulation.size=8 problems.scaled.epochs=1400
        samplers.hybrid.after="qpu[reads=40]" samplers.twin.grid.like=["qpu[reads=40]","hybrid"]
    """,
    "qpu-vs-annealing": """
        problems.digits.hidden=30 problems.digits.patterns=60 samplers.sa.grid.reads=[100,1000]
        samplers.qpu.reads=100 samplers.uniform.reads=100 samplers.qpu.simulation.topology=zephyr
        metrics.basins.limit=20 metrics.basins.starts=20000 metrics.basins.particles=4
    """,
    "training": "problems.*.epochs=[1,2,3] problems.*.grid.seed=[0,1] problems.*.hidden=4 problems.*.patterns=200",
    "spin-glass": """
        problems.glass.grid.size=[2,3,4] problems.wishart.grid.size=[6,9] problems.*.instances=2
        samplers.*.reads=20 samplers.qpu.simulation.size=6
    """,
}
FIGURES = {
    "qpu-vs-gibbs": """
        error-vote-scaled-by-scale error-vote-classify-by-epoch images-generate images-reconstruct
        p-gs-anneal-by-anneal-time missed-digits-by-epoch shared-and-missed-valleys-histograms-epoch-1400
        verdict-controls
    """,
    "qpu-vs-annealing": "barriers-digits n-lv-digits-by-epoch by-width-digits basin-ratios-digits basin-hits verdict",
    "training": "likelihood-by-epoch likelihood-by-time likelihood-calibration",
    "spin-glass": "tts-by-size-glass-0 tts-by-length-wishart-0 progress-glass",
}


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.slow
def test_a_ready_suite_runs_whole_at_a_small_size(name):
    done = cli("run", SUITES / f"{name}.toml", *(word for change in SMALL[name].split() for word in ("--set", change)))
    assert done.returncode == 0
    assert [line for line in done.stderr.splitlines() if not re.match("In training, |.* left$", line)] == []
    assert "(simulated)" in done.stdout
    files = " ".join(path.name for path in Path("results", name, "figures").glob("*.pdf"))
    assert [figure for figure in FIGURES[name].split() if figure not in files] == []


def test_a_report_is_redrawn_from_the_tables_alone(run):
    folder = run(problems=GLASS, samplers={"sa": {}, "gibbs": {}}, metrics={"valleys": {}, "misses": {}}).folder
    shutil.rmtree("results/store")
    results = harness.load(folder)
    page = results.report().read_text()
    counts = results.table("valleys").set_index("sampler").n_lv
    assert (
        f"Most valleys on glass: gibbs finds {counts['gibbs']} in 1,000 reads. Fewest: sa finds {counts['sa']} " in page
    )
    assert "above that baseline" in results._repr_html_()


def test_no_point_of_a_curve_lies_outside_its_panel(run):
    problems = {"glass": GLASS["glass"] | {"grid": {"dimensions": [1, 2, 3]}}}
    results = run(problems=problems, samplers={"sa": {"sweeps": 5}, "gibbs": {}, "uniform": {}}, metrics={"misses": {}})
    chart, _ = results.figures()
    for panel in chart.figure.axes:
        low, high = panel.get_ylim()
        assert all(low <= value <= high for line in panel.lines for value in line.get_ydata())


@pytest.mark.parametrize("width", [1280, 375])
def test_the_report_in_a_browser(run, width):
    api = pytest.importorskip("playwright.sync_api")
    chromium = (
        shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("chromium is not on the PATH")
    )
    name = "<script>console.error('ran')</script>" + "x" * 80
    samplers = {name: {"plugin": "gibbs", "grid": {"reads": [9, 100, 20]}}}
    results = run(name=name, problems=GLASS, samplers=samplers, metrics={"valleys": {}, "misses": {}}, report=True)
    url, events = (results.folder / "report.html").resolve().as_uri(), []
    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": width, "height": 800})
        for event in ("console", "pageerror"):
            page.on(event, lambda message: events.append(message))
        page.on("request", lambda request: request.url.startswith((url, "data:")) or events.append(request))
        page.goto(url)
        table = page.locator("details", has_text="valleys.csv")
        table.locator("summary").click()
        for order in (["9", "20", "100"], ["100", "20", "9"]):
            table.get_by_role("button", name="param_reads").click()
            assert table.locator("td:nth-child(5)").all_inner_texts() == order
        assert page.locator("h1").inner_text() == name
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)").count(True) >= 3
    assert events == []
