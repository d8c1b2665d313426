"""Slow, obvious twins of the kernels, written from the definitions alone."""

import heapq

import numpy as np


class Terrain:
    """States are tuples of 0 and 1."""

    def __init__(self, model, rule="steepest"):
        bqm = model.to_bqm().change_vartype("BINARY", inplace=False)
        self.size, self.visible, self.rule = len(model), model.visible, rule
        self.h, (rows, cols, values), self.offset = bqm.to_numpy_vectors(list(model.variables))
        self.j = np.zeros((self.size, self.size))
        self.j[rows, cols] = self.j[cols, rows] = values
        self.margin = 1e-12 * (abs(self.h) + abs(self.j).sum(axis=1))
        self.known = {}

    def energy(self, state):
        return self.offset + self.h @ state + state @ self.j @ state / 2

    def costs(self, state):
        return (self.h + self.j @ state) * (1 - 2 * np.array(state))

    def downhill(self, state):
        return self.costs(state) < -self.margin

    @staticmethod
    def flipped(state, *units):
        return tuple(1 - value if unit in units else value for unit, value in enumerate(state))

    def stop(self, state):
        while (down := self.downhill(state)).any():
            if self.rule == "block":
                for layer in range(self.visible, self.size), range(self.visible):
                    state = self.flipped(state, *set(np.flatnonzero(self.downhill(state))) & set(layer))
            else:
                costs = self.costs(state)
                state = self.flipped(state, np.flatnonzero(down & (costs - costs[down].min() <= self.margin))[0])
        return state

    def plateau(self, state):
        seen, todo = {state}, [state]
        while todo and len(seen) <= 4096:
            here = todo.pop()
            for unit in np.flatnonzero((abs(self.costs(here)) <= self.margin) & (self.margin > 0)):
                there = (*here[:unit], 1 - here[unit], *here[unit + 1 :])
                if there not in seen:
                    seen.add(there)
                    todo.append(there)
        return seen

    def valley(self, state):
        """The end of the descent, and whether it is resolved."""
        state = tuple(int(value > 0 and margin > 0) for value, margin in zip(state, self.margin, strict=True))
        stops = []
        while (state := self.stop(state)) not in stops:
            stops.append(state)
            if state not in self.known:
                plateau = self.plateau(state)
                exits = None if len(plateau) > 4096 else [one for one in plateau if self.downhill(one).any()]
                self.known[state] = min(plateau), exits
            smallest, exits = self.known[state]
            if exits is None:
                break
            if not exits:
                return smallest, True
            state = min(exits)
        return state, False

    def barrier(self, minimum):
        bottom = level = self.energy(minimum)
        heap, seen = [(bottom, minimum)], {minimum}
        while heap:
            energy, state = heapq.heappop(heap)
            level = max(level, energy)
            if self.valley(state) != (minimum, True):
                return level - bottom
            for there in {self.flipped(state, unit) for unit in range(self.size)} - seen:
                seen.add(there)
                heapq.heappush(heap, (self.energy(there), there))
        return np.inf
