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
        self.margin = 1e-12 * (abs(self.h + self.j.sum(axis=1) / 2) + abs(self.j).sum(axis=1))
        self.known = {}

    def energy(self, state):
        return self.offset + self.h @ state + state @ self.j @ state / 2

    def costs(self, state):
        return (self.h + self.j @ state) * (1 - 2 * np.array(state))

    def downhill(self, state):
        return self.costs(state) < -self.margin

    @staticmethod
    def flipped(state, *units):
        values = list(state)
        for unit in units:
            values[unit] = 1 - values[unit]
        return tuple(values)

    def stop(self, state):
        while (down := self.downhill(state)).any():
            if self.rule == "block":
                for layer in range(self.visible, self.size), range(self.visible):
                    state = self.flipped(state, *set(np.flatnonzero(self.downhill(state))) & set(layer))
            else:
                costs = self.costs(state)
                state = self.flipped(state, np.flatnonzero(down & (costs - costs[down].min() <= self.margin))[0])
        return state

    def flat(self, state):
        return set(np.flatnonzero((abs(self.costs(state)) <= self.margin) & (self.margin > 0)).tolist())

    def neighbours(self, units):
        return set(np.flatnonzero(self.j[sorted(units)].any(axis=0)).tolist())

    def plateau(self, state):
        """All its states, by brute force: no pieces and no limit."""
        seen, todo = {state}, [state]
        for here in todo:
            fresh = {self.flipped(here, unit) for unit in self.flat(here)} - seen
            seen |= fresh
            todo += fresh
        return seen

    def opens(self, state, unit):
        """Whether flipping the unit leaves a neighbour downhill."""
        return (self.downhill(self.flipped(state, unit)) & (self.j[unit] != 0)).any()

    def search(self, start, piece, movable):
        """Breadth first; `piece` grows. The outcome, and the states met or the exit."""
        states, seen = [start], {start}
        for here in states:
            for unit in sorted(self.flat(here) & piece):
                if (there := self.flipped(here, unit)) in seen:
                    continue
                if len(states) == 4096:
                    return "too large", None
                piece |= (self.flat(there) & self.neighbours({unit})) - movable
                if self.opens(here, unit):
                    return "exit", there
                states.append(there)
                seen.add(there)
        return "closed", states

    def cross(self, stop):
        """The outcome of a stop's plateau, and the state that it leads to."""
        state, movable = stop, self.flat(stop)
        crowded, waiting, pieces = len(movable) > 64, set(movable), {}
        for unit in sorted(movable):
            if (crowded or state == stop) and unit in self.flat(state) and self.opens(state, unit):
                state = self.flipped(state, unit)
        while waiting and state == stop:
            for first in range(self.size):
                while first in waiting and (crowded or state == stop):
                    piece = {first}
                    while more := (self.neighbours(piece) & movable) - piece:
                        piece |= more
                    outcome, found = self.search(state, piece, movable)
                    if outcome == "too large":
                        return "exit" if state != stop else outcome, state
                    waiting -= piece
                    movable -= piece
                    if outcome == "exit":
                        state = found
                        continue
                    if self.neighbours(piece) & movable:
                        waiting |= piece
                    movable |= piece
                    pieces = {old: states for old, states in pieces.items() if not old & piece}
                    pieces[frozenset(piece)] = found
            costs = self.costs(stop)
            relief = sum(np.min([self.costs(one) - costs for one in states], axis=0) for states in pieces.values())
            waiting = set(np.flatnonzero((costs + relief <= 2 * self.margin) & (self.margin > 0)).tolist()) - movable
            movable |= waiting
        if state != stop:
            return "exit", state
        changes = [np.flatnonzero(np.not_equal(min(states), stop)) for states in pieces.values()]
        return "closed", self.flipped(stop, *(unit for units in changes for unit in units))

    def valley(self, state):
        """The end of the descent, and whether it is resolved."""
        state = tuple(int(value > 0 and margin > 0) for value, margin in zip(state, self.margin, strict=True))
        stops = []
        while (state := self.stop(state)) not in stops:
            stops.append(state)
            if state not in self.known:
                self.known[state] = self.cross(state)
            outcome, state = self.known[state]
            if outcome != "exit":
                return state, outcome == "closed"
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


def merges(energies, minima, mirrored=False):
    """For each of the minima after the first: the least energy at which it is connected to an earlier one, and the
    earliest such. States are numbers whose bits are the variables."""
    size, levels, parents = len(energies).bit_length() - 1, [], []
    for index, start in enumerate(minima[1:], 1):
        highest, queue = {}, [(energies[start], start)]
        while queue:
            level, state = heapq.heappop(queue)
            if state not in highest:
                highest[state] = level
                others = [state ^ 1 << i for i in range(size)] + ([state ^ (2**size - 1)] if mirrored else [])
                for other in set(others) - highest.keys():
                    heapq.heappush(queue, (max(level, energies[other]), other))
        passes = np.array([highest[earlier] for earlier in minima[:index]])
        levels.append(passes.min())
        parents.append(int((passes <= passes.min() + 1e-9).argmax()))
    return levels, parents
