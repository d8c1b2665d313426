"""Text formats whose lines are `i j value`: COO, qbsolv, Gset, Biq Mac and OR-Library."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harness import Array, InputError, Model, Vartype, limits
from harness_plugins.inputs import Lines


class _Entries(NamedTuple):
    i: Array
    j: Array
    value: Array


def _counts(lines: Lines, position: int, fields: Sequence[str], names: str) -> list[int]:
    if len(fields) != len(names.split(",")) or not all(
        re.fullmatch(r"\+?[0-9]{1,30}(\.0*)?", field) for field in fields
    ):
        raise lines.refuse(position, 0, f"expected a header of whole numbers ({names})")
    return [int(field.partition(".")[0]) for field in fields]


def _entries(lines: Lines, start: int, table: Array, labels: range) -> _Entries:
    i, j = table[:, 0], table[:, 1]
    inside = (np.minimum(i, j) >= labels.start) & (np.maximum(i, j) < labels.stop)
    if inside.all():
        rows, cols = i.astype(np.int64), j.astype(np.int64)
        inside = (rows == i) & (cols == j)
    if not inside.all():
        why = f"variables must be whole numbers from {labels.start} to {labels.stop - 1}"
        raise lines.refuse(start, inside.argmin(), why)
    return _Entries(rows - labels.start, cols - labels.start, table[:, 2])


def _counted(lines: Lines, header: int, labels: range, count: int, stop: int | None = None) -> _Entries:
    """The entries below a header that promises `count` of them, each pair once."""
    try:
        limits.check_model(labels.stop - labels.start, count)
    except InputError as error:
        raise InputError(f"line {header + 1}: {error}") from None
    table = lines.table(header + 1, 3, stop)
    if len(table) != count:
        raise InputError(f"line {header + 1}: the header promises {count:,} entries, but {len(table):,} follow")
    entries = _entries(lines, header + 1, table, labels)
    pairs = np.minimum(entries.i, entries.j) * len(labels) + np.maximum(entries.i, entries.j)
    ordered = np.sort(pairs)
    if len(twice := ordered[1:][ordered[1:] == ordered[:-1]]):
        raise lines.refuse(header + 1, np.flatnonzero(pairs == twice[0])[1], "this pair is listed twice")
    return entries


def _model(vartype: Vartype, labels: Sequence[int], entries: _Entries, pair_factor: float = 1) -> Model:
    """Entries on the diagonal are biases."""
    own = entries.i == entries.j
    linear = np.bincount(entries.i[own], entries.value[own], len(labels))
    i, j, value = (column[~own] for column in entries) if own.any() else entries
    return Model.from_arrays(vartype, linear, (i, j, value * pair_factor), variables=labels)


def _sized(lines: Lines, start: int | None = None) -> tuple[int, range, int]:
    header, fields = lines.first(start)
    size, count = _counts(lines, header, fields, "variables, entries")
    return header, range(1, size + 1), count


def read_gset(lines: Lines) -> Model:
    """The weight of the cut, as a spin model."""
    header, labels, count = _sized(lines)
    i, j, weight = _counted(lines, header, labels, count)
    edge = i != j  # a loop is never cut
    half = weight[edge] / 2
    return Model.from_arrays("SPIN", np.zeros(len(labels)), (i[edge], j[edge], -half), half.sum(), labels)


def read_biqmac(lines: Lines) -> Model:
    """xᵀQx for a symmetric Q, of which the file holds one triangle."""
    header, labels, count = _sized(lines)
    return _model("BINARY", labels, _counted(lines, header, labels, count), 2)


def read_orlib(lines: Lines) -> list[Model]:
    """A count, then that many problems as in Biq Mac."""
    first, fields = lines.first()
    (problems,) = _counts(lines, first, fields, "problems")
    headers = [i for i in range(first + 1, len(lines.lines)) if len(lines.lines[i].partition("#")[0].split()) == 2]
    if not headers or headers[0] != lines.first(first + 1)[0]:
        _sized(lines, first + 1)
    models: list[Model] = []
    for header, stop in itertools.pairwise([*headers, len(lines.lines)]):
        _, labels, count = _sized(lines, header)
        limits.check(len(labels) + sum(map(len, models)), limits.VARIABLES, "variables in one file")
        models.append(_model("BINARY", labels, _counted(lines, header, labels, count, stop), 2))
    if len(models) != problems:
        raise InputError(f"line {first + 1}: the header promises {problems:,} problems, but {len(models):,} follow")
    return models


def read_qubo(lines: Lines) -> Model:
    """qbsolv's format: `p qubo topology variables biases couplings`."""
    for header, fields in itertools.islice(lines.walk(0), len(lines.titles) + 1):
        if [field.lower() for field in fields[:2]] == ["p", "qubo"]:
            size, biases, couplings = _counts(lines, header, fields[3:], "variables, biases, couplings")
            entries = _counted(lines, header, range(size), biases + couplings)
            if (found := int((entries.i == entries.j).sum())) != biases:
                raise InputError(f"line {header + 1}: the header promises {biases:,} biases, but {found:,} follow")
            return _model("BINARY", range(size), entries)
    raise InputError("the line 'p qubo …' is missing above the numbers")


def read_coo(lines: Lines, vartype: Vartype | None) -> Model:
    """dimod's text format. The variables are those that it names; repeated entries add up."""
    above = "\n".join(lines.raw[: lines.start])
    if "matrixmarket" in above.lower():
        raise InputError("Matrix Market files are not read: remove the banner and the line of sizes to make it COO")
    if stated := re.search(r"vartype\W*(spin|binary)", above, re.IGNORECASE):
        vartype = "SPIN" if stated[1].upper() == "SPIN" else "BINARY"
    position, fields = lines.first()
    if len(fields) != 3:
        raise lines.refuse(position, 0, "a COO line is 'i j value'")
    if vartype is None:
        raise InputError("a COO file does not say what its variables are: set vartype = 'SPIN' or 'BINARY'")
    i, j, value = _entries(lines, position, lines.whole_table(), range(2**53))
    if (top := int(max(i.max(), j.max()))) < 4 * len(i) + 1000:  # then a table is quicker than sorting
        named = np.zeros(top + 1, bool)
        named[i] = named[j] = True
        labels, place = np.flatnonzero(named), np.cumsum(named) - 1
        i, j = place[i], place[j]
    else:
        labels, inverse = np.unique(np.concatenate([i, j]), return_inverse=True)
        i, j = np.split(inverse, 2)
    return _model(vartype, labels.tolist(), _Entries(i, j, value))
