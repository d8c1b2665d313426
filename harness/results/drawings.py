"""A run's figures and report. `figures/index.json` says which are the harness's own: no other is touched."""

import contextlib
import itertools
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import pydantic
import pydantic_core

from harness.base.keys import digest
from harness.results.manifest import Manifest
from harness.storage.files import write_atomically

REPORT = "report.html"
KINDS = ("png", "pdf")
_INDEX = "figures/index.json"
_DRAWING_SECONDS = 60  # from a list of figures to the report beside it


@dataclass(frozen=True)
class Drawing:
    metric: str
    title: str
    caption: str
    stem: Annotated[str, pydantic.Field(pattern=r"^[a-z0-9-]+$")]
    size: tuple[int, int]

    def path(self, folder: Path, kind: str) -> Path:
        return folder / "figures" / f"{self.stem}.{kind}"


@dataclass
class _Index:
    shows: str = ""
    """A digest of the results that were drawn."""
    made: list[str] = field(default_factory=list)
    """Digests of the files that the harness wrote."""
    drawings: list[Drawing] = field(default_factory=list)


def _content(manifest: Manifest) -> str:
    """What a report shows, apart from the times of the run."""
    return digest(manifest["tables"], manifest["name"], [failure["what"] for failure in manifest["failures"]])


def _read_index(folder: Path) -> _Index:
    with contextlib.suppress(OSError, ValueError):
        return pydantic.TypeAdapter(_Index).validate_json((folder / _INDEX).read_bytes())
    listing = folder / "figures" / "index.txt"
    if not listing.is_file():
        return _Index()
    # A folder with only a list of names: the harness's files are those that are no newer than the list.
    paths = [listing.with_name(Path(name).name) for name in listing.read_text(encoding="utf-8").split()]
    latest = listing.stat().st_mtime + _DRAWING_SECONDS
    paths = [path for path in (*paths, listing, folder / REPORT) if path.is_file() and path.stat().st_mtime < latest]
    return _Index(made=list(map(digest, paths)))


def _write_index(folder: Path, index: _Index) -> None:
    write_atomically(folder / _INDEX, pydantic_core.to_json(index, indent=1))


def _own_files(folder: Path, index: _Index) -> list[Path]:
    """A copy under a name of the user's is theirs, so names count as well as content."""
    paths = [drawing.path(folder, kind) for drawing in index.drawings for kind in KINDS] or folder.glob("figures/*.*")
    return [path for path in (*paths, folder / REPORT) if path.is_file() and digest(path) in index.made]


def keep_if_edited(path: Path, made: Collection[str]) -> None:
    """Move a file with a fixed name out of the way, unless it is one that the harness `made`."""
    if path.is_file() and digest(path) not in made:
        path.replace(path.with_suffix(f".edited-{digest(path)[:8]}{path.suffix}"))


def saved_drawings(folder: Path, manifest: Manifest) -> list[Drawing]:
    """The figures of these results that are on disk."""
    index = _read_index(folder)
    drawings = index.drawings if index.shows == _content(manifest) else []
    return [drawing for drawing in drawings if all(drawing.path(folder, kind).is_file() for kind in KINDS)]


def remove_stale_drawings(folder: Path, manifest: Manifest) -> None:
    index = _read_index(folder)
    if index.made and index.shows != _content(manifest):
        for path in _own_files(folder, index):
            path.unlink()
        keep_if_edited(folder / REPORT, index.made)
        (folder / _INDEX).unlink(missing_ok=True)


class Easel:
    """Collects one report's files, and then puts them in place of the last one's."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._earlier = folder, _read_index(folder)
        self._own = set(_own_files(folder, self._earlier))
        self.drawings: list[Drawing] = []
        self.files: dict[Path, bytes] = {}

    def free_stem(self, wanted: str) -> str:
        """A name that neither this report nor a file of the user's has taken."""
        for number in itertools.count(1):
            stem = wanted if number == 1 else f"{wanted}-{number}"
            paths = [self._folder / "figures" / f"{stem}.{kind}" for kind in KINDS]
            if not any(path in self.files or (path.exists() and path not in self._own) for path in paths):
                break
        return stem

    def add(self, drawing: Drawing, images: dict[str, bytes]) -> None:
        self.drawings.append(drawing)
        self.files |= {drawing.path(self._folder, kind): images[kind] for kind in KINDS}

    def keep(self, drawing: Drawing) -> None:
        """A figure of the last report stays as it is, edited or not."""
        self.drawings.append(drawing)
        paths = {drawing.path(self._folder, kind) for kind in KINDS}
        self.files |= {path: path.read_bytes() for path in paths & self._own}

    def image(self, drawing: Drawing, kind: str) -> bytes:
        path = drawing.path(self._folder, kind)
        return self.files.get(path) or path.read_bytes()

    def save(self, manifest: Manifest, page: bytes) -> None:
        folder, earlier = self._folder, self._earlier
        keep_if_edited(folder / REPORT, earlier.made)
        files = self.files | {folder / REPORT: page}
        made = list(map(digest, files.values()))
        for path in self._own - files.keys():
            path.unlink()
        # Listed before they are written, so that a report that is cut off leaves no file unaccounted for.
        _write_index(folder, _Index("", earlier.made + made, self.drawings))
        for path, data in files.items():
            write_atomically(path, data)
        _write_index(folder, _Index(_content(manifest), made, self.drawings))
