import pytest

from demur.context.syntax import still_parses

CASES = [
    ("a.py", "def f():\n    return g(1)\n", "g(1)", "g(1"),
    ("a.py", "def f():\n    x = 1\n    g(1)\n", "  g(1)", "g(1)"),
    ("a.py", "if x:\n    g(1)\n", "    g(1)", "g(1)"),
    ("a.py", "g(1)\n", "g(1)", "return 1"),
    ("a.py", "x = '\\d' * 1\n", "* 1", "*"),
    ("a.js", "function f() { g(1); }\n", " }", ""),
    ("a.ts", "const x: number = g(1);\n", "number", ""),
    ("a.tsx", "const x = <p>{g(1)}</p>;\n", "</p>", ""),
    ("a.go", "package a\nfunc f() { g(1) }\n", "g(1)", "g(1"),
    ("a.rs", "fn f() { let x = g(1); x }\n", ";", ""),
    ("A.java", "class A { void f() { g(1); } }\n", ";", ""),
    ("a.c", "int f() { return 1; }\n", ";", ""),
    ("a.cpp", "int A::f() { return 1; }\n", "}", ""),
    ("A.CS", "class A { void F() { G(1); } }\n", ";", ""),
    ("a.rb", "def f\n  g(1)\nend\n", "end", ""),
    ("a.sh", "if true; then echo 1; fi\n", "fi", ""),
    ("a.yml", "a: [1]\n", "]", ""),
    ("a.json", '{"a": 1}\n', "1", "1,"),
    ("tsconfig.json", '// comment\n{"a": 1}\n', "}", ""),
    ("a.toml", "a = 1\n", "a = 1", "a = 1\na = 2"),
]


@pytest.mark.parametrize(("path", "before", "good", "bad"), CASES)
def test_a_sound_edit_passes_and_a_breaking_one_fails(path, before, good, bad):
    assert still_parses(path, before, before.replace("1", "2"))
    assert not still_parses(path, before, before.replace(good, bad))


@pytest.mark.parametrize(("path", "before"), [case[:2] for case in CASES])
def test_crlf_and_a_byte_order_mark_are_no_errors(path, before):
    assert still_parses(path, before, "\ufeff" + before.replace("\n", "\r\n"))


def test_errors_that_were_there_before_are_not_held_against_an_edit():
    before = "int f() { return 1 }\nint g() { return 2; }\n"
    assert still_parses("a.c", before, before.replace("2", "3"))
    assert not still_parses("a.c", before, before.replace(";", ""))


@pytest.mark.parametrize("bad", ["        y = 2", "  y = 2", "    if x:"])
def test_indentation_counts_in_python_that_this_interpreter_rejects(bad):
    before = "print 'old'\ndef f():\n    x = 1\n    y = 2\n    z = 3\n"
    assert still_parses("a.py", before, before.replace("2", "4"))
    assert not still_parses("a.py", before, before.replace("    y = 2", bad))


@pytest.mark.parametrize("path", ["a.zig", "README.md", "Makefile"])
def test_an_unknown_language_never_passes(path):
    assert not still_parses(path, "a\n", "a\n")


@pytest.mark.parametrize(
    "after", ["x = '\ud800'", "x = \0", "(" * 5000, "x = 1\n" * 200_000], ids=len
)
def test_text_that_cannot_be_checked_never_passes(after):
    assert not still_parses("a.py", "x = 1\n", after)
