"""`harness init` and `harness new-plugin`: files to start from. Neither overwrites anything."""

import re
import shlex
from pathlib import Path
from string import Template

from harness.base.errors import InputError, suggest

_PACKAGE = Path(__file__).parents[1]


def ready_suites() -> dict[str, Path]:
    """The wheel holds them inside the package, and a checkout beside it."""
    folder = _PACKAGE / "suites" if (_PACKAGE / "suites").is_dir() else _PACKAGE.parent / "suites"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def quoted(path: Path) -> str:
    """A path as it can be pasted into a command."""
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))


def write_suite(name: str) -> Path:
    """A ready suite under its own name, or the quickstart under a new name that ends in `.toml`."""
    suites, path = ready_suites(), Path(name if name.endswith(".toml") else f"{name}.toml")
    if path.stem not in suites and not name.endswith(".toml"):
        raise InputError(
            f"there is no ready suite '{name}'; {suggest(name, suites)} (or name a new file, ending in .toml)"
        )
    if path.exists():
        raise InputError(f"{path} already exists")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(suites.get(path.stem, suites["quickstart"]).read_bytes())
    return path


def write_plugin(name: str) -> Path:
    from harness.api.registry import Registry

    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise InputError(f"'{name}' cannot name a plugin: start with a letter, and use letters, digits, - and _")
    words = re.split(r"[-_]", name)
    folder, module = Path("-".join(["harness", *words]).lower()), "_".join(["harness", *words]).lower()
    if module == "harness_plugins" or any(known.lower() == name.lower() for _, known in Registry().entries):
        raise InputError(f"the name '{name}' is taken by an installed plugin")
    if folder.exists():
        raise InputError(f"{folder} already exists")
    values = {
        "name": name,
        "distribution": folder.name,
        "module": module,
        "cls": "".join(map(str.capitalize, words)) + "Sampler",
    }
    files = {
        "pyproject.toml": "pyproject.toml",
        "sampler.py": f"{module}.py",
        "test.py": f"test_{module}.py",
        "suite.toml": "suite.toml",
    }
    folder.mkdir()
    for template, target in files.items():
        text = (_PACKAGE / "cli" / "templates" / f"{template}.txt").read_text(encoding="utf-8")
        (folder / target).write_text(Template(text).substitute(values), encoding="utf-8")
    return folder
