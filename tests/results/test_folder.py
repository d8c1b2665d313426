"""A run's folder: nothing is lost, and it always holds one whole run."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import harness
from harness import InputError
from helpers import GLASS, assert_same_tables, cli

pytestmark = pytest.mark.filterwarnings("ignore:.*failed, and the tables lack them")
FIXTURES = Path(__file__).parents[1] / "fixtures"
SUITE = "[problems.spin-glass]\nsize = 3\n[metrics.valleys]\n[samplers.uniform]\nreads = {}\n"
SMALL = {"problems": GLASS, "samplers": {"uniform": {"reads": 9}}, "metrics": {"valleys": {}}}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def others(results):
    return [path for path in results.folder.parent.iterdir() if path.name not in ("store", results.folder.name)]


@pytest.mark.parametrize("file", ["manifest.json", "tables/jobs.csv", "report.html", "notes.txt"])
def test_the_users_own_folder_is_refused_untouched(run, file):
    Path("study/tables").mkdir(parents=True)
    Path("study", file).write_text('{"format": 1}')
    with pytest.raises(InputError, match="holds no run of the harness"):
        run(name="study", out=".", **SMALL)
    assert contents("study") == {Path(file): b'{"format": 1}'}
    assert not Path("store").exists()


def test_edited_files_survive_every_rerun(run):
    folder = run(**SMALL, report=True).folder
    figure, *_ = sorted(folder.glob("figures/*.pdf"))
    shutil.copy(figure, folder / "figures/copy.pdf")
    for path in (figure, folder / "report.html", folder / "tables/valleys.csv"):
        path.write_bytes(path.read_bytes() + f"edited {path.suffix}".encode())
    mine = [path.read_bytes() for path in (figure, folder / "report.html", folder / "tables/valleys.csv")]
    for reads, report in (9, True), (10, False), (11, True):
        results = run(**SMALL | {"samplers": {"uniform": {"reads": reads}}}, report=report)
        assert set(mine) <= set(contents(folder).values())
        assert results.table("valleys").reads[0] == harness.load(folder).table("valleys").reads[0] == reads
    assert figure.read_bytes() == mine[0]
    assert (folder / "figures/copy.pdf").exists()
    assert f'download="{figure.stem}-2.pdf"' in (folder / "report.html").read_text()


def test_another_suite_of_the_same_name_keeps_the_first():
    for reads, name in enumerate("ab", 5):
        Path(name).mkdir()
        Path(name, "suite.toml").write_text(SUITE.format(reads))
    first, second = (harness.run(f"{name}/suite.toml", report=False) for name in "ab")
    (kept,) = others(second)
    assert kept.name in second.manifest["notes"][0]
    assert_same_tables(first, harness.load(kept))
    assert harness.load(kept).sampleset("spin-glass", "uniform").record.num_occurrences.sum() == 5
    assert others(harness.run(Path("b/suite.toml").resolve(), report=False)) == [kept]


def test_failures_and_no_report_keep_what_was_there(run):
    class Flaky(harness.Sampler):
        name = "flaky"
        thread_safe = True
        works: bool = True

        def sample(self, request):
            return request.packed(harness.pack(request.model.linear[None].repeat(request.reads * self.works, 0)))

    def go(report=False, **samplers):
        return run(**SMALL | {"samplers": samplers}, classes=[Flaky], report=report)

    first = go(True, flaky={}, uniform={})
    before = contents(first.folder)
    assert go(flaky={"works": False}).failures
    assert contents(first.folder) == before
    go(flaky={}, uniform={})
    assert {path for path, data in contents(first.folder).items() ^ before.items()} == {Path("manifest.json")}
    partly = go(flaky={"works": False}, uniform={})
    assert_same_tables(first, harness.load(max(others(partly))))


class Killed(BaseException):
    pass


@pytest.mark.parametrize("same_suite", [True, False])
def test_a_kill_at_each_step_of_writing_leaves_one_whole_run(run, monkeypatch, same_suite):
    def go(out, reads, **more):
        problems = GLASS if same_suite or reads == 5 else {"other": GLASS["glass"]}
        return run(problems=problems, samplers={"uniform": {"reads": reads}}, out=out, **more)

    new = go("start", 50, metrics={"energies": {}, "valleys": {}})
    shutil.rmtree(new.folder)
    old = go("start", 5, metrics={"ground_state": {}, "valleys": {}}, report=True)
    outcomes = set()
    for step in itertools.count():
        shutil.copytree("start", out := f"copy-{step}")
        left = iter(range(step))

        def dying(function, left=left):
            def call(*args, **keywords):
                if next(left, None) is None:  # and so does all that follows: a killed process cleans nothing up
                    raise Killed
                return function(*args, **keywords)

            return call

        with monkeypatch.context() as patch:
            for name in ("replace", "rename", "unlink", "rmdir"):
                patch.setattr(os, name, dying(getattr(os, name)))
            try:
                go(out, 50, metrics={"energies": {}, "valleys": {}})
                break
            except Killed:
                pass
        loaded = harness.load(f"{out}/suite")
        outcomes.add(reads := loaded.manifest["jobs"][0]["reads"])
        assert_same_tables(loaded, old if reads == 5 else new)
        assert len(loaded.minima(loaded.table("valleys").problem[0], "uniform")) == loaded.table("valleys").n_lv[0]
        again = go(out, 50, metrics={"energies": {}, "valleys": {}})
        assert {str(path) for path in contents(again.folder)} == {"manifest.json"} | {
            f"tables/{name}.csv" for name in new.tables
        }
    assert outcomes == {5, 50}


def test_viewing_runs_no_plugin_and_redrawing_only_those_named():
    Path("top.py").write_text(
        "import harness, pathlib\npathlib.Path('ran').touch()\n"
        "class Top(harness.Metric):\n    name = 'top'\n"
        "    def measure(self, jobs, context): yield harness.Row('top', jobs[0], x=1)\n"
        "    def findings(self, results): yield 'A finding.'\n"
        "    def figures(self, results): return harness.report.curves(results, 'top', 'x', 'On top', 'x')\n"
        "@harness.hookimpl\ndef harness_metrics(): return [Top]"
    )
    Path("suite.toml").write_text("plugins = ['top.py']\n[metrics.top]\n" + SUITE.format(5))
    harness.run("suite.toml")
    Path("ran").unlink()
    view = (
        "r = harness.load('results/suite'); assert 'A finding.' in r._repr_html_(); r.minima('spin-glass', 'uniform')"
    )
    code = f"import harness, sys; {view}; assert not [name for name in sys.modules if 'harness_plugins' in name]"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert cli("report", "results/suite").returncode == 0
    assert "On top" in Path("results/suite/report.html").read_text()
    assert not Path("ran").exists()
    assert cli("report", "results/suite", "--file", "suite.toml").returncode == 0
    assert Path("ran").exists()


def test_a_manifest_cannot_name_a_table_outside_its_folder(run):
    path = run(**SMALL).folder / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["tables"]["../../mine"] = manifest["tables"]["jobs"]
    path.write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="damaged"):
        harness.load(path.parent)


@pytest.mark.parametrize("text", ['{"name": "an extension", "format": "x"}', "[]", "not JSON"])
def test_other_manifests_do_not_block_the_store(run, text):
    run(**SMALL)
    Path("results/web").mkdir()
    Path("results/web/manifest.json").write_text(text)
    assert "used by suite" in cli("store", "list").stdout


def test_a_folder_of_format_1_shows_every_metric_and_outlasts_a_rerun():
    """Every later release must pass this, with the fixture unchanged."""
    shutil.copytree(FIXTURES / "every-metric", "results/every-metric")
    shutil.move("results/every-metric/suite.toml", "every-metric.toml")
    before = harness.load("results/every-metric")
    assert len(before.summaries()) == 6
    assert "Most valleys" in before.report().read_text()
    assert (before.faults, len(before.tables)) == ([], 16)
    (kept,) = others(harness.run("every-metric.toml", report=False))
    assert_same_tables(before, harness.load(kept))
