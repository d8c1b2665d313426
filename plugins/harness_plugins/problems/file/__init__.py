"""`file`: models from users' files."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

import harness
from harness import InputError, Landscape, Model
from harness_plugins.inputs import Lines, is_json, json_of, reading, text_of
from harness_plugins.problems.file import structured, triples

Format = Literal["dimod", "coo", "qubo", "bqpjson", "gset", "biqmac", "orlib", "rbm"]


def _text_format(lines: Lines) -> Format:
    if any(re.match(r"\s*p[\s,;]+qubo", line, re.IGNORECASE) for line in lines.raw[: lines.start + 1]):
        return "qubo"
    position, fields = lines.first()
    if len(fields) == 2:
        raise InputError(
            "Gset and Biq Mac files look alike and mean different things: "
            "set format = 'gset' (maximise a cut) or format = 'biqmac' (minimise a QUBO)"
        )
    if len(fields) not in (1, 3):
        raise lines.refuse(position, 0, "no known format has such a line; set format")
    return "orlib" if len(fields) == 1 else "coo"


class File(harness.Problem):
    """Ising, QUBO, max-cut and RBM models from files, gzipped or not."""

    name = "file"
    thread_safe = True
    pooled = ("instance", "file", "path")
    example = {"path": str(Path(__file__).parents[2] / "examples" / "ring.coo")}

    path: harness.Files
    """A file, a glob or a list of them. Each model in them is a landscape."""
    format: Format | None = None
    """Needed where the content cannot settle it: for `gset` and `biqmac`."""
    vartype: harness.Vartype | None = None
    """`SPIN` or `BINARY`, for a COO file without a vartype line, or an RBM with ±1 units."""
    maximize: bool | None = None
    """Negate the objective on loading. By default true for `gset` and `orlib` alone."""

    def _read(self, data: bytes) -> tuple[Format, list[Model]]:
        kind = self.format
        if kind in (None, "rbm") and data.startswith(b"PK"):
            return "rbm", [structured.read_rbm(data, self.vartype)]
        if kind in (None, "dimod") and data.startswith(b"DIMOD"):
            return "dimod", [structured.read_dimod_binary(data)]
        if kind in ("dimod", "bqpjson") or (kind is None and is_json(data)):
            document = json_of(data)
            kind = kind or ("bqpjson" if "variable_domain" in document else "dimod")
            return kind, [structured.read_bqpjson(document) if kind == "bqpjson" else structured.read_dimod(document)]
        if kind == "rbm" or data.startswith(b"\x93NUMPY"):
            raise InputError("an RBM file is an .npz with weights, visible_bias and hidden_bias")
        lines = Lines(text_of(data))
        kind = kind or _text_format(lines)
        if kind == "coo":
            return kind, [triples.read_coo(lines, self.vartype)]
        if kind == "orlib":
            return kind, triples.read_orlib(lines)
        read = {"qubo": triples.read_qubo, "gset": triples.read_gset, "biqmac": triples.read_biqmac}[kind]
        return kind, [read(lines)]

    def _landscapes(self, path: Path, labels: dict[str, str]) -> Iterator[Landscape]:
        with reading(path) as data:
            kind, models = self._read(data)
            for number, model in enumerate(models, 1):
                if self.vartype not in (None, model.vartype):
                    raise InputError(f"the file holds a {model.vartype} model, but vartype is {self.vartype}")
                if kind in ("gset", "orlib") if self.maximize is None else self.maximize:
                    model = replace(model, linear=0 - model.linear, couplings=-model.couplings, offset=0 - model.offset)
                yield Landscape(model, labels | ({"instance": number} if len(models) > 1 else {}))

    def landscapes(self, context: harness.Context) -> Iterator[Landscape]:
        shared = Path(os.path.commonpath(self.path))
        for path in self.path:
            yield from self._landscapes(path, {"file": path.relative_to(shared).as_posix()} if path != shared else {})
