from hypothesis import given, settings
from hypothesis import strategies as st

from demur.changes.clusters import by_risk, cluster
from demur.changes.render import render
from tests.changes.build import added, change, program

UNITS = change(
    *(added(f"pkg{n % 3}/m{n}.py", program(1 + n * n % 7, f"m{n}")) for n in range(12)),
    added("big.py", program(30)),
).units


def size(units):
    return len(render(units).encode())


def paths(clusters):
    return [sorted({unit.path for unit in each}) for each in clusters]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 60_000), st.randoms(use_true_random=True))
def test_clusters_hold_every_unit_once_within_the_size_in_risk_order(max_bytes, chance):
    clusters = cluster(UNITS, max_bytes)
    assert sorted((unit for each in clusters for unit in each), key=by_risk) == list(UNITS)
    assert all(size(each) <= max_bytes or len(each) == 1 for each in clusters)
    for ordered in (*clusters, [each[0] for each in clusters]):
        assert list(ordered) == sorted(ordered, key=by_risk)
    assert cluster(chance.sample(UNITS, len(UNITS)), max_bytes) == clusters


def test_what_fits_is_one_cluster():
    assert cluster(UNITS, size(UNITS)) == [UNITS]
    assert cluster([], 100) == []


def test_clusters_are_nearly_full():
    for max_bytes in (4_000, 7_000, 12_000):
        sizes = [size(each) for each in cluster(UNITS, max_bytes)]
        assert min(sizes[:-2]) >= 0.85 * max_bytes
        assert len(sizes) <= size(UNITS) / max_bytes * 1.1 + 1


def test_a_source_shares_a_cluster_with_its_test_and_its_folder():
    names = ["a/cart.py", "a/tax.py", "tests/test_cart.py", "b/user.ts", "b/x.ts", "user.spec.ts"]
    units = change(*(added(name, program(3, f"f{n}")) for n, name in enumerate(names))).units
    assert sorted(paths(cluster(units, size(units) * 11 // 20))) == [names[:3], names[3:]]


def test_low_risk_files_wait_for_the_last_cluster():
    names = ["docs/a.md", "one/a.py", "docs/b.md", "two/b.py"]
    units = change(*(added(name, program(3, f"f{n}")) for n, name in enumerate(names))).units
    assert paths(cluster(units, size(units) * 11 // 20)) == [names[1::2], names[::2]]
