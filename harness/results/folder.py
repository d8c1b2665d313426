"""Reading and replacing a run's folder, so that it always holds one whole run.

A new run is written into a hidden folder inside it, and counts from the moment that this is renamed to `.next`.
Its files are then moved into place, the manifest last. Until then, readers take a file from `.next` if it is there.
"""

import contextlib
import re
import shutil
from pathlib import Path

from harness.base.errors import HarnessError, InputError, suggest
from harness.base.keys import digest
from harness.results.drawings import keep_if_edited, remove_stale_drawings
from harness.results.manifest import MANIFEST, Manifest, NoRunError, from_json, to_json
from harness.storage.files import PARTIAL, write_atomically

_NEXT = ".next"


def folder_name(name: str) -> str:
    """A suite's folder: its name, unless that could lead elsewhere or upset a file system."""
    if re.fullmatch(r"\w([\w .+-]{0,58}\w)?", name) and name.lower() != "store":
        return name
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')[:40] or 'suite'}-{digest(name)[:8]}"


def _table_file(name: str) -> str:
    return f"tables/{name}.csv"


def _newest(folder: Path, file: str) -> bytes | None:
    for place in (folder / _NEXT, folder):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return (place / file).read_bytes()
    return None


def read_run(folder: Path) -> tuple[Manifest, dict[str, bytes]]:
    """The manifest, and the CSV of each table that is there."""
    while (data := _newest(folder, MANIFEST)) is not None:
        manifest = from_json(data, folder / MANIFEST)
        csvs = {name: _newest(folder, _table_file(name)) for name in manifest["tables"]}
        if _newest(folder, MANIFEST) == data:  # or a run replaced it meanwhile
            return manifest, {name: csv for name, csv in csvs.items() if csv is not None}
    inside = sorted(str(path.parent) for path in folder.glob(f"*/{MANIFEST}"))
    hint = f"; {suggest('', inside)}" if inside else ""
    raise NoRunError(f"{folder} is not a run's folder: it has no {MANIFEST}{hint}")


def _manifest_in(folder: Path) -> Manifest | None:
    data = _newest(folder, MANIFEST)
    with contextlib.suppress(NoRunError):
        return None if data is None else from_json(data, folder / MANIFEST)
    return None


def records_in_use(out: Path) -> dict[str, set[str]]:
    """The records that each run in a results folder rests on."""
    manifests = {path.name: _manifest_in(path) for path in sorted(out.iterdir())}
    return {name: set(manifest["stored"]) for name, manifest in manifests.items() if manifest}


def claim(folder: Path) -> Manifest | None:
    """The run that the folder holds, if any. A folder with anything else in it is refused."""
    earlier = _manifest_in(folder)
    if earlier is None and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise InputError(
            f"{folder} exists, but holds no run of the harness (or its {MANIFEST} is damaged), so it is left alone. "
            "Move it away, or choose another --out or name"
        )
    return earlier


def _finish(folder: Path) -> None:
    """Move the run in `.next` into place. It may be cut off anywhere, and is then done again."""
    waiting = folder / _NEXT
    if (waiting / MANIFEST).exists():
        manifest = from_json((waiting / MANIFEST).read_bytes(), waiting / MANIFEST)
        earlier = from_json((folder / MANIFEST).read_bytes(), folder)["tables"] if (folder / MANIFEST).exists() else {}
        for name in {*earlier, *manifest["tables"]}:
            new, path = waiting / _table_file(name), folder / _table_file(name)
            if name in manifest["tables"] and not new.exists():
                continue  # it is in place already
            if name not in earlier or "digest" in earlier[name]:  # a run without digests was copied aside whole
                keep_if_edited(path, [earlier[name]["digest"]] if name in earlier else [])
            if new.exists():
                path.parent.mkdir(exist_ok=True)
                new.replace(path)
            else:
                path.unlink(missing_ok=True)
        remove_stale_drawings(folder, manifest)
        (waiting / MANIFEST).replace(folder / MANIFEST)
    if waiting.exists():
        shutil.rmtree(waiting)


def _replace(folder: Path, manifest: Manifest, csvs: dict[str, bytes]) -> None:
    staging = folder / f"{_NEXT}{PARTIAL}"
    shutil.rmtree(staging, ignore_errors=True)
    try:
        for name, csv in csvs.items():
            write_atomically(staging / _table_file(name), csv)
        write_atomically(staging / MANIFEST, to_json(manifest))
        staging.replace(folder / _NEXT)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    _finish(folder)


def _why_keep(earlier: Manifest, new: Manifest) -> str | None:
    """Why the new run is not simply a newer version of the earlier one."""
    before, now = earlier["suite"], new["suite"]
    if "origin" not in before:
        return "an earlier release made it"
    sections = [{entry["table"] for entry in suite["problems"]} for suite in (before, now)]
    if before["origin"] != now["origin"] or (now["origin"] is None and sections[0].isdisjoint(sections[1])):
        return "it is of another suite"
    jobs = [{(job["problem"], job["sampler"], job["repeat"]) for job in run["jobs"]} for run in (earlier, new)]
    if new["failures"] and (jobs[0] - jobs[1] or earlier["tables"].keys() - new["tables"].keys()):
        return "it has results that this one lacks"
    return None


def _copy_aside(folder: Path, earlier: Manifest) -> Path:
    stamp = re.sub(r"\D", "", earlier["started"])[:14]
    aside = folder.with_name(f"{folder.name}-{stamp}-{digest(to_json(earlier))[:4]}")
    if not aside.exists():
        staging = folder.with_name(f".{folder.name}{PARTIAL}")
        shutil.rmtree(staging, ignore_errors=True)
        shutil.copytree(folder, staging, symlinks=True)
        staging.replace(aside)
    return aside


def write_run(folder: Path, manifest: Manifest, csvs: dict[str, bytes]) -> Path:
    """Write a run without losing an earlier one that it does not supersede; returns where it is."""
    try:
        earlier = claim(folder)
        _finish(folder)
        if earlier and earlier["tables"] and not manifest["tables"]:
            manifest["notes"].append(f"No job finished, so the earlier run stays in {folder.name}.")
            folder = folder.with_name(f"{folder.name} (failed)")  # no suite's folder has brackets
            claim(folder)
            _finish(folder)
        elif earlier and earlier["tables"] and (reason := _why_keep(earlier, manifest)):
            aside = _copy_aside(folder, earlier)
            manifest["notes"].append(f"The run that was in this folder is kept as {aside.name}: {reason}.")
        _replace(folder, manifest, csvs)
    except OSError as error:
        raise HarnessError(f"cannot write {error.filename or folder}: {error.strerror or error}") from None
    return folder
