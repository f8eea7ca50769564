import pytest

import torchident as ti
from torchident.data import plants


def test_a_curved_sensor_is_told_from_the_tanks_own_law():
    plant = plants.tanks(noise=0.005)
    record = plant.train[0]
    reading = (record.y + 0.04 * (record.y - 5) ** 2 - 1).clip(max=10)
    model = ti.models.Tanks(losses=False, curved=True)
    found = ti.fit(model, record.replace(y=reading), draws=4).coefficients
    expected = {"curvature": 0.04, "offset": -1, "outlet": 0.06, "drain": 0.045}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.05)
    assert "drain_loss" not in found
