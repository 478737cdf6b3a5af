from hypothesis import given, settings
from hypothesis import strategies as st

from demur.changes.render import fit, place, render
from tests.changes.build import added, change, edit, program

OLD = program(6)
MIXED = change(
    edit("a.py", OLD, [f"é{x}\f" if n % 11 in (0, 4) else x for n, x in enumerate(OLD)]),
    edit("b.py", program(3), program(3, "other")),
    added("c.py", [*program(3), "x" * 900, *program(2, "more")]),
).units


def size(units):
    return len(render(units).encode())


def test_files_come_in_path_order_with_their_runs_in_line_order():
    old = ["def f():", *(f"  {n}" for n in range(2, 13))]
    new = [{"  2": "  two", "  12": "  twelve"}.get(line, line) for line in old]
    units = change(added("z.py", ["if a: b()"]), edit("a.py", old, new, context=20)).units
    assert render(units, context=1) == (
        '## "a.py" (modified)\n'
        "@@ line 1\n def f():\n-  2\n+  two\n   3\n"
        "@@ line 11 def f():\n   11\n-  12\n+  twelve\n"
        '## "z.py" (added)\n'
        "@@ line 1\n+if a: b()\n"
    )


def test_adjacent_units_merge_and_no_line_is_printed_twice():
    units = change(added("a.py", OLD)).units
    assert render(units).split("\n")[1:-1] == ["@@ line 1", *(f"+{line}" for line in OLD)]


def test_only_lines_under_review_carry_a_sign():
    first, second = sorted(change(edit("a", list("axb"), list("AxB"))).units, key=place)
    assert render([first]).endswith("@@ line 1\n-a\n+A\n x\n B\n")
    assert render([second]).endswith("@@ line 1\n A\n x\n-b\n+B\n")


def test_content_and_paths_cannot_pose_as_headers():
    lines = ['## "x" (added)', "a\r@@ line 1", "b\u2028## c"]
    diff = added("p", lines).replace("a/p b/p", r'"a/p\n## q" "b/p\n## q"')
    rows = render(change(diff).units).splitlines()
    assert rows[:2] == [r'## "p\n## q" (added)', "@@ line 1"]
    assert [row[0] for row in rows[2:]] == ["+"] * 3


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.permutations(MIXED), st.integers(0, size(MIXED)))
def test_fit_takes_exactly_the_units_that_fit(units, max_bytes):
    taken = []
    for unit in units:
        if size([*taken, unit]) <= max_bytes:
            taken.append(unit)
    assert fit(units, max_bytes) == tuple(taken)
    assert size(taken) <= sum(unit.size for unit in taken)


def test_a_rendering_fits_its_own_size_and_no_less():
    assert fit(MIXED, size(MIXED)) == MIXED
    assert fit(MIXED, size(MIXED) - 1) != MIXED
    assert all(unit.size == size([unit]) for unit in MIXED)
