import pytest

from ridgeline.layers.upkeep.vitals import Readings, Vitals, below_floor, container_shares, decide_mode, read_machine
from ridgeline.vaults.settings import GuardSettings
from support.trees import write


def pulses(*ram_percents):
    readings = iter(ram_percents)
    vitals = Vitals(lambda: Readings(next(readings), 10**11))
    return vitals, [vitals.sample() for _ in ram_percents]


def test_the_latch_closes_high_and_opens_only_low():
    vitals, taken = pulses(60, 90, 92, 80, 74, 72, 90)
    assert [pulse.latched for pulse in taken] == [False, False, True, True, True, False, False]
    assert vitals.pulse() == taken[-1] and taken[2].pressure == pytest.approx(0.867, abs=0.001)


@pytest.mark.parametrize(
    ("ram", "findings", "mode", "named"),
    [
        (60, {}, "NOMINAL", ""),
        (60, {"failures": 3}, "NOMINAL", ""),
        (95, {}, "DEGRADED", "RAM"),
        (60, {"failures": 4}, "DEGRADED", "parser"),
        (60, {"floor": GuardSettings(min_disk_gb=101)}, "DEGRADED", "min_disk_gb"),
        (95, {"halted": "by hand"}, "FAIL_CLOSED_HALT", "halt --clear"),
        (60, {"damage": "entry 3 was altered"}, "FAIL_CLOSED_HALT", "entry 3"),
    ],
)
def test_the_mode_and_its_reason(ram, findings, mode, named):
    found = decide_mode(pulses(ram)[1][0], **{"floor": GuardSettings(), **findings})
    assert found.mode == mode and named in found.reason and bool(found.reason) == bool(named)


def test_the_floor_names_what_is_short():
    assert below_floor(Readings(91.9, 5 * 10**9), GuardSettings()) == ""
    assert "max_ram_percent" in below_floor(Readings(92, 10**11), GuardSettings())
    assert "min_disk_gb" in below_floor(Readings(10, 4 * 10**9), GuardSettings())


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/box/inner\n",
            {
                "box/memory.max": "1000\n",
                "box/memory.current": "950\n",
                "box/memory.stat": "anon 800\ninactive_file 100\nactive_file 50\n",
                "box/inner/memory.max": "max\n",
            },
        ),
        (
            "5:cpu:/\n4:memory:/seen/from/the/host\n",
            {
                "memory/memory.limit_in_bytes": "1000\n",
                "memory/memory.usage_in_bytes": "900\n",
                "memory/memory.stat": "total_inactive_file 100\n",
            },
        ),
    ],
)
def test_a_container_limit_counts_without_its_cached_files(tmp_path, membership, files):
    write(tmp_path, {**files, "membership": membership})
    assert list(container_shares(tmp_path, tmp_path / "membership")) == [0.8]


def test_the_machine_is_read_before_the_state_folder_exists(tmp_path):
    readings = read_machine(tmp_path / "not" / "yet")
    assert 0 < readings.ram_percent <= 100 and readings.free_disk_bytes > 0
