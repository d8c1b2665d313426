"""D-Wave's solver API, through Ocean and the user's own configuration. No error carries the token."""

import contextlib
import datetime
import functools
import logging
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from harness import Answer, ForgottenError, HarnessError, InputError, RefusedError, describe, digest
from harness_plugins.qpu.device import Device, machine_of
from harness_plugins.qpu.program import Program

_WITHOUT_READS = ("FAILED", "CANCELLED")
_KEPT_PROBLEMS, _KEPT_SECONDS = 1000, 364 * 86_400
RETRY_PAUSES = (0.1, 0.3, 1, 3, 10, 30)
"""Seconds between tries, while the service answers with errors of its own."""


def configuration(profile: str | None, region: str | None = None) -> dict[str, Any]:
    from dwave.cloud.config import load_config

    # At DEBUG, Ocean's client logs its whole configuration.
    logger = logging.getLogger("dwave.cloud")
    logger.setLevel(max(logging.INFO, logger.getEffectiveLevel()))
    try:
        return dict(load_config(profile=profile, region=region))
    except Exception as error:  # its text may quote the file
        what = f"the profile '{profile}' of Ocean's configuration" if profile else "Ocean's configuration"
        raise InputError(f"{what} cannot be read ({type(error).__name__}); see `dwave config inspect`") from None


class Service:
    """One client, so that looking up and submitting go to one region and account."""

    def __init__(self, profile: str | None, region: str | None) -> None:
        from dwave.cloud import Client
        from dwave.cloud.config.constants import DEFAULT_REGION, DEFAULT_SOLVER_API_ENDPOINT

        config = configuration(profile, region)
        self._token: str = config.get("token") or ""
        if not self._token:
            raise InputError(
                "no D-Wave API token is configured: run `dwave config create` or set DWAVE_API_TOKEN. "
                "To try the suite without an account, use plugin = 'qpu-sim'"
            )
        with self._plainly("reaching D-Wave", InputError):
            # Without the cache, which could hold a working graph that has since changed.
            self._client = Client.from_config(profile=profile, region=region, client="qpu", cache_enabled=False)
        self._session = self._client.create_session()
        endpoint, by_endpoint = self._client.config.endpoint, config.get("endpoint") or config.get("leap_api_endpoint")
        self.region: str | None = None if by_endpoint else config.get("region") or DEFAULT_REGION
        if self.region not in (None, DEFAULT_REGION) and endpoint == DEFAULT_SOLVER_API_ENDPOINT:
            self.close()
            raise InputError(f"D-Wave did not say where the region '{self.region}' is; try again later")
        self.account = digest(self._token, endpoint)[:12]
        self._receipts: list[str] = []
        self._picked: dict[str, Device] = {}

    @contextlib.contextmanager
    def _plainly(self, doing: str, fault: type[HarnessError] = HarnessError) -> Iterator[None]:
        from dwave.cloud.exceptions import SolverAuthenticationError

        try:
            yield
        except SolverAuthenticationError:
            raise fault("D-Wave refused the API token; check it with `dwave ping`") from None
        except HarnessError:
            raise
        except Exception as error:
            raise fault(self._masked(f"{doing} failed ({describe(error)})")) from None

    def _masked(self, text: str) -> str:
        return text.replace(self._token, "<token>").replace(self._token.strip(), "<token>")

    @functools.cached_property
    def _solvers(self) -> dict[str, tuple[Any, Device]]:
        with self._plainly("reaching D-Wave", InputError):
            solvers = self._client.get_solvers(refresh=True)
        return {one.name: (one, Device(one.name, dict(one.properties), one.graph_id)) for one in solvers}

    def lists(self, name: str) -> bool:
        """Whether the machine is there under this name, even if offline."""
        if name in self._solvers:
            return True
        with self._plainly("reaching D-Wave", InputError):
            return any(machine_of(one.name) == machine_of(name) for one in self._client.get_solvers(online=False))

    def pick(self, features: dict[str, Any]) -> Device:
        """As `DWaveSampler` does: the one with most qubits, among those with these features."""
        key, devices = digest(features), self._solvers
        if key not in self._picked:
            with self._plainly("choosing a solver", InputError):
                found = self._client.get_solvers(**{"order_by": "-num_active_qubits"} | features)
            if not found:
                raise InputError("the configured solver is offline or not available to you; see `dwave solvers --list`")
            self._picked[key] = devices[found[0].name][1]
        return self._picked[key]

    def find(self, name: str, graph_id: str | None) -> Device:
        """The solver of this name or, if it was renamed, of the same machine or working graph."""
        devices = [device for _, device in self._solvers.values()]
        if same := [device for device in devices if machine_of(device.name) == machine_of(name)]:
            return max(same, key=lambda device: device.name == name)
        if (same := [device for device in devices if graph_id and device.graph_id == graph_id]) and not self.lists(
            name
        ):
            return same[0]
        raise InputError(
            f"the solver '{name}' is offline or not available to you; see `dwave solvers --list`. "
            "Naming another as `solver` buys all of this sampler's reads from that one"
        )

    def seconds(self, device: Device, qubits: int, reads: int, params: dict[str, Any]) -> float:
        """The solver's estimate of one call's access time."""
        solver = self._solvers[device.name][0]
        if unknown := params.keys() - solver.parameters.keys():
            raise InputError(f"{device.name} does not take the parameter '{min(unknown)}'")
        # Ocean's estimator takes a wait of 0 to mean the default.
        params = {name: 1e-12 if name.endswith("thermalization") and not one else one for name, one in params.items()}
        with self._plainly("estimating the access time", InputError):
            return 1e-6 * float(solver.estimate_qpu_access_time(qubits, reads, **params))

    def _refusal(self, solver: Any, why: str) -> RefusedError:
        del self._solvers
        with contextlib.suppress(InputError):
            device = self.find(solver.name, solver.graph_id)
            if (device.name, device.graph_id) != (solver.name, solver.graph_id):
                now = f"{device.name}, graph {device.graph_id}"
                return RefusedError(f"{solver.name}, graph {solver.graph_id}, became {now} during the run.", True)
        return RefusedError(self._masked(f"D-Wave refused a call, so no more were sent: {why}"))

    def submit(self, name: str, program: Program, accepted: Callable[[str], None], **params: Any) -> Answer:
        from dwave.cloud.exceptions import SolverError, SolverFailureError, SolverOfflineError

        solver, (h, j) = self._solvers[name][0], program.gauged()
        linear = dict(zip(program.qubits.tolist(), h.tolist(), strict=True))
        quadratic = dict(zip(map(tuple, program.qubits[program.couplers].tolist()), j.tolist(), strict=True))
        with self._plainly("the submission"):
            pending = solver.sample_ising(linear, quadratic, auto_scale=False, **params)
            receipt = pending.wait_id()
            try:
                if receipt is None:
                    pending.result()  # raises the cause
            except SolverError as error:
                turned_down = isinstance(error, SolverFailureError | SolverOfflineError)
                if turned_down or error.error_code in (400, 401, 402, 403, 404, 413, 429):
                    raise self._refusal(solver, str(error)) from None
                raise
        accepted(receipt)
        self._receipts = [receipt]
        status = self._wait(receipt)
        if status["status"] in _WITHOUT_READS:
            raise self._refusal(solver, status.get("error_message") or status["status"].lower())
        return self._answer(status, params["label"])

    def _get(self, path: str, kind: str, **query: Any) -> Any:
        from dwave.cloud.exceptions import SolverAuthenticationError

        self._session.set_accept(
            media_type=f"application/vnd.dwave.sapi.{kind}+json", accept_version="~=3.0", ask_version="3.0.0"
        )
        for pause in (*RETRY_PAUSES, None):
            reply = self._session.get(path, params=query)
            if pause is None or (reply.status_code < 500 and reply.status_code != 429):
                break
            time.sleep(pause)
        if reply.status_code == 401:
            raise SolverAuthenticationError
        if reply.status_code in (404, 410) and "max_results" not in query:
            raise ForgottenError("D-Wave has dropped its id")
        reply.raise_for_status()
        return reply.json()

    def _wait(self, receipt: str) -> dict[str, Any]:
        """A problem's final status."""
        timeout, pause = self._client.config.polling_timeout, 0.02
        deadline = time.monotonic() + (timeout or math.inf)
        with self._plainly(f"waiting for problem {receipt}"):
            while statuses := self._get("problems/", "problems", id=receipt):
                if "status" not in statuses[0]:
                    break
                if statuses[0]["status"] in ("COMPLETED", *_WITHOUT_READS):
                    return dict(statuses[0])
                if time.monotonic() > deadline:
                    raise HarnessError(
                        f"problem {receipt} is still waiting after Ocean's polling_timeout of {timeout:g} s"
                    )
                time.sleep(pause := min(2 * pause, 5))
        raise ForgottenError("D-Wave has dropped its id")

    def _answer(self, status: dict[str, Any], label: str) -> Answer:
        from dwave.cloud.coders import decode_qp_numpy

        receipt = status["id"]
        with self._plainly(f"fetching problem {receipt}"):
            message = self._get(f"problems/{receipt}/", "problem")
            answer = decode_qp_numpy({"type": "ising", "answer": message["answer"]})
            qubits, solver = answer["active_variables"], status["solver"]
            solver = solver if isinstance(solver, dict) else {"name": solver}
            data = {
                "qubits": qubits,
                "up": np.packbits(answer["solutions"][:, qubits] > 0, axis=1),
                "counts": answer.get("num_occurrences", np.ones(len(answer["solutions"]), np.int32)),
                "energies": answer["energies"],
                "timing": answer["timing"],
                "problem_id": receipt,
                "solver": solver["name"],
                "graph_id": (solver.get("version") or {}).get("graph_id"),
            }
            return Answer(status.get("label") or label, 1e-6 * answer["timing"]["qpu_access_time"], data)

    def fetch(self, receipt: str, label: str) -> Answer | None:
        """Wait for a problem's raw answer; None if it failed."""
        status = self._wait(receipt)
        return None if status["status"] in _WITHOUT_READS else self._answer(status, label)

    @functools.cached_property
    def _listing(self) -> list[dict[str, Any]]:
        with self._plainly("looking for earlier submissions, which comes before any new one,"):
            return list(self._get("problems/", "problems", max_results=_KEPT_PROBLEMS))

    def refresh(self) -> None:
        vars(self).pop("_listing", None)

    def listed(self, prefix: str) -> list[dict[str, Any]]:
        """The problems whose labels start with `prefix` and that have not failed, the earliest first."""
        ours = [status for status in self._listing if (status.get("label") or "").startswith(prefix)]
        ours = [status for status in ours if status["status"] not in _WITHOUT_READS]
        return sorted(ours, key=lambda status: status.get("submitted_on") or "")

    def recover(self, prefix: str) -> Answer | None:
        for status in self.listed(prefix):
            done = status["status"] == "COMPLETED"
            if answer := self._answer(status, status["label"]) if done else self.fetch(status["id"], status["label"]):
                return answer
        return None

    def witnesses(self) -> list[str]:
        """Ids of problems that are older than the next one. While one is listed, that one would be too."""
        return self._receipts or [status["id"] for status in self._listing[:3] + self._listing[-3:]]

    def remembers(self, sent: float, witnesses: list[str] | None, account: str | None) -> bool:
        """Whether a problem that was sent at this time would still be listed."""
        if not self._listing:
            return not witnesses and account in (None, self.account) and time.time() - sent < _KEPT_SECONDS
        if witnesses is None:  # format 1 has none
            oldest = min(status["submitted_on"] for status in self._listing)
            return datetime.datetime.fromisoformat(oldest).timestamp() < sent
        return any(status["id"] in witnesses for status in self._listing)

    def close(self) -> None:
        self._session.close()
        self._client.close(wait=False)
