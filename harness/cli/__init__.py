"""The `harness` command."""

from harness.cli.commands import app as app
