import pytest

from ridgeline.layers.night.claims import debiased, estimate_bias


def test_the_filter_by_hand():
    gain = 1.01 / 1.26
    assert estimate_bias([0.9]) == pytest.approx((0.9 * gain, 1.01 * (1 - gain)))
    assert estimate_bias([]) == (0, 1)
    assert estimate_bias([0.8] * 50 + [0.0] * 20)[0] < 0.02  # an actor that mends its ways is believed again
    assert (debiased(0.9, 0.3), debiased(0.9, -0.5), debiased(0.1, 0.5)) == (0.6, 1, 0)
