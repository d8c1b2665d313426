"""D-Wave's solver API, through Ocean and the user's own configuration. No error carries the token."""

import contextlib
import functools
import logging
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from harness import Answer, HarnessError, InputError, describe
from harness_plugins.qpu.device import Device
from harness_plugins.qpu.program import Program

_UNCHARGED = ("FAILED", "CANCELLED")


class Service:
    def __init__(self) -> None:
        from dwave.cloud.config import load_config

        # At DEBUG, Ocean's client logs its whole configuration.
        logger = logging.getLogger("dwave.cloud")
        logger.setLevel(max(logging.INFO, logger.getEffectiveLevel()))
        self._samplers: dict[str | None, Any] = {}
        self._devices: dict[str | None, Device] = {}
        self._open = contextlib.ExitStack()
        try:
            self._token: str = load_config().get("token") or ""
        except Exception as error:  # its text may quote the file
            raise InputError(
                f"Ocean's configuration cannot be read ({type(error).__name__}); see `dwave config inspect`"
            ) from None
        if not self._token:
            raise InputError(
                "no D-Wave API token is configured: run `dwave config create` or set DWAVE_API_TOKEN. "
                "To try the suite without an account, use plugin = 'qpu-sim'"
            )

    @contextlib.contextmanager
    def _plainly(self, doing: str, fault: type[HarnessError] = HarnessError) -> Iterator[None]:
        from dwave.cloud.exceptions import SolverAuthenticationError

        try:
            yield
        except SolverAuthenticationError:
            raise fault("D-Wave refused the API token; check it with `dwave ping`") from None
        except Exception as error:
            text = describe(error) if isinstance(error, HarnessError) else f"{doing} failed ({describe(error)})"
            for secret in (self._token, self._token.strip()):
                text = text.replace(secret, "<token>")
            raise fault(text) from None

    def _sampler(self, solver: str | None) -> Any:
        from dwave.cloud.exceptions import SolverNotFoundError
        from dwave.system import DWaveSampler

        if solver not in self._samplers:
            with self._plainly("reaching D-Wave", InputError):
                try:
                    # Without the cache, which could hold a working graph that has since changed.
                    self._samplers[solver] = DWaveSampler(solver=solver, cache_enabled=False)
                except SolverNotFoundError:
                    wanted = f"the solver '{solver}'" if solver else "the configured solver"
                    raise InputError(
                        f"{wanted} is offline or not available to you; see `dwave solvers --list`"
                    ) from None
            self._open.callback(self._samplers[solver].client.close, wait=False)
        return self._samplers[solver]

    def device(self, solver: str | None) -> Device:
        if solver not in self._devices:
            sampler = self._sampler(solver)
            self._devices[solver] = Device(sampler.solver.name, dict(sampler.properties))
        return self._devices[solver]

    def seconds(self, solver: str | None, qubits: int, reads: int, anneal: dict[str, Any]) -> float:
        """The solver's estimate of one call's access time."""
        with self._plainly("estimating the access time", InputError):
            return 1e-6 * float(self._sampler(solver).solver.estimate_qpu_access_time(qubits, reads, **anneal))

    def submit(self, solver: str | None, program: Program, accepted: Callable[[str], None], **params: Any) -> Answer:
        import dimod

        h, j = program.gauged()
        bqm = dimod.BinaryQuadraticModel.from_numpy_vectors(
            h, (*program.couplers.T, j), 0, dimod.SPIN, variable_order=program.qubits.tolist()
        )
        with self._plainly("the submission"):
            pending = self._sampler(solver).sample(bqm, auto_scale=False, **params)
            receipt = pending.wait_id()
            if receipt is None:
                pending.resolve()  # raises the cause
            accepted(receipt)
            answer = self.fetch(receipt, params["label"])
            if answer is None:
                pending.resolve()
                raise HarnessError(f"problem {receipt} failed")
            return answer

    @functools.cached_property
    def _session(self) -> Any:
        from dwave.cloud import Client

        # A client without a solver, since an answer outlives the working graph that gave it.
        client = Client.from_config(client="base", cache_enabled=False)
        self._open.callback(client.close, wait=False)
        return self._open.enter_context(client.create_session())

    def _get(self, path: str, kind: str, **query: str) -> Any:
        from dwave.cloud.exceptions import SolverAuthenticationError

        self._session.set_accept(
            media_type=f"application/vnd.dwave.sapi.{kind}+json", accept_version="~=3.0", ask_version="3.0.0"
        )
        reply = self._session.get(path, params=query)
        if reply.status_code == 401:
            raise SolverAuthenticationError
        reply.raise_for_status()
        return reply.json()

    def fetch(self, receipt: str, label: str) -> Answer | None:
        """Wait for a problem's raw answer; None if it failed, which is not charged."""
        from dwave.cloud.coders import decode_qp_numpy

        with self._plainly(f"fetching problem {receipt}"):
            pause = 0.02
            while (status := self._get("problems/", "problems", id=receipt)[0])["status"] != "COMPLETED":
                if status["status"] in _UNCHARGED:
                    return None
                time.sleep(pause := min(2 * pause, 5))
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

    def find(self, prefix: str) -> Answer | None:
        """The answer of the earliest problem whose label starts with `prefix` and that did not fail."""
        with self._plainly("looking for earlier submissions, which comes before any new one,"):
            listed = self._get("problems/", "problems", label=prefix)
            ours = [status for status in listed if (status.get("label") or "").startswith(prefix)]
        for status in sorted(ours, key=lambda status: status.get("submitted_on") or ""):
            if answer := self.fetch(status["id"], status["label"]):
                return answer
        return None

    def close(self) -> None:
        self._open.close()
