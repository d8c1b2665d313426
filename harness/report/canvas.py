"""The look of figures: sizes, each sampler's colour, axes and legends."""

from __future__ import annotations

import contextlib
import math
import textwrap
import warnings
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from matplotlib import rc_context, ticker
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

if TYPE_CHECKING:
    from harness.results.results import Results

WIDTH = 7.0  # inches: a journal page
RC: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "legend.fontsize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # names are users' text, dollar signs and all
    "text.usetex": False,
}
# From Okabe and Ito's palette and Paul Tol's muted one, then twelve more. The further blues come late.
_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#000000", "#882255", "#999933"]
_COLOURS += ["#56B4E9", "#332288", "#44AA99", "#117733"]
_COLOURS += ["#EE3377", "#8C564B", "#999999", "#AA44FF", "#66CC00", "#FFAABB"]
_COLOURS += ["#CC0000", "#DDCC77", "#00D5D5", "#555555", "#BBAAFF", "#664400"]
_MARKERS = "osD^vPX<>ph"
_SLOTS: weakref.WeakKeyDictionary[Results, dict[str, int]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Chart:
    name: str
    """For its files."""
    title: str
    caption: str
    figure: Figure


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    with rc_context(RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def shown_of(shown: int, total: int, what: str) -> str:
    """The end of a caption, where a figure has only some of its panels, pairs or samplers."""
    return f" {shown} of {total} {what} are shown; the table has the rest." if shown < total else ""


def _slots(results: Results) -> dict[str, int]:
    """A number for each sampler that differs from that of any other on the same landscape."""
    met: dict[str, set[str]] = {}
    for job in results.manifest["jobs"]:
        met.setdefault(results.manifest["landscapes"][job["problem"]]["table"], set()).add(job["sampler"])
    slots: dict[str, int] = {}
    few = len(results.samplers) <= len(_COLOURS) // 2
    for name in results.samplers:
        taken = {slot for other, slot in slots.items() if few or any({name, other} <= group for group in met.values())}
        slots[name] = next(slot for slot in range(len(slots) + 1) if slot not in taken)
    return slots


def style(results: Results, sampler: str) -> dict[str, Any]:
    """The colour and marker that a sampler keeps in every figure."""
    if results not in _SLOTS:
        _SLOTS[results] = _slots(results)
    return numbered_style(_SLOTS[results][sampler])


def numbered_style(slot: int) -> dict[str, Any]:
    """A colour and marker for a series that is not a sampler."""
    return {"color": _COLOURS[slot % len(_COLOURS)], "marker": _MARKERS[slot % len(_MARKERS)]}


def wrap(text: str, width: int) -> str:
    """At most three lines. A very long name loses its middle, so that '(simulated)' stays."""
    if len(text) > 2.5 * width:
        text = f"{text[: width - 1]}…{text[-width:]}"
    return "\n".join(textwrap.wrap(text, width, break_on_hyphens=False))


def new_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def new_panels(count: int, columns: int = 2, **shared: bool) -> tuple[Figure, list[Any]]:
    """A figure of `count` panels, in rows."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = new_figure(3.2 if count == 1 else 2.35 * rows)
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in panels:
        axes.locator_params(nbins=9 // columns + 1)
        if shared.get("sharey") and axes is not panels[0]:
            axes.sharey(panels[0])
    return figure, panels


def _tick(value: float, _position: Any = None) -> str:
    if value and not 1e-3 <= abs(value) < 1e5:
        return f"{value:.3g}".replace("e+0", "e").replace("e-0", "e-").replace("e+", "e")
    return f"{value:,.10g}"


def finish_axis(axes: Any, which: str, *, log: bool = False, share: bool = False) -> None:
    """Scale and label an axis once its data are drawn."""
    axis = getattr(axes, f"{which}axis")
    if log and axis.get_data_interval()[1] > 0:
        getattr(axes, f"set_{which}scale")("log")
        low, high = axis.get_view_interval()
        if high / low < 4:
            axis.set_major_locator(ticker.MaxNLocator(4))
        else:
            steps = (1, 2, 5) if high / low < 25 else (1, 3) if high / low < 300 else (1,)
            axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=7))
        axis.set_major_formatter(ticker.FuncFormatter(_tick))
        axis.set_minor_locator(ticker.NullLocator())
    elif share:
        low, high = axis.get_view_interval()
        getattr(axes, f"set_{which}lim")(max(low, -0.03 * high), min(high, 1.02))
        axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{100 * value:.6g}%"))


def add_legend(figure: Figure, entries: Sequence[tuple[str, Any]]) -> None:
    """Below the panels; the figure grows to hold it. An entry is a text, and a line's style or an artist."""
    names = [wrap(name, 70) for name, _ in entries]
    widest = max(len(line) for name in names for line in name.splitlines() or [""])
    columns = max(1, min(len(names), 92 // (widest + 8)))
    handles = [Line2D([], [], **look) if isinstance(look, dict) else look for _, look in entries]
    figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False)
    lines = math.ceil(len(names) / columns) + sum(name.count("\n") for name in names)
    figure.set_figheight(figure.get_figheight() + 0.18 * lines + 0.1)
