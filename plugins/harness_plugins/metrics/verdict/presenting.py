"""The verdict in words and figures."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from harness import Results, Summary, report
from harness.report import number, percent, spread
from harness_plugins.metrics.verdict.evidence import LEVEL

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_SAMPLERS = 12


def overall(rows: pd.DataFrame) -> str:
    """One verdict from several repeats or instances. Those without one do not count, unless they are most."""
    judged = rows.p_value.dropna()
    if 2 * len(judged) <= len(rows):
        return "none"
    differs = judged.min() * len(judged) < LEVEL or (judged < LEVEL).mean() > 0.5
    return "not thermal" if differs else "thermal"


def _mean(rows: pd.DataFrame, column: str) -> float:
    return float(rows[column].astype(float).mean())


def _valleys(results: Results, rows: pd.DataFrame) -> str:
    if math.isnan(found := _mean(rows, "n_lv")):
        return ""
    text = f" It finds {number(found)} valleys, and heat alone {number(_mean(rows, 'n_lv_twin'))}"
    if rows.rival.notna().mean() <= 0.5:
        return f"{text}."
    rival = rows.rival.mode()[0]
    rows = rows[rows.rival == rival]
    share, behind = _mean(rows, "lead_explained"), number(_mean(rows, "n_lv_rival"))
    explained = "all" if share >= 0.995 else "none" if share <= 0 else percent(round(share, 2))
    return f"{text}, which explains {explained} of its lead over {results.shown(rival)} ({behind})."


def _remainder(rows: pd.DataFrame, verdict: str) -> str:
    by_reach = rows.basis.mode()[0] == "reach"
    what = f"reads (by over {_mean(rows, 'radius'):.0f} flips)" if by_reach else "valleys"
    missed, back, null = (percent(_mean(rows, column)) for column in ("missed", "twin_missed", "missed_null"))
    text = f" Heat misses {missed} of its {what}, where an equal sampler would miss {null}; it misses {back} of heat's."
    if verdict == "thermal":
        valley = (
            "" if by_reach else f", or a lost valley with under {percent(_mean(rows, 'unseen_valley'))} of the reads,"
        )
        return f"{text} An excess below {100 * _mean(rows, 'unseen_excess'):.2g} points{valley} could have gone unseen."
    clearest = rows.loc[rows.p_value.idxmin()]
    if clearest.test == "one valley":
        more = "more" if clearest.valley_gap > 0 else "fewer"
        return (
            f"{text} One valley gets {100 * abs(clearest.valley_gap):.2g} {more} reads in 100 than heat would give it."
        )
    return f"{text} The clearest difference is in {clearest.test}."


def _sentence(results: Results, where: str, sampler: str, rows: pd.DataFrame) -> str:
    name, verdict = results.shown(sampler), overall(rows)
    if verdict == "none":
        return f"No verdict on {name} on {where}: {rows.note.dropna().iloc[0]}."
    rows = rows.dropna(subset="p_value")
    beta = number(_mean(rows, "beta"), 2)
    text = f"Verdict on {where}: {name} is {verdict}."
    if verdict == "thermal":
        text += f" {number(_mean(rows, 'reads'))} reads do not tell it from heat at β = {beta}."
    else:
        text += f" Its valleys are as low as those of heat at β = {beta}, but differ."
    text += _valleys(results, rows) + _remainder(rows, verdict)
    if not math.isnan(mass := _mean(rows, "mass")):
        held = f"{percent(mass)} of the Boltzmann mass" if mass else "too little of the Boltzmann mass to measure"
        text += f" Its valleys hold {held} at β = {number(_mean(rows, 'mass_beta'), 2)}."
    return text


def _by_sampler(results: Results) -> Iterator[tuple[str, str, list[tuple[str, pd.DataFrame]]]]:
    """For each problem, at the last point of its axes: its place, and each sampler's rows, hardware first."""
    for problem, rows in report.by_problem(results, "verdicts"):
        rows = report.at_last(results, "verdicts", rows)
        groups = sorted(rows.groupby("sampler", sort=False), key=lambda pair: not results.samplers[pair[0]]["hardware"])
        yield problem, report.place(problem, rows), groups[:_SHOWN_SAMPLERS]


def findings(results: Results) -> Iterator[str]:
    for problem, where, groups in _by_sampler(results):
        for sampler, rows in groups:
            yield report.Finding(_sentence(results, where, sampler, rows), f"verdict-{problem}")


def summary(results: Results) -> Iterator[Summary]:
    columns = {
        "verdict": overall,
        "β": lambda rows: spread(rows.beta),
        "valleys": lambda rows: number(_mean(rows, "n_lv")),
        "twin's": lambda rows: number(_mean(rows, "n_lv_twin")),
        "mass": lambda rows: percent(_mean(rows, "mass")),
    }
    footnote = (
        "Its twin is an equilibrium sampler whose valleys are as low. Mass: the Boltzmann probability of its valleys."
    )
    yield from report.summarize(results, "verdicts", "Is it more than heat?", columns, footnote)


def figures(results: Results) -> Iterator[report.Chart]:
    for problem, where, groups in _by_sampler(results):
        figure = report.new_figure(1.15 + 0.48 * len(groups))
        counts, misses = figure.subplots(1, 2, sharey=True)
        names = []
        for row, (sampler, rows) in enumerate(groups):
            verdict, look = overall(rows), report.style(results, sampler) | {"linestyle": "none", "markersize": 7}
            said = "no verdict" if verdict == "none" else f"{verdict}, β = {number(_mean(rows, 'beta'), 2)}"
            names.append(f"{report.wrap(results.shown(sampler), 30)}\n{said}")
            for panel, own, heat, unit in (counts, "n_lv", "n_lv_twin", 1), (misses, "missed", "missed_null", 100):
                ends = unit * _mean(rows, own), unit * _mean(rows, heat)
                panel.plot(ends, [row, row], color="0.7", linewidth=1)
                panel.plot(ends[0], row, **look)
                panel.plot(ends[1], row, "|", color="0.15", markersize=16, label="heat alone" if not row else None)
        counts.set(yticks=range(len(groups)), yticklabels=names, ylim=(len(groups) - 0.5, -0.5), xlabel="valleys found")
        counts.set_xlim(left=0)
        misses.set(xlabel="missed by its thermal twin (%)", xlim=(-3, 103))
        figure.legend(*misses.get_legend_handles_labels(), loc="outside upper right", frameon=False)
        figure.suptitle(report.wrap(where, 50), fontsize=9)
        caption = (
            "Each sampler, beside an equilibrium sampler whose valleys have the same mean energy. Means over repeats."
        )
        yield report.Chart(f"verdict-{problem}", f"Is it more than heat? {where}", caption, figure)
    if any(rows.problem.nunique() > 1 for _, rows in report.by_problem(results, "verdicts")):
        yield from report.curves(results, "verdicts", "beta", "The temperature of each sampler's twin", "β")
