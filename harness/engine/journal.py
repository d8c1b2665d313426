"""The journal of paid calls. Each is written before it is sent, and then gets an answer or is made void."""

import dataclasses
import enum
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harness.api.paid import Answer, Call
from harness.base.errors import HarnessError, InputError
from harness.base.keys import digest
from harness.storage.store import FORMAT, DamagedError, Record, Store

CALLS = "paid/calls"


class State(enum.Enum):
    DUE = "planned, and not in the journal yet"
    LISTED = "the service has it, and a dry run does not fetch it"
    OPEN = "sent, but without a readable answer"
    ANSWERED = "answered"
    VOID = "it gave no reads, and may be bought again"


def _flatten(value: Call | Answer, nested: str) -> Record:
    record = dict(vars(value))
    return {f"{nested}.{name}": item for name, item in record.pop(nested).items()} | record


def _restore(cls: Any, nested: str, record: Record) -> Any:
    inner = {name.removeprefix(f"{nested}."): item for name, item in record.items() if name.startswith(f"{nested}.")}
    return cls(**{name: record[name] for name in cls.__dataclass_fields__ if name in record}, **{nested: inner})


def format_1_label(key: str, index: int, call: Call) -> str:
    return f"harness-{key}-{index}-{digest(call.reads, call.setup)[:8]}"


def prefix_of(label: str) -> str:
    """What names a call, whatever its size and set-up."""
    return "-".join(label.split("-")[:3]) + "-"


@dataclass(eq=False)
class Entry:
    store: Store
    folder: str
    call: Call
    label: str
    plugin: str | None
    """Format 1 does not say."""
    state: State = State.DUE
    index: int | None = None
    receipt: str | None = None
    sent: float = 0.0
    damage: str | None = None
    """What is wrong with the answer that it had."""

    def name(self, part: str) -> str:
        return f"{CALLS}/{self.folder}/{self.index}-{part}"

    def write(self, receipt: str | None = None) -> None:
        if self.index is None:
            self.store.require_format(FORMAT)
            self.index = len(_indices(self.store, self.folder))
            while self.store.has(self.name("call")):
                self.index += 1
        self.state, self.receipt, self.sent = State.OPEN, receipt, time.time()
        facts = {"label": self.label, "plugin": self.plugin, "receipt": receipt, "sent": self.sent}
        self.store.write(self.name("call"), _flatten(self.call, "setup") | facts)

    def keep(self, answer: Answer) -> None:
        if answer.label != self.label:
            raise already_bought(answer.label)
        self.store.write(self.name("answer"), _flatten(answer, "data"))
        self.state = State.ANSWERED

    def make_void(self, why: str) -> None:
        self.store.write(self.name("void"), {"why": why})
        self.state = State.VOID

    def answer(self) -> Answer:
        answer: Answer = _restore(Answer, "data", self.store.require(self.name("answer")))
        return answer


def already_bought(label: str) -> HarnessError:
    return HarnessError(
        f"these reads were already bought as '{label}', with a set-up (such as an embedding) that this store lacks. "
        "Use the results folder that bought them, or change the suite's seed to buy new ones"
    )


def _indices(store: Store, folder: str) -> list[int]:
    numbers = (name.partition("-")[0] for name in store.inside(f"{CALLS}/{folder}"))
    return sorted({int(number) for number in numbers if number.isdigit()})


def _read_entry(store: Store, folder: str, index: int) -> Entry:
    try:
        record = store.read(name := f"{CALLS}/{folder}/{index}-call")
    except DamagedError as error:
        raise HarnessError(f"{error}. It records a paid call, which is not bought again: restore it") from None
    if record is None:
        raise HarnessError(f"{store.path(name)} is missing; restore it from a backup")
    call = _restore(Call, "setup", record)
    label = record.get("label") or format_1_label(folder, index, call)
    entry = Entry(
        store, folder, call, label, record.get("plugin"), State.OPEN, index, record["receipt"], record["sent"]
    )
    try:
        if store.read(entry.name("answer")) is not None:
            entry.state = State.ANSWERED
    except DamagedError as error:
        entry.damage = str(error)
    if entry.state is State.OPEN and store.has(entry.name("void")):
        entry.state = State.VOID
    return entry


class Shelf:
    """The calls in one folder of the journal, and those that this run plans to add."""

    def __init__(self, store: Store, folder: str) -> None:
        self._store, self.folder = store, folder
        self.entries = [_read_entry(store, folder, index) for index in _indices(store, folder)]

    def family(self, call: Call) -> str:
        """The start of the labels of calls like this one."""
        return f"harness-{digest(self.folder, call.kind)}-"

    def prefixes(self) -> set[str]:
        return {prefix_of(entry.label) for entry in self.entries if entry.state is not State.VOID}

    def add(self, call: Call, plugin: str, label: str | None = None) -> Entry:
        """A new label is the same in any store with the same calls, so the service's list can be searched for it."""
        if label is None:
            taken, family = self.prefixes(), self.family(call)
            prefix = next(prefix for number in itertools.count() if (prefix := f"{family}{number}-") not in taken)
            label = f"{prefix}{call.reads}-{digest(call.setup)[:8]}"
        self.entries.append(Entry(self._store, self.folder, call, label, plugin))
        return self.entries[-1]

    def drop_plans(self) -> None:
        self.entries = [entry for entry in self.entries if entry.state is not State.DUE]


def as_labelled(call: Call, label: str) -> Call:
    """The call that was sent under a label of this one's family: it may have had another number of reads."""
    *_, reads, setup = label.split("-")
    if setup != digest(call.setup)[:8]:
        raise already_bought(label)
    return dataclasses.replace(call, reads=int(reads))


def unsettled_folders(store: Store) -> Iterator[str]:
    """Those with a call that has no answer and is not void."""
    for folder in store.inside(CALLS):
        names = set(store.inside(f"{CALLS}/{folder}"))
        stems = (name.removesuffix("call") for name in names if name.endswith("-call"))
        if any(f"{stem}answer" not in names and f"{stem}void" not in names for stem in stems):
            yield folder


def write_off(store: Store, call: str) -> Entry:
    """Give up a call, named as `FOLDER/N`, so that its reads can be bought again."""
    folder, _, index = call.partition("/")
    if folder not in store.inside(CALLS) or not index.isdigit() or int(index) not in _indices(store, folder):
        raise InputError(f"{store.root} has no call '{call}'; copy its name from the run's message")
    entry = _read_entry(store, folder, int(index))
    if entry.state is State.ANSWERED:
        raise InputError(f"the call '{call}' has its answer, so there is nothing to write off")
    entry.make_void("written off by the user")
    return entry
