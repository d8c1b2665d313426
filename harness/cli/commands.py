"""The `harness` command. Imports wait until a command needs them, so that `--help` is quick."""

import atexit
import contextlib
import gc
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from harness.base.errors import HarnessError, InputError

app = typer.Typer(
    help="Compare samplers by the valleys of an energy landscape that they find.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # its tracebacks can show local variables, such as a token
)
store_app = typer.Typer(help="List, verify or prune the store.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(store_app, name="store")

Out = Annotated[Path, typer.Argument(metavar="[DIR]", help="The results folder.")]
Changes = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key; repeatable.")]
PluginFiles = Annotated[list[Path] | None, typer.Option("--file", help="Also load this local plugin file.")]


@contextlib.contextmanager
def _exit_codes() -> Iterator[None]:
    # Importing numba and pandas makes a million objects that live to the end; do not keep collecting them.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        yield
    except (HarnessError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
    except KeyboardInterrupt:
        typer.echo("\nInterrupted. Finished work is kept: run the same command to go on.", err=True)
        sys.stdout.flush()
        os._exit(130)  # a normal exit would wait for busy threads


@app.command()
def run(
    suite: Annotated[Path, typer.Argument(metavar="SUITE", help="A suite's TOML file.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The results folder.")] = Path("results"),
    changes: Changes = None,
    workers: Annotated[int | None, typer.Option(min=1, metavar="N", help="Cores to use; all by default.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the jobs, time and QPU cost; sample nothing.")
    ] = False,
    no_report: Annotated[bool, typer.Option("--no-report", help="Skip the figures and report.html.")] = False,
) -> None:
    """Run a suite. Exit 0: done; 1: some jobs failed; 2: bad input or over budget; 130: interrupted."""
    with _exit_codes():
        from harness.api.registry import Registry
        from harness.cli import terminal
        from harness.engine.forecast import forecast
        from harness.engine.runner import Options, execute
        from harness.suite import overrides
        from harness.suite.loading import load_suite

        bars = terminal.Bars()
        registry = Registry([bars])
        checked = load_suite(suite, dict(map(overrides.parse, changes or ())), registry)
        if dry_run:
            with bars:
                lines, failures = forecast(checked, registry, Options(out, workers))
            terminal.print_forecast(lines)
            terminal.print_failures(failures)
            raise typer.Exit(int(bool(failures)))
        with bars:
            results = execute(checked, registry, Options(out, workers, scheduler, not no_report, bars.print_results))
        terminal.print_ending(results)
        raise typer.Exit(int(bool(results.failures or results.faults)))


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Such as results/quickstart.")],
    files: Annotated[list[Path] | None, typer.Option("--file", help="A local plugin file, or its suite.")] = None,
) -> None:
    """Draw a run's figures and report again from its tables."""
    with _exit_codes():
        from harness.report.results import load

        results = load(folder)
        typer.echo(f"Report: {results.report(files or ())}")
        if results.faults:
            raise HarnessError("\n".join(results.faults))


@app.command()
def plugins(name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None, files: PluginFiles = None) -> None:
    """List the plugins, or show one plugin's keys."""
    with _exit_codes():
        from harness.cli import catalogue

        catalogue.show(name, files or [])


@app.command()
def init(
    suite: Annotated[
        str, typer.Argument(metavar="[SUITE]", help="A ready suite, or a new file's name.")
    ] = "quickstart",
) -> None:
    """Write a ready suite here: quickstart, spin-glass, training, qpu-vs-gibbs or qpu-vs-annealing."""
    with _exit_codes():
        from harness.cli import scaffold

        path = scaffold.write_suite(suite)
        typer.echo(f"Wrote {path}. Next: harness run {scaffold.quoted(path)}")


@app.command()
def new_plugin(name: Annotated[str, typer.Argument(metavar="NAME")]) -> None:
    """Write an installable package with a working sampler and its test."""
    with _exit_codes():
        from harness.cli import scaffold

        folder = scaffold.write_plugin(name)
        typer.echo(f"Wrote {folder}. Next: pip install -e ./{folder} && harness check-plugin {name}")


@app.command()
def check_plugin(
    name: Annotated[str, typer.Argument(metavar="NAME")], changes: Changes = None, files: PluginFiles = None
) -> None:
    """Check that a plugin keeps the contract. --set gives its keys."""
    with _exit_codes():
        from harness.cli import catalogue

        if not catalogue.check(name, changes or [], files or []):
            raise typer.Exit(1)


@store_app.command("list")
def list_store(out: Out = Path("results")) -> None:
    """Show what the store holds."""
    with _exit_codes():
        from harness.cli import terminal
        from harness.results.folder import records_in_use
        from harness.storage import maintenance

        store = maintenance.open_store(out)
        rows = [
            [held.what, f"{held.files:,}", f"{held.size / 1e6:,.2f}"]
            for held in maintenance.holdings(store, records_in_use)
        ]
        terminal.print_table(str(store.root), ["", "files", "MB"], rows, 1)


@store_app.command()
def verify(out: Out = Path("results")) -> None:
    """Check every record's checksums. Exit 1 if any is damaged."""
    with _exit_codes():
        from harness.storage import maintenance

        count, faults = maintenance.verify(maintenance.open_store(out))
        typer.echo("\n".join([*faults, f"{count:,} records checked, {len(faults):,} damaged."]))
        raise typer.Exit(int(bool(faults)))


@store_app.command()
def prune(
    out: Out = Path("results"),
    everything: Annotated[bool, typer.Option("--all", help="Also remove free records that runs use.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
) -> None:
    """Remove free records that no finished run uses. Paid reads, and what they rest on, always stay."""
    with _exit_codes():
        from harness.results.folder import records_in_use
        from harness.storage import maintenance

        removed = maintenance.prune(maintenance.open_store(out), records_in_use, everything, dry_run)
        verb = "Would remove" if dry_run else "Removed"
        typer.echo(f"{verb} {removed.files:,} {removed.what}, {removed.size / 1e6:,.2f} MB.")


@store_app.command()
def write_off(call: Annotated[str, typer.Argument(metavar="CALL")], out: Out = Path("results")) -> None:
    """Give up a paid call whose answer is lost, so that a run may buy its reads again."""
    with _exit_codes():
        from harness.engine import journal
        from harness.storage import maintenance

        store = maintenance.open_store(out)
        with store.lock("paid", lambda: typer.echo("Waiting for a run that is buying.", err=True)):
            entry = journal.write_off(store, call)
        typer.echo(f"Wrote off '{entry.label}': {entry.call.reads:,} reads, about {entry.call.seconds:.3f} s.")
