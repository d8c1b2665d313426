"""Formats that describe themselves: dimod's JSON and binary, bqpjson, and an RBM's `.npz`."""

import io
from collections.abc import Hashable
from typing import Any

import numpy as np

from harness import Array, InputError, Model, Vartype, limits, suggest
from harness_plugins.inputs import arrays_of


def _choice(value: Any, options: dict[str, Vartype], key: str) -> Vartype:
    if str(value).lower() not in options:
        raise InputError(f"{key} is {value!r}; {suggest(value, options)}")
    return options[str(value).lower()]


def _positions(labels: list[Hashable]) -> dict[Hashable, int]:
    positions = {label: position for position, label in enumerate(labels)}
    if len(positions) < len(labels):
        twice = next(label for position, label in enumerate(labels) if positions[label] != position)
        raise InputError(f"the variable {twice!r} is listed twice")
    return positions


def read_dimod(document: Any) -> Model:
    """What `bqm.to_serializable()` gives."""
    import dimod

    found = document.get("type") if isinstance(document, dict) else type(document).__name__
    if found != "BinaryQuadraticModel":
        raise InputError(f"this JSON is neither bqpjson nor a dimod BinaryQuadraticModel (its type is {found!r})")
    limits.check_model(document["num_variables"], document["num_interactions"])
    for count, keys in {
        "num_variables": ["variable_labels", "linear_biases"],
        "num_interactions": ["quadratic_head", "quadratic_tail", "quadratic_biases"],
    }.items():
        for key in keys:
            if len(document[key]) != document[count]:
                raise InputError(f"{count} is {document[count]}, but {key} has {len(document[key])} entries")
    labels = list(_positions(list(dimod.variables.iter_deserialize_variables(document["variable_labels"]))))
    vartype = _choice(document["variable_type"], {"spin": "SPIN", "binary": "BINARY"}, "variable_type")
    quadratic = document["quadratic_head"], document["quadratic_tail"], document["quadratic_biases"]
    if any(len(ends) and np.asarray(ends).dtype.kind != "i" for ends in quadratic[:2]):
        raise InputError("quadratic_head and quadratic_tail must hold whole numbers")
    return Model.from_arrays(vartype, document["linear_biases"], quadratic, document["offset"], labels)


def read_dimod_binary(data: bytes) -> Model:
    """What `bqm.to_file()` writes, read as arrays: dimod's loader trusts the indices in it."""
    import dimod

    fileview = dimod.serialization.fileview
    stream = io.BytesIO(data)
    header = fileview.read_header(stream, b"DIMODBQM")
    (size, count), bias = header.data["shape"], np.dtype(header.data["dtype"])
    limits.check_model(size, count)
    parts = [
        (np.dtype([("value", bias)]), 1),
        (np.dtype([("start", header.data["ntype"]), ("value", bias)]), size),
        (np.dtype([("other", header.data["itype"]), ("value", bias)]), 2 * count),
    ]
    offset, linear, both_ways = (np.frombuffer(stream.read(kind.itemsize * rows), kind, rows) for kind, rows in parts)
    degrees: Array = np.diff(linear["start"].astype(np.int64), append=2 * count)
    if (degrees < 0).any() or degrees.sum() != 2 * count:
        raise InputError("its neighbour lists are damaged")
    rows, labels = np.repeat(np.arange(size), degrees), header.data["variables"]
    upper = both_ways["other"] > rows
    if upper.sum() != count:
        raise InputError(f"the header promises {count:,} couplings, but {upper.sum():,} follow")
    if labels is True:
        labels = fileview.VariablesSection.load(stream)
    document = {
        "type": "BinaryQuadraticModel",
        "num_variables": size,
        "num_interactions": count,
        "variable_labels": list(labels or range(size)),
        "variable_type": header.data["vartype"],
        "offset": offset["value"][0],
        "linear_biases": linear["value"],
        "quadratic_head": rows[upper],
        "quadratic_tail": both_ways["other"][upper].astype(np.int64),
        "quadratic_biases": both_ways["value"][upper],
    }
    return read_dimod(document)


def read_bqpjson(document: Any) -> Model:
    """scale × (offset + terms)."""
    vartype = _choice(document["variable_domain"], {"spin": "SPIN", "boolean": "BINARY"}, "variable_domain")
    positions, scale = _positions(document["variable_ids"]), float(document["scale"])

    def column(terms: str, key: str) -> list[int]:
        ids = [term[key] for term in document[terms]]
        if unknown := [label for label in ids if label not in positions]:
            raise InputError(f"{terms} names the variable {unknown[0]!r}, which variable_ids lacks")
        return [positions[label] for label in ids]

    biases, couplings = (
        [scale * term["coeff"] for term in document[key]] for key in ("linear_terms", "quadratic_terms")
    )
    linear = np.bincount(np.array(column("linear_terms", "id"), np.int64), biases, len(positions))
    quadratic = column("quadratic_terms", "id_head"), column("quadratic_terms", "id_tail"), couplings
    return Model.from_arrays(vartype, linear, quadratic, scale * document["offset"], list(positions))


def read_rbm(data: bytes, vartype: Vartype | None) -> Model:
    archive, required = arrays_of(data), ["weights", "visible_bias", "hidden_bias"]
    for name in required:
        if name not in archive:
            raise InputError(f"the array '{name}' is missing; the file has {', '.join(archive) or 'none'}")
    weights, visible, hidden = (np.asarray(archive[name]).astype(np.float64, casting="same_kind") for name in required)
    visible, hidden = visible.ravel(), hidden.ravel()
    if weights.shape != (len(visible), len(hidden)) or not weights.size:
        raise InputError(
            f"weights has shape {weights.shape}, but the biases need (visible, hidden) = {len(visible), len(hidden)}"
        )
    patterns = archive.get("patterns")
    if patterns is not None:
        if patterns.ndim != 2 or patterns.shape[1] != len(visible) or not len(patterns):
            raise InputError(f"patterns has shape {patterns.shape}, not one row of {len(visible)} values each")
        if not np.isin(patterns, (0, 1)).all() and not (vartype == "SPIN" and np.isin(patterns, (-1, 1)).all()):
            raise InputError("patterns must hold 0 and 1 only, or ±1 with vartype = 'SPIN'")
        patterns = patterns > 0
    return Model.from_rbm(weights, visible, hidden, vartype or "BINARY", patterns)
