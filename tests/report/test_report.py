"""The ready suites at a small size, and reports that are drawn again."""

import html
import re
import shutil
from pathlib import Path

import pytest

import harness
from helpers import GLASS, SUITES, assert_same_tables, cli

SMALL = {
    "quickstart": """
        repeats=2 problems.digits.epochs=[2,20] problems.digits.hidden=8 samplers.*.reads=40 metrics.tree.limit=9
        samplers.qpu.simulation.size=6
    """,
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
    "quickstart": "verdict-digits missed-digits-matrix tree-digits-epoch-20",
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
def test_a_ready_suite_runs_whole_at_a_small_size_and_again_from_its_report(name):
    done = cli("run", SUITES / f"{name}.toml", *(word for change in SMALL[name].split() for word in ("--set", change)))
    assert done.returncode == 0
    assert [line for line in done.stderr.splitlines() if not re.match("In training, |.* left$", line)] == []
    assert "(simulated)" in done.stdout
    files = " ".join(path.name for path in Path("results", name, "figures").glob("*.pdf"))
    assert [figure for figure in FIGURES[name].split() if figure not in files] == []
    shown = re.search('<pre id="suite">(.*?)</pre>', Path("results", name, "report.html").read_text(), re.DOTALL)[1]
    Path("pasted.toml").write_text(html.unescape(shown))
    first, again = harness.load(f"results/{name}"), harness.run("pasted.toml", "again", report=False)
    assert_same_tables(first, again)


def test_a_report_is_redrawn_from_the_tables_alone(run):
    folder = run(problems=GLASS, samplers={"sa": {}, "gibbs": {}}, metrics={"valleys": {}, "misses": {}}).folder
    shutil.rmtree("results/store")
    results = harness.load(folder)
    page = results.report().read_text()
    counts = results.table("valleys").set_index("sampler").n_lv
    assert f"Most valleys on glass in 1,000 reads: gibbs ({counts['gibbs']}). Fewest: sa ({counts['sa']}" in page
    assert "Beside that baseline" in results._repr_html_()


def test_no_point_of_a_curve_lies_outside_its_panel(run):
    problems = {"glass": GLASS["glass"] | {"grid": {"dimensions": [1, 2, 3]}}}
    results = run(problems=problems, samplers={"sa": {"sweeps": 5}, "gibbs": {}, "uniform": {}}, metrics={"misses": {}})
    chart, _ = results.figures()
    for panel in chart.figure.axes:
        low, high = panel.get_ylim()
        assert all(low <= value <= high for line in panel.lines for value in line.get_ydata())
