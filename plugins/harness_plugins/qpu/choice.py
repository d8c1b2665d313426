"""Which QPU a sampler means. One sampler is one machine, whose name and working graph may change."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from harness import Call
from harness_plugins.qpu.device import machine_of
from harness_plugins.qpu.service import Service


class Choice(NamedTuple):
    asked: str | None
    """The `solver` of the suite or of Ocean's configuration: a name, features as JSON, or nothing."""
    machine: str
    name: str
    """Its latest known name."""
    graph_id: str | None


def _named(asked: str | None) -> str | None:
    if asked and asked.lstrip().startswith("{"):
        features = json.loads(asked)
        asked = features.get("name") or features.get("name__eq")
    return asked.partition(";")[0].strip() if asked else None


def choose_qpu(asked: str | None, calls: Sequence[Call], service: Callable[[], Service]) -> Choice:
    """The machine that its earlier calls used, unless the user has since named another. Only then is D-Wave asked."""
    if name := _named(asked):
        wanted = machine_of(name)
        own = [call for call in calls if wanted in (call.resolved["machine"], machine_of(call.resolved["solver"]))]
    else:
        own = [call for call in calls if call.resolved.get("asked", asked) == asked]
        own = own or ([] if asked else list(calls))
    if own:
        ((machine, _),) = Counter(call.resolved["machine"] for call in own).most_common(1)
        last = [call.resolved for call in own if call.resolved["machine"] == machine][-1]
        return Choice(asked, machine, last["solver"], last["graph_id"])
    device = service().find(name, None) if name else service().pick(json.loads(asked or "{}"))
    for call in calls:
        if (
            device.graph_id
            and call.resolved["graph_id"] == device.graph_id
            and not service().lists(call.resolved["solver"])
        ):
            return Choice(asked, call.resolved["machine"], device.name, device.graph_id)  # it was renamed
    return Choice(asked, machine_of(device.name), device.name, device.graph_id)
