import re

import pytest

from demur.changes.units import MAX_UNIT_BYTES, MAX_UNIT_LINES
from tests.changes.build import added, change, edit, program

OLD = program(8)
NEW = [f"{line} + 1" if n in (10, 16, 17, 60) else line for n, line in enumerate(OLD)]


def fingerprints(*diffs):
    return {unit.fingerprint for unit in change(*diffs).units}


def test_every_changed_line_is_in_exactly_one_unit():
    result = change(
        edit("a.py", OLD, NEW),
        edit("b.py", program(5), program(4, "other")),
        edit("c.py", program(9), None),
    )
    held = [(unit.path, line) for unit in result.units for line in unit.lines]
    assert sorted(held) == sorted(
        (file.path, line)
        for file in result.diff.files
        for hunk in file.hunks
        for line in hunk.lines
        if line.sign != " "
    )
    assert all(re.fullmatch("[0-9a-f]{24}", unit.fingerprint) for unit in result.units)


@pytest.mark.parametrize("lines", [program(40), ["same()"] * 500], ids=["varied", "alike"])
def test_units_hold_about_a_dozen_lines(lines):
    units = change(added("a.py", lines)).units
    assert 10 <= len(lines) / len(units) <= MAX_UNIT_LINES
    assert len({unit.fingerprint for unit in units}) == len(units)


def test_long_lines_make_shorter_units():
    units = change(added("a.py", [f"{n}" + "é" * 450 for n in range(30)])).units
    assert max(sum(len(x.text.encode()) for x in unit.lines) for unit in units) <= MAX_UNIT_BYTES


def test_a_short_function_is_not_cut():
    lines = [x for n in range(9) for x in (f"def f{n}():", *[f"    g({n})"] * 8, "")]
    units = change(added("a.py", lines)).units
    assert all(unit.lines[0].text.startswith("def ") for unit in units)


COMMENT = ["# one", "# two", "# three"]


def test_a_block_of_comments_is_cut_from_the_logic_beside_it():
    logic, comment = change(added("a.py", [*COMMENT, "run(it)"])).units
    assert [line.text for line in logic.lines] == ["run(it)"]
    assert [line.text for line in comment.lines] == COMMENT


def test_comments_do_not_part_a_small_replacement():
    (unit,) = change(edit("a.py", ["walk(it)"], [*COMMENT, "run(it)"])).units
    assert unit.changed == 5


def test_a_one_line_edit_in_a_large_new_file_changes_only_its_neighbourhood():
    lines = program(12)
    before = fingerprints(added("a.py", lines))
    counts = []
    for at in range(0, len(lines), 3):
        for replaced in (0, 1):
            edited = [*lines[:at], "    fixed()", *lines[at + replaced :]]
            fresh = [u for u in change(added("a.py", edited)).units if u.fingerprint not in before]
            assert all(abs(unit.start_line - at) <= 3 * MAX_UNIT_LINES for unit in fresh)
            counts.append(len(fresh))
    assert min(counts) == 1
    assert sum(count <= 2 for count in counts) >= 0.9 * len(counts)


@pytest.mark.parametrize("context", [1, 2, 10, 1000])
def test_units_do_not_depend_on_the_amount_of_context(context):
    usual, other = (change(edit("a.py", OLD, NEW, n)).units for n in (3, context))
    assert [(u.fingerprint, u.risk, u.lines) for u in other] == [
        (u.fingerprint, u.risk, u.lines) for u in usual
    ]


def test_a_rebase_or_a_rename_keeps_fingerprints():
    def rebased(lines):
        return ["import os", *lines[:12], "    upstream()", *lines[13:]]

    before = fingerprints(edit("a.py", OLD, NEW))
    assert fingerprints(edit("a.py", rebased(OLD), rebased(NEW))) == before
    assert fingerprints(edit("lib/b.py", OLD, NEW, old_path="a.py")) == before


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", ["a", "b", "c"], ["a", " B", "c"]),
        ("a.py", ["a", "x", "c"], ["a", "B", "c"]),
        ("a.py", ["x", "b", "c"], ["x", "B", "c"]),
        ("a.py", ["a", "b", "x"], ["a", "B", "x"]),
        ("a.rb", ["a", "b", "c"], ["a", "B", "c"]),
        ("tests/a.py", ["a", "b", "c"], ["a", "B", "c"]),
    ],
)
def test_content_neighbours_suffix_and_role_change_the_fingerprint(path, old, new):
    usual = fingerprints(edit("a.py", ["a", "b", "c"], ["a", "B", "c"]))
    assert usual.isdisjoint(fingerprints(edit(path, old, new)))


def test_a_changed_secret_is_a_change():
    first, second = (change(added("a.py", [f"db://u:hunter{n}@h"])).units[0] for n in (1, 2))
    assert first.lines == second.lines
    assert first.fingerprint != second.fingerprint


def test_a_new_copy_of_reviewed_code_does_not_pass_as_reviewed():
    reviewed = fingerprints(added("b.py", ["x()"]))
    units = change(added("a.py", ["x()"]), added("b.py", ["x()"])).units
    assert units[0].path == "a.py"
    assert units[0].fingerprint not in reviewed
    assert units[0].fingerprint != units[1].fingerprint
