import pytest

from console.model.device_tests import DeviceTest, StepResult


def of(result, ids, asked=None, device=""):
    return DeviceTest("gpu", 0, "", (StepResult("opens", result, device=device),), asked or len(ids), 4, tuple(ids))


@pytest.mark.parametrize(
    ("failure", "later", "clears"),
    [
        (of("failed", "abcd", device="b"), of("passed", "b"), True),
        (of("failed", "abcd", device="b"), of("passed", "acd"), False),
        (of("failed", "abc", device="/dev/nvidia2"), of("passed", "a"), False),
        (of("failed", "abc"), of("passed", "abc"), True),
        (of("failed", "", 3), of("passed", "", 1), False),
        (of("failed", "", 3), of("passed", "", 3), True),
    ],
)
def test_a_pass_clears_a_failure_only_if_it_had_the_devices_that_may_have_failed(failure, later, clears):
    assert later.clears(failure) == clears
