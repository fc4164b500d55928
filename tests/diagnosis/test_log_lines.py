import pytest

from console.diagnosis.health.log_lines import LONGEST_QUOTE, explanation, message_of, shortened, time_of
from tests.world import NOW


@pytest.mark.parametrize(
    "lines",
    [
        ["*panic: nil map", "goroutine 1 [running]:", "main.handleError(0x0)", "\t/src/errors.go:10 +0x1"],
        ["Traceback (most recent call last):", '  File "error.py", line 1', "*OSError: cannot open /dev/kfd"],
        ["*nv.c:12:3: error: implicit declaration", "make[2]: *** [nv.o] Error 1", "ERROR: Installation has failed."],
        ["E0101 10:00:00.000000 1 a.go:1] failed to dial", "*F0101 10:00:01.000000 1 a.go:2] no such device"],
        ["*E0101 10:00:00.000000 1 a.go:1] failed to load", "I0101 10:00:01.000000 1 a.go:2] retrying after error"],
        ["*modprobe: could not insert module", "+ echo failed", "Stopping the daemon"],
        [
            '*I0101 10:00:00.0 1 a.go:1] "ERROR: no module" a="b"',
            'E0101 10:00:01.0 1 a.go:2] "Failed" err="exit status 1" a="b"',
        ],
    ],
)
def test_the_line_that_explains(lines):
    (wanted,) = (line[1:] for line in lines if line.startswith("*"))
    assert explanation([line.removeprefix("*") for line in lines]) == wanted


def test_a_calm_log_explains_nothing():
    assert explanation(["Starting", "Found 8 devices"]) == ""


@pytest.mark.parametrize(
    "line",
    [
        "E0115 08:00:00.123456       1 main.go:12] no driver: not loaded",
        '{"level":"error","ts":"2027-01-15T08:00:00Z","msg":"no driver","error":"not loaded"}',
        'time="2027-01-15T09:00:00+01:00" level=error msg="no driver" err="not loaded"',
        'E0115 08:00:00.123456 1 main.go:12] "no driver" err="not loaded" logger="worker"',
        "time=2027-01-15T08:00:00Z level=error msg=no driver err=not loaded",
        r'time="2027-01-15T08:00:00Z" level=error msg="no driver: not loaded\n\nTo fix this, see the manual."',
        '2027-01-15T08:00:00.6Z\tERROR\tsriov/sriov.go:313\tno driver\t{"device": "3b:00.1", "error": "not loaded"}',
        "2027/01/15 08:00:00 no driver: not loaded",
    ],
)
def test_each_format_gives_its_message_and_its_time(line):
    assert (message_of(line), time_of(line, NOW + 60)) == ("no driver: not loaded", NOW)


@pytest.mark.parametrize(
    "line", ["{not json", '{"a":' * 9999, "E0231 99:00:00.0 1 a.go:1] ", "2027-13-45T00:00:00"], ids=len
)
def test_a_line_that_only_looks_like_a_format_is_left_as_it_is(line):
    assert (message_of(line), time_of(line, NOW)) == (line.strip(), 0)


def test_a_long_chain_of_errors_keeps_its_subject_and_its_cause():
    short = shortened("starting plugins: " + "wrapped: " * 200 + "GPU is lost")
    assert (len(short) <= LONGEST_QUOTE, short[:16], short[-11:]) == (True, "starting plugins", "GPU is lost")


def test_a_failed_pull_names_its_image_once_and_keeps_its_cause():
    image = '"registry.example/plugin:v2"'
    wrappers = f"rpc error: code = NotFound desc = failed to pull and unpack image {image}: "
    wrappers += f"failed to resolve reference {image}: "
    assert shortened(f"Failed to pull image {image}: {wrappers}not found") == f"Failed to pull image {image}: not found"
