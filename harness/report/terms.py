"""The words of the findings, each explained once, where it first appears."""

import re
from collections.abc import Iterator, Sequence

_TERMS = {
    r"\breads?\b": "A read is one state that a sampler returns.",
    r"\bvalleys?\b": "A valley is the local minimum that is reached by going downhill from a read.",
    r"\bthermal\b|\bheat\b": "Heat is a sampler in equilibrium at one temperature; what is like it is thermal.",
    "β": "β is the inverse temperature: lower is hotter.",
    r"\bmiss(es|ed)?\b": "To miss a valley is to have no read that ends in it.",
    "Boltzmann mass": "The Boltzmann mass is the probability that the model itself gives to those valleys.",
    r"\bplateaus?\b|\bresolved\b": "A plateau is states of equal energy; a read lost on one is unresolved.",
    r"\bbest setting\b": "A setting is one point of a sampler's grid, such as a run length.",
    r"\binstances?\b": "An instance is one model drawn from a family.",
    r"\bdecades?\b": "A decade is a factor of ten.",
    r"\bnats?\b": "Log-likelihood is in nats: one more makes each pattern 2.7 times as probable.",
    r"\bchains break\b": "A chain is the qubits that stand for one variable; it breaks when they disagree.",
    r"\bupper states\b": "Upper states are those of a valley that lie above its activation energy.",
}


def explanations(findings: Sequence[str]) -> Iterator[str]:
    """For each finding, what its new words mean."""
    unexplained = dict(_TERMS)
    for finding in findings:
        yield " ".join(unexplained.pop(term) for term in list(unexplained) if re.search(term, finding))
