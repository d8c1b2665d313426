"""Faults whose message is all that a user needs to see."""

import difflib
from collections.abc import Iterable


class HarnessError(Exception):
    """A job cannot be done. The run goes on with the others."""


class InputError(HarnessError, ValueError):
    """The suite, or something it names, is wrong. Nothing is sampled."""


PLUGIN_FAULTS = (Exception, SystemExit)
"""What to catch around a plugin's code: its `sys.exit` must not end the run."""


def suggest(word: object, options: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest option, or all of them."""
    by_case = {option.casefold(): option for option in options}
    close = difflib.get_close_matches(str(word).casefold(), by_case, n=1, cutoff=0.55)
    if close:
        return f"did you mean '{by_case[close[0]]}'?"
    names = sorted(by_case.values())
    if not names:
        return "there is none to choose from"
    return "choose from " + ", ".join(names[:30]) + (", …" if len(names) > 30 else "")


def describe(error: BaseException) -> str:
    """One line for any exception."""
    if isinstance(error, SystemExit):
        return f"it called sys.exit({error.code!r})"
    return str(error) if isinstance(error, HarnessError) else f"{type(error).__name__}: {error}"
