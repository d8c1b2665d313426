"""The manual's examples run as they are printed."""

import re
import tomllib
from pathlib import Path

import harness
from harness.api.registry import Registry
from harness.suite.loading import load_suite
from helpers import GLASS, cli

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def test_the_plugin_tutorials(run):
    for name, source in zip(("coins.py", "top.py"), blocks("docs/plugins.md", "python"), strict=False):
        Path(name).write_text(source)
    results = run(plugins=["*.py"], problems=GLASS, samplers={"coins": {}}, metrics={"top-valley": {}})
    assert results.table("top_valley").share[0] == results.minima("glass", "coins").record.num_occurrences.max() / 1000
    assert "name its file" in cli("report", results.folder).stderr
    assert cli("report", results.folder, "--file", "top.py").returncode == 0
    assert list((results.folder / "figures").glob("top-valley*.png"))
    assert cli("check-plugin", "coins", "--file", "coins.py").returncode == 0
    Path("scaling.toml").write_text(blocks("docs/plugins.md", "toml")[0])
    assert cli("run", "scaling.toml").returncode == 0
    assert Path("results/scaling/figures/tts-by-size-spin-glass-0.pdf").exists()
    slopes = harness.load("results/scaling").table("scaling").set_index("sampler_table").slope
    assert 0.2 < slopes["coins"] < 0.4


def test_the_example_suites():
    for page, samplers in ("README.md", 5), ("docs/suites.md", 4), ("docs/training.md", 2):
        suite = tomllib.loads(blocks(page, "toml")[0]) | {"plugins": []}
        assert len(load_suite(suite, {}, Registry()).samplers) == samplers


def test_the_readme_compares_two_samplesets():
    names = {}
    exec(blocks("README.md", "python")[0], names)
    assert names["results"].table("verdicts").sampler.tolist() == ["gibbs", "ours", "theirs"]
