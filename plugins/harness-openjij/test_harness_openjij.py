import pytest

import harness.testing

plugin = pytest.importorskip("harness_openjij", reason="install plugins/harness-openjij")


@pytest.mark.parametrize("cls", plugin.harness_samplers())
def test_conforms(cls):
    harness.testing.check(cls(sweeps=50))
