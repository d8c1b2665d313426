"""A file of models: which format its content has, and what its comments add."""

import io
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from harness import Array, InputError, Model, Vartype, limits
from harness_plugins.readers import structured, triples
from harness_plugins.readers.files import arrays_of, is_json, is_numpy, json_of
from harness_plugins.readers.text import Text, written_rounding

Format = Literal["dimod", "coo", "qubo", "qubist", "bqpjson", "gset", "biqmac", "orlib", "matrix", "rbm"]
_STATED = re.compile(r"\W*(?:c\W+)?(?:objective\W*)?(offset|scale|sense)\b[\s:=;,\"]*([^\s;\"]*?)[\s;,\"]*", re.I)
_CONSTRAINED = (
    "it is a constrained model, which has no single landscape. Convert it, and save the BQM: "
    "bqm, invert = dimod.cqm_to_bqm(cqm)"
)
_DOUBTS = {
    "gset": "Gset, Biq Mac and Qubist files look alike and mean different things: set format = 'gset' (maximise a "
    "cut), or format = 'qubist' (minimise an Ising model), or format = 'biqmac' (minimise a QUBO)",
    "coo": "three rows of three numbers can be read in two ways: set format = 'coo' (i j value) or format = 'matrix'",
}


@dataclass
class Found:
    models: list[Model]
    maximizes: bool = False
    facts: dict[str, Any] = field(default_factory=dict)
    archive: Any = None
    """An RBM's arrays."""


@dataclass(frozen=True)
class ModelFile:
    path: Path
    format: Format | None
    vartype: Vartype | None
    pairs: str | None

    def _settle(self, *possible: Format) -> Format:
        """The format, given those that the content allows."""
        if self.format is None and len(possible) > 1:
            raise InputError(_DOUBTS[possible[0]])
        if self.format not in (None, *possible):
            raise InputError(
                f"format is '{self.format}', but the content is that of {' or '.join(map(repr, possible))}"
            )
        return self.format or possible[0]

    def _vartype(self, stated: Vartype | None = None) -> Vartype:
        if vartype := stated or self.vartype:
            return vartype
        raise InputError("this format does not say what its variables are: set vartype = 'SPIN' or 'BINARY'")

    def _matrix(self, matrix: Any, stated: Vartype | None = None) -> Model:
        self._settle("matrix")
        return structured.read_matrix(matrix, self._vartype(stated), self.pairs)

    def read(self, data: bytes) -> Found:
        if data.startswith((b"DIMODCQM", b"DIMODDQM")) or re.match(
            rb"(?i)\s*(\\.*\s+)*(minimize|maximize)\s+obj", data
        ):
            raise InputError(
                "it is a discrete model; only binary ones are read" if b"DQM" in data[:8] else _CONSTRAINED
            )
        if data.startswith(b"DIMOD"):
            self._settle("dimod")
            quadratic = data.startswith(b"DIMODQM")
            return Found([structured.read_dimod_quadratic(data) if quadratic else structured.read_dimod_binary(data)])
        if is_json(data):
            document = json_of(data)
            kind = self._settle("bqpjson" if "variable_domain" in document else "dimod")
            return Found([structured.read_bqpjson(document) if kind == "bqpjson" else structured.read_dimod(document)])
        if is_numpy(data):
            arrays = arrays_of(data)
            if isinstance(arrays, np.ndarray) or len(arrays) == 1:
                return Found([self._matrix(arrays if isinstance(arrays, np.ndarray) else next(iter(arrays.values())))])
            self._settle("rbm")
            return Found([structured.read_rbm(arrays, self.vartype)], archive=dict(arrays))
        if re.match(rb"(?i)(\xef\xbb\xbf)?\s*%%MatrixMarket", data):
            from scipy import io as scipy_io

            data = data[data.index(b"%") :]
            rows, _, entries, *_ = scipy_io.mminfo(io.BytesIO(data))
            limits.check_model(rows, min(entries, len(data)) // 2)
            return Found([self._matrix(scipy_io.mmread(io.BytesIO(data)))])
        return self._read_text(Text(data))

    def _read_text(self, text: Text) -> Found:
        above = list(text.lines(0, text.start))
        stated = {
            match[1].lower(): (at, match[2]) for at, line in enumerate(above) if (match := _STATED.fullmatch(line))
        }
        named = re.search(r"vartype\W*(spin|binary)", "\n".join(above), re.IGNORECASE)
        vartype: Vartype | None = None if named is None else "SPIN" if named[1].upper() == "SPIN" else "BINARY"
        found = self._triples_or_matrix(text, vartype, qoblib=bool(re.search("(?i)objectiveoffset", "".join(above))))

        def number(name: str, default: float) -> float:
            at, written = stated.get(name, (0, str(default)))
            try:
                return float(written.replace(",", "."))
            except ValueError:
                raise text.refuse(at, f"the {name} is not a number") from None

        scale, offset = number("scale", 1), number("offset", 0)
        if "offset" in stated or "scale" in stated:
            if scale != 1:
                found.facts.setdefault("as_written", found.models[0])
            found.models = [_rescaled(model, scale, offset) for model in found.models]
        if "sense" in stated:
            found.maximizes = stated["sense"][1].lower().startswith("max")
        sample = [cells[-1] for (_, cells), _ in zip(text.walk(text.start), range(1000), strict=False)]
        values = np.concatenate([found.models[0].linear, found.models[0].couplings[:100_000]])
        if len(values) and (rounding := written_rounding(sample or ["0"], values, least_digits=4)):
            found.facts["coefficient_rounding"] = rounding
        return found

    def _triples_or_matrix(self, text: Text, vartype: Vartype | None, qoblib: bool) -> Found:
        if header := triples.qubo_header(text):
            self._settle("qubo")
            used, whole = triples.read_qubo(text, *header)
            return Found([used], facts={} if used is whole else {"as_written": whole})
        if table := text.headed(
            lambda names, as_wide: not names[0] and as_wide and len(names) > 2 and _counts_up(names[1:])
        ):
            return Found([self._matrix(table.numbers(range(1, table.width)), vartype)])  # pandas' header and index
        if self.format in (None, "coo") and (table := text.headed(lambda names, _: bool(triples.coo_columns(names)))):
            return Found([triples.read_named_coo(table, self._vartype(vartype))])
        match self._settle(*self._formats(text, vartype, qoblib)):
            case "coo":
                return Found([triples.read_coo(text, self._vartype(vartype))])
            case "orlib":
                return Found(triples.read_orlib(text), maximizes=True)
            case "gset":
                return Found([triples.read_gset(text)], maximizes=True)
            case "biqmac":
                return Found([triples.read_biqmac(text)])
            case "qubist":
                return Found([triples.read_qubist(text)])
        values: Array = text.whole_table().numbers()
        numbered = len(values) == values.shape[1] + 1 and _counts_up(values[0])
        return Found([self._matrix(values[1:] if numbered else values, vartype)])

    def _formats(self, text: Text, vartype: Vartype | None, qoblib: bool) -> list[Format]:
        """Those that the first rows allow."""
        text.first()
        rows = [cells for (_, cells), _ in zip(text.walk(text.start), range(5), strict=False)]
        widths = list(map(len, rows))
        if widths[0] == 1 and len(rows) > 1:
            return ["coo"] if widths[1] == 3 else ["orlib"]
        if widths[0] == 2 and widths not in ([2, 2], [2, 2, 2]):
            if not self.format and widths[1:2] in ([2], [3]) and ("0" in rows[0] or widths[1] == 2):
                raise text.refuse(text.start, "a value is missing, since this is no count of variables and entries")
            return ["biqmac"] if qoblib else ["gset", "qubist", "biqmac"]
        if widths[0] != 3:
            return ["matrix"]
        if len(rows) != 3 and self.format != "matrix":
            return ["coo"]
        if not all(cell.isdigit() for cells in rows for cell in cells[:2]) and self.format != "coo":
            return ["matrix"]
        return ["coo"] if not self.format and (vartype or ".coo" in self.path.suffixes) else ["coo", "matrix"]


def _counts_up(cells: Any) -> bool:
    return all(str(cell).removesuffix(".0") == str(index) for index, cell in enumerate(cells))


def _rescaled(model: Model, scale: float, offset: float) -> Model:
    """scale × (offset + energy)."""
    couplings = model.rows, model.cols, scale * model.couplings
    return Model.from_arrays(
        model.vartype, scale * model.linear, couplings, scale * (offset + model.offset), model.variables
    )


def negated(model: Model) -> Model:
    return replace(model, linear=0 - model.linear, couplings=-model.couplings, offset=0 - model.offset)
