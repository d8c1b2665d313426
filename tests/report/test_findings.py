"""What the findings and figures say, beside their tables."""

import re

import pytest

import harness
from harness.report import percent
from helpers import GLASS, as_problem, cli, random_model


def test_the_main_comparison_is_made_by_name_and_its_words_are_explained_once(run):
    samplers = {"uniform": {}, "sa": {"sweeps": 30}}
    results = run(problems=GLASS, samplers=samplers, metrics={"misses": {}, "valleys": {}}, report=True)
    row = results.table("misses").set_index("sampler").loc["uniform"]
    assert f"would miss {percent(row.missed_self)} of its own" in results.findings()[0]
    assert f"sa misses {percent(row.missed)} ({100 * row.excess:.0f} points more)" in results.findings()[0]
    page = (results.folder / "report.html").read_text()
    assert page.count("A valley is the local minimum") == 1
    assert "A valley is" in re.search("<li>.*?</li>", page, re.DOTALL)[0]
    assert page.count('href="#figure-') == len(results.findings())


def test_valleys_are_ranked_at_equal_reads_and_ties_are_ties(run):
    samplers = {
        "few": {"plugin": "uniform", "reads": 100},
        "hot": {"plugin": "gibbs", "beta": 0.0, "reads": 5000},
        "cold": {"plugin": "sa", "reads": 2000},
    }
    results = run(problems=GLASS, samplers=samplers, metrics={"valleys": {}})
    assert not results.faults
    finding = results.findings()[0]
    assert re.fullmatch(r"Most valleys on glass in 100 reads: a tie of [^.]*\.?.*Fewest: cold \(.*", finding)
    assert all(name in finding.partition("Fewest")[0] for name in ("few", "hot"))


class Slow(harness.Sampler):
    """Always at the ground state, but after a second."""

    name = "slow"
    thread_safe = True

    def sample(self, request):
        exact = harness.as_dimod("sa").sample(request.bqm, num_reads=50, seed=1).truncate(1)
        exact.record.num_occurrences[:] = request.reads
        exact.info["timing"] = {"qpu_access_time": 1e6 * request.reads}
        return exact


def test_ground_states_name_the_fastest_at_each_size(run):
    problems = {"glass": {"plugin": "spin-glass", "graph": "complete", "instances": 15, "grid": {"size": [10, 12]}}}
    samplers = {"slow": {"reads": 50}, "uniform": {"reads": 10_000}}
    results = run(problems=problems, samplers=samplers, metrics={"ground_state": {}}, classes=[Slow])
    assert [("size=10" in text, "uniform is the fastest" in text) for text in results.findings()] == [
        (True, True),
        (False, True),
    ]
    assert "size=12" in results.summaries()[0].rows[-1][0]
    (line,) = [line for line in results.figures()[1].figure.axes[0].lines if line.get_ydata()[0] < 1]
    assert (
        line.get_ydata().tolist()
        == results.table("ground_state").query("sampler == 'uniform'").groupby("size").tts99.median().tolist()
    )


def test_a_caveat_is_inside_the_figure_that_it_concerns(run):
    problems = GLASS | {"flat": {"plugin": "spin-glass", "size": 10}}
    charts = run(problems=problems, samplers={"uniform": {"reads": 5}}, metrics={"valleys": {}}).figures()
    labels = {chart.title: chart.figure.axes[0].get_xlabel() for chart in charts[:2]}
    assert labels == {"Valleys found: flat": "valleys (upper bounds)", "Valleys found: glass": "valleys"}


def test_the_terminal_leads_with_the_findings_within_80_columns(tmp_path):
    as_problem(random_model(20))
    (tmp_path / "suite.toml").write_text(
        '[problems.file]\npath = "model.json"\n[samplers.gibbs]\ngrid = { k = [1, 2, 3, 4, 5] }\n'
        "[metrics.valleys]\n[metrics.misses]\n[metrics.ground_state]\n"
    )
    lines = cli("run", "suite.toml", "--no-report").stdout.strip().splitlines()
    assert lines[0].startswith(harness.load("results/suite").findings()[0][:40])
    assert max(map(len, lines)) <= 80
    assert len(lines) < 50


@pytest.mark.parametrize("report", [False, True])
def test_a_notebook_shows_the_figures(run, report):
    results = run(problems=GLASS, samplers={"sa": {}}, metrics={"valleys": {}}, report=report)
    assert results._repr_html_().count('src="data:image/png') == 2
