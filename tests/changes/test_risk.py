import pytest

from tests.changes.build import added, change, edit, program

LOGIC = ["if left < right and ready:", "    total = combine(left, right)", "    return total"]


def order(*diffs):
    return list(dict.fromkeys(unit.path for unit in change(*diffs).units))


def test_logic_ranks_above_comments_tests_docs_and_deleted_files():
    paths = order(
        added("a/notes.py", ["# if this < that, call(it)", "import os"]),
        added("tests/test_a.py", ["if a < b:", "    check(a)"]),
        added("README.md", ["Call(it) if you like."]),
        edit("gone.py", program(1), None),
        added("z.py", LOGIC),
    )
    assert paths[:2] == ["z.py", "a/notes.py"]


def test_a_repeated_edit_ranks_below_a_single_one():
    renames = [edit(f"{n}.py", [f"old(x{n})"], [f"new(x{n})"]) for n in range(5)]
    units = change(*renames, edit("z.py", ["run(a)"], ["run(b)"])).units
    assert units[0].path == "z.py"
    assert "same edit in 5 places" in units[-1].reasons


def test_moved_code_ranks_below_new_code():
    other = [line.replace("left", "west").replace("total", "value") for line in LOGIC]
    paths = order(edit("from.py", LOGIC, []), added("a.py", LOGIC), added("z.py", other))
    assert paths[0] == "z.py"


@pytest.mark.parametrize(
    ("path", "line", "reason"),
    [
        (".github/workflows/ci.yml", "runs-on: self-hosted", "CI workflow"),
        ("db/migrations/2.sql", "DROP TABLE users;", "migration"),
        ("requirements.txt", "left-pad", "dependency list"),
        ("src/auth/session.py", "limit = other", "authentication code"),
    ],
)
def test_sensitive_files_rank_above_a_plain_statement(path, line, reason):
    first, _ = change(added("a.py", ["count = width"]), added(path, [line])).units
    assert first.path == path
    assert reason in first.reasons


def test_reasons_count_what_was_found():
    (unit,) = change(added("a.py", LOGIC)).units
    assert unit.reasons == ("3 new statements", "1 condition")


def test_reasons_name_numbers_replaced_conditions_and_moved_lines():
    (unit,) = change(edit("a.py", ["if a:", "    go(a)"], ["go(a)", "wait(30)"])).units
    assert unit.reasons == (
        "1 new statement",
        "1 replaced or removed condition",
        "1 literal number",
        "1 moved line",
    )


def test_lines_of_one_shape_rank_below_varied_lines():
    table = [f"put(key_{n}, item_{n})" for n in range(5)]
    varied = [f"get(row_{n}{mark} cell_{n})" for n, mark in enumerate(",+-*/")]
    first, last = change(added("a.py", table), added("z.py", varied)).units
    assert first.path == "z.py"
    assert "5 repetitive lines" in last.reasons


def test_a_removed_guard_ranks_above_a_removed_statement():
    plain = edit("a.py", ["x()", "show(item)"], ["x()"])
    guard = edit("z.py", ["y()", "if banned: return"], ["y()"])
    assert order(plain, guard) == ["z.py", "a.py"]


def test_a_unit_that_shares_context_with_riskier_code_is_cheaper_but_stays_behind_it():
    old = [f"step_{n}()" for n in range(40)]
    new = [*old[:5], "far = away", *old[5:30], "near = close", old[30], *LOGIC, *old[31:]]
    logic, near, far = change(edit("a.py", old, new)).units
    assert (near.lines[0].text, far.lines[0].text) == ("near = close", "far = away")
    assert logic.risk > near.risk > far.risk
    assert "beside riskier code" in near.reasons
    assert "beside riskier code" not in far.reasons


def test_the_lines_of_a_long_replacement_follow_what_replaces_them():
    old = [f"    old_{n}()" for n in range(36)]
    units = change(edit("a.py", old, LOGIC), added("z.py", ["plain = word"])).units
    own = [unit for unit in units if unit.path == "a.py"]
    assert len(own) > 1
    assert own[0].lines[-1].sign == "+"
    assert own[-1].risk == pytest.approx(own[0].risk)


def test_an_inline_rust_test_module_ranks_as_a_test_and_code_after_it_does_not():
    checks = [f"    assert!(parse({n}).is_ok());" for n in range(60)]
    after = ["fn real() {", *[f"    go_{n}(x);" for n in range(30)], "}"]
    units = change(added("a.rs", ["#[cfg(test)]", "mod tests {", *checks, "}", "", *after])).units
    tests = [unit for unit in units if "test file" in unit.reasons]
    assert tests
    assert list(units[-len(tests) :]) == tests
    assert not any("go_" in line.text for unit in tests for line in unit.lines)


@pytest.mark.parametrize(
    ("path", "code", "lens"),
    [
        ("a.py", "subprocess.run(command, shell=True)", "security"),
        ("a.py", "state = pickle.loads(body)", "security"),
        ("a.py", 'db.execute(f"SELECT * FROM users WHERE id = {uid}")', "security"),
        ("a.py", 'return open(request.args["name"])', "security"),
        ("a.js", "node.innerHTML = name", "security"),
        ("a.go", "InsecureSkipVerify: true,", "security"),
        ("src/AuthService.java", "return true;", "security"),
        (".github/workflows/a.yml", "on: pull_request_target", "security"),
        ("a.py", "for each in ids:\n    User.objects.get(id=each)", "performance"),
        ("a.js", "for (const u of urls) {\n  await fetch(u)\n}", "performance"),
        ("migrations/1.sql", "DROP INDEX by_user;", "performance"),
        ("a.py", 'db.execute("SELECT * FROM users WHERE id = %s", [uid])', None),
        ("a.py", "for each in ids:\n    show(each)\nUser.objects.get(id=1)", None),
        ("a.py", "model.eval()\ntoken = lexer.next()\ncache[index] = author", None),
        ("a.js", "const found = pattern.exec(text)", None),
        ("a.py", "# never eval(text)", None),
        ("src/author.py", "return name", None),
        ("tests/auth/test_a.py", "eval(text)", None),
        ("README.md", "eval(text)", None),
        (".github/workflows/a.yml", "runs-on: ubuntu-latest", None),
    ],
)
def test_a_lens_needs_a_specific_sign(path, code, lens):
    (unit,) = change(added(path, code.split("\n"))).units
    assert unit.lenses == ({lens} if lens else set())


def test_removing_an_access_check_calls_for_the_security_lens():
    (unit,) = change(edit("a.py", ["@login_required", "def f():"], ["def f():"])).units
    assert unit.lenses == {"security"}
