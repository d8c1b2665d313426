"""An RBM's training, from checkpoint to checkpoint. A state is a record: the parameters, and what else goes on."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import harness
from harness import Array, Context, Landscape, Model, Record, Stream, Task, digest, kernels, seed_from
from harness_plugins.problems.thermometer import Thermometer

_PARAMETERS = ("weights", "visible_bias", "hidden_bias")
_SAVED_STEPS = 1000  # with a free sampler, about so many lie between saved states


def initial(shape: tuple[int, int], seed: int) -> Record:
    weights = np.random.default_rng(seed).normal(0, 0.01, shape)
    return dict(zip(_PARAMETERS, (weights.astype(np.float32), *map(np.zeros, shape)), strict=True))


def machine_of(state: Record) -> tuple[Array, Array, Array]:
    return state["weights"], state["visible_bias"], state["hidden_bias"]


@dataclass(frozen=True)
class Course:
    """What is the same whatever supplies the negative phase."""

    patterns: Array
    shape: tuple[int, int]
    recipe: dict[str, Any]
    seed: int

    @property
    def per_epoch(self) -> int:
        return -(-len(self.patterns) // self.recipe["batch"])

    def model(self, state: Record, divisor: float = 1.0, patterns: Array | None = None) -> Model:
        weights, visible, hidden = (values.astype(np.float64) / divisor for values in machine_of(state))
        return Model.from_rbm(weights, visible, hidden, "SPIN" if self.recipe["low"] else "BINARY", patterns)

    def climb(self, state: Record, steps: range, negatives: Array | None, k: int) -> Record:
        recipe = kernels.Recipe(**self.recipe | {"k": k})
        after = kernels.train(machine_of(state), self.patterns, recipe, self.seed, steps, negatives)
        return dict(zip(_PARAMETERS, after, strict=True))

    def _by_chains(self, state: Record, steps: range) -> Record:
        chains = state["chains"].copy() if "chains" in state else None
        after, seconds = harness.timed(lambda: self.climb(state, steps, chains, self.recipe["k"]))
        return (
            after
            | {"seconds": state.get("seconds", math.nan) + seconds}
            | ({} if chains is None else {"chains": chains})
        )

    def by_chains(self, epochs: Sequence[int], persistent: bool, context: Context) -> Iterator[Record]:
        """The state at each epoch, by contrastive divergence or its persistent form (Tieleman, 2008)."""
        done, state = 0, initial(self.shape, self.seed) | {"seconds": 0.0}
        if persistent:
            count = min(self.recipe["batch"], len(self.patterns))
            state["chains"] = harness.random_states(sum(self.shape), count, np.random.default_rng(self.seed))
        context.progress("Epochs", more=epochs[-1])
        for epoch in epochs:
            # Paid reads find their pinned checkpoint by this key, so it must stay as it is.
            key = digest("persistent checkpoint" if persistent else "checkpoint", self.seed, epoch)
            steps = range(done * self.per_epoch, epoch * self.per_epoch)
            state = context.run(Task(key, self._by_chains, (state, steps)))
            context.progress("Epochs", done=epoch - done)
            done = epoch
            yield state


@dataclass(frozen=True)
class BySampler:
    """Training with a sampler's reads as the negative phase. Each stage of a chain is calibrated by itself."""

    course: Course
    stream: Stream
    calibrate: bool
    context: Context

    def _step(self, state: Record, step: int) -> Record:
        course, stream, gauges = self.course, self.stream, [Thermometer(*one) for one in state["thermometers"]]
        divisors = [gauge.divisor if self.calibrate else 1.0 for gauge in gauges]
        landscapes = [Landscape(course.model(state, divisor)) for divisor in divisors]
        stream.trail = list(state["trail"])
        reads = stream.draw(landscapes, seed_from(course.seed, step), retune=step % course.per_epoch == 0)
        if not reads[-1].total:
            raise harness.HarnessError(f"every read of '{stream.name}' was discarded at step {step + 1:,} of training")
        machine, low = machine_of(state), landscapes[0].model.low
        negatives = np.repeat(reads[-1].states, reads[-1].counts, axis=0)
        self.context.progress("Steps", done=1)
        return course.climb(state, range(step, step + 1), negatives, 0) | {
            "seconds": state["seconds"] + (reads[-1].seconds or 0),
            "thermometers": [
                gauge.after(machine, low, own, by) for gauge, own, by in zip(gauges, reads, divisors, strict=True)
            ],
            "trail": stream.trail,
        }

    def _steps(self, state: Record, steps: range) -> Record:
        for step in steps:
            state = self._step(state, step)
        return state

    def _task(self, state: Record, steps: range) -> Task:
        # Paid steps are found again by this key, so it must stay as it is.
        key = digest("sampled checkpoint", self.course.seed, self.stream.key, self.calibrate, steps.stop)
        return Task(key, self._steps, (state, steps), on_driver=True)

    def _stretches(self, ends: Sequence[int]) -> list[range]:
        """Each is a task. Those of a free sampler end with an epoch."""
        per_epoch = self.course.per_epoch
        length = 1 if self.stream.paid else per_epoch * max(1, _SAVED_STEPS // per_epoch)
        cuts = sorted({*range(0, ends[-1], length), *ends, 0})
        return list(map(range, cuts, cuts[1:]))

    def checkpoints(self, epochs: Sequence[int]) -> Iterator[Record]:
        course, context = self.course, self.context
        ends = [epoch * course.per_epoch for epoch in epochs]
        fresh: Record = {"seconds": 0.0, "thermometers": [Thermometer()] * len(self.stream.stages), "trail": []}
        state, reserved, is_real = initial(course.shape, course.seed) | fresh, False, True
        stretches = self._stretches(ends)
        if 0 in ends:
            yield state
        for index, steps in enumerate(stretches):
            if not reserved and not context.has(self._task(state, steps)):
                left = sum(len(one) for one in stretches[index:] if not context.has(self._task(state, one)))
                self.stream.trail = list(state["trail"])
                reserved, is_real = True, self.stream.reserve(Landscape(course.model(state)), left)
                context.progress("Steps", more=left if is_real else 0)
            if is_real:
                state = context.run(self._task(state, steps))
                if self.stream.paid:
                    context.keep_results()
            if steps.stop in ends:
                yield (
                    state
                    if is_real
                    else initial(course.shape, seed_from(course.seed, self.stream.key, steps.stop)) | fresh
                )

    def facts(self, state: Record) -> dict[str, Any]:
        """Of the device in the chain, or else of its first sampler."""
        stages = self.stream.stages
        index = next((index for index, stage in enumerate(stages) if stage.hardware), 0)
        gauge, simulated = Thermometer(*state["thermometers"][index]), any(stage.simulated for stage in stages)
        if self.calibrate and (why := gauge.obstacle()):
            name = f"'{self.stream.name}'" + (" (simulated)" if simulated else "")
            self.context.note(f"In training, {name} could not always be held at β = 1: {why}. See beta_reads.")
        measured = {"beta": gauge.beta, "beta_reads": gauge.beta_reads} if state["seconds"] else {}
        return {"training": measured, "simulated": simulated}
