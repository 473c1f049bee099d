"""A short version of benchmarks/reliability/storm.py."""

from contextlib import closing

from chaos import Storm


def test_overlapping_faults_lose_and_double_nothing(plant, bundle_path, processes, tmp_path):
    with closing(Storm(processes, tmp_path, plant[1], bundle_path, rate=30)) as storm:
        found = storm.run(seed=1, faults=9, reports=1500)
    assert found["stored"] >= 1000
    assert [found[name] for name in ("lost", "doubled", "scored_twice", "setbacks")] == [0] * 4
