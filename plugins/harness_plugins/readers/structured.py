"""Formats that describe themselves: dimod's JSON and binary, bqpjson, matrices, and an RBM's `.npz`."""

import io
from collections.abc import Hashable
from typing import Any

import numpy as np

from harness import Array, InputError, Model, Vartype, limits, suggest
from harness_plugins.readers.triples import Entries, to_model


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
    if found == "SampleSet":
        raise InputError("it holds reads, not a model; name it under a sampler with plugin = 'recorded'")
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


def read_dimod_quadratic(data: bytes) -> Model:
    """What `QuadraticModel.to_file()` writes, if its variables are all spins or all binary."""
    import dimod

    fileview, stream = dimod.serialization.fileview, io.BytesIO(data)
    header = fileview.read_header(stream, b"DIMODQM").data
    (size, count), bias = header["shape"], np.dtype(header["dtype"])
    limits.check_model(size, count)

    def section() -> bytes:
        return stream.read(int.from_bytes(stream.read(8)[4:], "little"))

    kinds = set(np.frombuffer(section(), [("kind", "i1"), ("bounds", bias, 2)], size)["kind"].tolist())
    if kinds not in ({0}, {1}):
        raise InputError("its variables must be all binary or all spins; `qm.spin_to_binary()` converts spins")
    offset, linear = np.frombuffer(section(), bias, 1)[0], np.frombuffer(section(), bias, size)
    entry = np.dtype([("other", header["itype"]), ("value", bias)])
    lists = [np.frombuffer(raw, entry, int.from_bytes(raw[:8], "little"), 8) for raw in (section() for _ in linear)]
    rows, lower = np.repeat(np.arange(size), list(map(len, lists))), np.concatenate(lists)
    labels = list(fileview.VariablesSection.load(stream)) if header["variables"] else None
    return Model.from_arrays(
        "SPIN" if kinds == {1} else "BINARY", linear, (rows, lower["other"], lower["value"]), offset, labels
    )


def read_matrix(matrix: Any, vartype: Vartype, pairs: str | None) -> Model:
    """xᵀQx, with the diagonal as biases, from a dense or a sparse array."""
    from scipy import sparse

    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise InputError(f"a matrix must be square and real, not {matrix.dtype} of shape {matrix.shape}")
    matrix = sparse.coo_array(matrix, dtype=float)
    symmetric = (matrix.row != matrix.col).any() and not (matrix != matrix.T).nnz
    if pairs == "once" and not symmetric:
        raise InputError("pairs = 'once' needs a symmetric matrix")
    if pairs is None and symmetric and vartype == "SPIN":
        raise InputError("a symmetric J can mean ΣᵢⱼJᵢⱼsᵢsⱼ or half of that: set pairs = 'twice' or pairs = 'once'")
    kept = matrix.row <= matrix.col if pairs == "once" else slice(None)
    return to_model(vartype, Entries(matrix.row[kept], matrix.col[kept], matrix.data[kept]), range(matrix.shape[0]))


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


def read_rbm(archive: Any, vartype: Vartype | None) -> Model:
    required = ["weights", "visible_bias", "hidden_bias"]
    for name in required:
        if name not in archive:
            raise InputError(f"the array '{name}' is missing; the file has {', '.join(archive) or 'none'}")
    weights, visible, hidden = (np.asarray(archive[name]).astype(np.float64, casting="same_kind") for name in required)
    visible, hidden = visible.ravel(), hidden.ravel()
    if weights.shape != (len(visible), len(hidden)) or not weights.size:
        raise InputError(
            f"weights has shape {weights.shape}, but the biases need (visible, hidden) = {len(visible), len(hidden)}"
        )
    patterns = labelled(archive, "", len(visible), vartype)
    return Model.from_rbm(weights, visible, hidden, vartype or "BINARY", patterns)


def classes_of(archive: Any) -> list[int]:
    labels = [archive[name] for name in ("labels", "test_labels") if name in archive]
    if any(one.ndim != 1 or one.dtype.kind not in "iuf" or (one % 1).any() for one in labels):
        raise InputError("labels must be whole numbers, one for each pattern")
    return np.unique(np.concatenate(labels)).astype(int).tolist() if labels else []


def labelled(archive: Any, prefix: str, visible: int, vartype: Vartype | None) -> Array | None:
    """`patterns` or `test_patterns` as booleans, with the one-hot units of their labels if they lack them."""
    name, patterns, labels = f"{prefix}patterns", archive.get(f"{prefix}patterns"), archive.get(f"{prefix}labels")
    if patterns is None:
        return None
    if not np.isin(patterns, (0, 1)).all() and not (vartype == "SPIN" and np.isin(patterns, (-1, 1)).all()):
        raise InputError(f"{name} must hold 0 and 1 only, or ±1 with vartype = 'SPIN'")
    patterns = patterns.reshape(len(patterns), -1) > 0
    if labels is not None:
        if len(labels) != len(patterns):
            raise InputError(f"there are {len(labels)} {prefix}labels for {len(patterns)} {name}")
        one_hot = labels[:, None] == classes_of(archive)
        if patterns.shape[1] != visible:
            patterns = np.hstack([patterns, one_hot])
        elif not np.array_equal(patterns[:, -one_hot.shape[1] :], one_hot):
            raise InputError(
                f"the last units of {name} are not its labels, one-hot: the RBM needs a unit for each class"
            )
    if patterns.shape[1] != visible:
        raise InputError(
            f"{name} has {patterns.shape[1]} units with its labels, but the RBM has {visible} visible ones"
        )
    return patterns
