"""Text formats whose lines are `i j value`: COO, qbsolv, Qubist, Gset, Biq Mac and OR-Library."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harness import Array, InputError, Model, Vartype, limits
from harness_plugins.readers.text import Table, Text, cells_of, is_number

_ENDS = [("i", "j"), ("u", "v"), ("row", "col"), ("row", "column"), ("source", "target"), ("from", "to")]
_VALUES = ("value", "weight", "bias", "coupling", "coeff", "coefficient", "q", "w")


class Entries(NamedTuple):
    i: Array
    j: Array
    value: Array


def _counts(text: Text, at: int, cells: Sequence[str], names: str) -> list[int]:
    whole = [re.fullmatch(r"\+?([0-9]{1,30})([.,]0*)?", cell) for cell in cells]
    if len(cells) != len(names.split(",")) or not all(whole):
        raise text.refuse(at, f"expected a header of whole numbers ({names})")
    return [int(match[1]) for match in whole if match]


def _entries(table: Table, labels: range, columns: Sequence[int] = (0, 1, 2)) -> Entries:
    found = table.quickly(columns, ("i8", "i8", "f8"))  # whole numbers parse faster
    i, j, value = found if found and np.isfinite(found[2]).all() else table.numbers(columns).T
    for ends in (i, j):
        fractional = ends.dtype.kind == "f" and (ends % 1).any()
        if len(ends) and (ends.min() < labels.start or ends.max() >= labels.stop or fractional):
            wrong = (ends < labels.start) | (ends >= labels.stop) | (ends % 1 != 0)
            why = f"variables must be whole numbers from {labels.start} to {labels.stop - 1}"
            hint = " (format = 'qubist' counts from 0)" if labels.start and not ends[wrong.argmax()] else ""
            raise table.refuse(wrong.argmax(), why + hint)
    return Entries(np.asarray(i, np.int64), np.asarray(j, np.int64), value)


def _counted(text: Text, header: int, labels: range, count: int, stop: int | None = None) -> Entries:
    """The entries below a header that promises `count` of them, each pair once."""
    try:
        limits.check_model(labels.stop - labels.start, count)
    except InputError as error:
        raise InputError(f"line {header + 1}: {error}") from None
    entries = _entries(table := text.table(header + 1, 3, stop), labels)
    if len(entries.i) != count:
        raise InputError(f"line {header + 1}: the header promises {count:,} entries, but {len(entries.i):,} follow")
    pairs = np.minimum(entries.i, entries.j) * labels.stop + np.maximum(entries.i, entries.j)
    ordered = np.sort(pairs)
    if len(twice := ordered[1:][ordered[1:] == ordered[:-1]]):
        raise table.refuse(np.flatnonzero(pairs == twice[0])[1], "this pair is listed twice")
    return entries


def to_model(vartype: Vartype, entries: Entries, labels: Sequence[object] | None = None, first: int = 0) -> Model:
    """Entries on the diagonal are biases. The variables are `labels`, numbered from `first`, or else those named."""
    i, j, value = entries
    if labels is not None:
        i, j = i - first, j - first
    elif len(i) and (top := max(i.max(), j.max())) < 4 * len(i) + 1000:  # then a table is quicker than sorting
        named = np.zeros(top + 1, bool)
        named[i] = named[j] = True
        labels, place = np.flatnonzero(named).tolist(), np.cumsum(named) - 1
        i, j = (i, j) if named.all() else (place[i], place[j])
    else:
        found, inverse = np.unique(np.concatenate([i, j]), return_inverse=True)
        labels, (i, j) = found.tolist(), np.split(inverse, 2)
    own = i == j
    linear = np.bincount(i[own], value[own], len(labels))
    return Model.from_arrays(
        vartype, linear, (i[~own], j[~own], value[~own]) if own.any() else (i, j, value), 0, labels
    )


def _sized(text: Text, first: int, start: int | None = None, stop: int | None = None) -> tuple[range, Entries]:
    header, cells = text.first(start)
    size, count = _counts(text, header, cells, "variables, entries")
    return range(first, first + size), _counted(text, header, range(first, first + size), count, stop)


def read_gset(text: Text) -> Model:
    """The weight of the cut, as a spin model."""
    labels, (i, j, weight) = _sized(text, 1)
    if (loops := (i == j) & (weight != 0)).any():
        why = "a cut has no loops; for fields set format = 'qubist', and for a QUBO's diagonal 'biqmac'"
        raise text.table(text.start + 1, 3).refuse(loops.argmax(), why)
    couplings = i[i != j] - 1, j[i != j] - 1, -weight[i != j] / 2
    return Model.from_arrays("SPIN", np.zeros(len(labels)), couplings, weight.sum() / 2, labels)


def read_qubist(text: Text) -> Model:
    """An Ising model on some of a chip's qubits."""
    return to_model("SPIN", _sized(text, 0)[1])


def read_biqmac(text: Text, start: int | None = None, stop: int | None = None) -> Model:
    """xᵀQx for a symmetric Q, of which the file holds one triangle."""
    labels, (i, j, value) = _sized(text, 1, start, stop)
    return to_model("BINARY", Entries(i, j, np.where(i == j, value, 2 * value)), labels, 1)


def read_orlib(text: Text) -> list[Model]:
    """A count, then that many problems as in Biq Mac."""
    first, cells = text.first()
    (problems,) = _counts(text, first, cells, "problems")
    maybe = (
        pair for pair in enumerate(text.lines(first + 1), first + 1) if not re.fullmatch(r" *\d+ +\d+ +\S+ *", pair[1])
    )
    headers = sorted({text.first(first + 1)[0], *(at for at, line in maybe if len(cells_of(line)) == 2)})
    models: list[Model] = []
    for header, stop in zip(headers, [*headers[1:], None], strict=True):
        models.append(read_biqmac(text, header, stop))
        limits.check(sum(map(len, models)), limits.VARIABLES, "variables in one file")
    if len(models) != problems:
        raise InputError(f"line {first + 1}: the header promises {problems:,} problems, but {len(models):,} follow")
    return models


def qubo_header(text: Text) -> tuple[int, list[str]] | None:
    """qbsolv's line `p qubo topology variables biases couplings`, and its last three words."""
    for at, cells in itertools.takewhile(lambda line: line[0] <= text.start, text.walk()):
        if (words := " ".join(cells).lower().split())[:2] == ["p", "qubo"]:
            return at, words[3:]
    return None


def read_qubo(text: Text, header: int, counts: list[str]) -> tuple[Model, Model]:
    """The model of the variables that the file uses, and that of all that its header allows."""
    size, biases, couplings = _counts(text, header, counts, "variables, biases, couplings")
    entries = _counted(text, header, range(size), biases + couplings)
    if (found := int((entries.i == entries.j).sum())) != biases:
        raise InputError(f"line {header + 1}: the header promises {biases:,} biases, but {found:,} follow")
    used = to_model("BINARY", entries)
    return used, used if len(used) == size else to_model("BINARY", entries, range(size))


def coo_columns(names: list[str]) -> list[int] | None:
    """Where a header has the two variables and the value."""
    lower = [name.lower() for name in names]
    for ends in (list(map(lower.index, pair)) for pair in _ENDS if set(pair) <= set(lower)):
        rest = [at for at, name in enumerate(lower) if at not in ends and name]
        if len(values := [at for at in rest if lower[at] in _VALUES] or rest) != 1:
            raise InputError(
                f"the header '{', '.join(names):.60}' does not say which column holds the values: name one 'value'"
            )
        return ends + values
    return None


def read_named_coo(table: Table, vartype: Vartype) -> Model:
    """Below a header, variables may have names."""
    columns = coo_columns(table.names or []) or []
    if any(is_number(cell) for column in columns[:2] for cell in table.texts(column, 1000)):
        return to_model(vartype, _entries(table, range(2**53), columns))
    names = table.texts(columns[0]) + table.texts(columns[1])
    if "" in names:
        raise table.refuse(names.index("") % (len(names) // 2), "a variable's name is empty")
    labels, inverse = np.unique(names, return_inverse=True)
    return to_model(
        vartype,
        Entries(inverse[: len(names) // 2], inverse[len(names) // 2 :], table.numbers(columns[2:])[:, 0]),
        labels.tolist(),
    )


def read_coo(text: Text, vartype: Vartype) -> Model:
    """dimod's text format, perhaps below a count. The variables are those that it names; repeated entries add up."""
    start, cells = text.first()
    entries = _entries(text.table(start + 1, 3) if len(cells) == 1 else text.whole_table(), range(2**53))
    model = to_model(vartype, entries)
    if len(cells) == 1:
        (count,), top = _counts(text, start, cells, "entries or variables"), max(entries.i.max(), entries.j.max())
        if count not in (len(entries.i), len(model), top, top + 1):
            raise text.refuse(
                start, f"this counts neither the {len(entries.i):,} entries nor the {len(model):,} variables"
            )
    return model
