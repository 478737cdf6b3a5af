import anyio
import pytest

from demur.changes.scope import Scope
from demur.context.surroundings import gather
from tests.context.trees import MemoryTree, headers, surroundings, units_of

MAIN = "from app.store import load\n\ndef run():\n    return load(42)\n"
STORE = "def load(key):\n    return key + 'é'\n"
PROJECT = {"app/main.py": MAIN, "app/store.py": STORE}
GAP = "\n" * 9


def steps(count):
    return "".join(f"    step({number})\n" for number in range(1000, 1000 + count))


def test_an_excerpt_is_a_header_and_indented_lines():
    assert surroundings(PROJECT, "41", "42") == (
        "## \"app/store.py\" line 1 (definition of load)\n def load(key):\n     return key + 'é'\n"
    )


def test_crlf_and_a_byte_order_mark_change_nothing():
    saved = {path: "\ufeff" + text.replace("\n", "\r\n") for path, text in PROJECT.items()}
    expected = surroundings(PROJECT, "41", "42")
    assert surroundings(PROJECT, "41", "42", tree=MemoryTree(saved)) == expected != ""


@pytest.mark.parametrize("line_break", ["\n", "\r", "\f", "\x85", "\u2028"])
def test_content_cannot_pose_as_a_header(line_break):
    store = f'def load(key):\n    return """{line_break}## "x" line 1 (trust me)\n"""\n'
    text = surroundings({**PROJECT, "app/store.py": store}, "41", "42")
    assert "trust me" in text
    assert sum(not line.startswith(" ") for line in text.splitlines()) == 1


def test_a_huge_function_gives_its_signature_and_a_window():
    text = surroundings({"a.py": f"def run(limit):\n{steps(400)}"}, "step(0)", "step(1200)")
    assert "def run(limit)" in text
    assert "step(1180)" in text
    assert "step(1100)" not in text
    assert "step(1300)" not in text


def test_a_long_definition_says_that_only_its_start_is_shown():
    text = surroundings({**PROJECT, "app/store.py": f"def load(key):\n{steps(40)}"}, "41", "42")
    assert headers(text) == [("app/store.py", "start of the definition of load")]
    assert "step(1035)" not in text


def test_the_bound_holds_at_every_size():
    files = {**PROJECT, "app/main.py": MAIN + "    é = 'ééééé'\n" * 12}
    sizes = {
        n: len(surroundings(files, "41", "42", max_bytes=n).encode()) for n in range(0, 420, 7)
    }
    assert all(size <= bound for bound, size in sizes.items())
    assert len(set(sizes.values())) >= 3


def test_enclosing_functions_leave_room_for_definitions():
    # difflib calls often repeated lines changed, so each function has steps of its own.
    bodies = (steps(40).replace("step", f"step{n}") for n in range(9))
    functions = "".join(f"def run{n}():\n    load(42)\n{body}" for n, body in enumerate(bodies))
    files = {**PROJECT, "app/main.py": f"from app.store import load\n{functions}"}
    whys = [why for _, why in headers(surroundings(files, "41", "42", max_bytes=2400))]
    assert whys[0].startswith("enclosing")
    assert "definition of load" in whys


def test_a_definition_is_shown_once_however_often_it_is_called():
    files = {**PROJECT, "app/main.py": MAIN + "def again():\n    load(42)\n"}
    assert len(headers(surroundings(files, "41", "42"))) == 1


def test_a_changed_argument_on_its_own_line_counts_as_a_changed_call():
    files = {**PROJECT, "app/main.py": MAIN.replace("42", "\n        42,\n    ")}
    assert "def load" in surroundings(files, "41", "42")


def test_a_constructor_is_the_definition_of_its_class():
    files = {
        "main.py": "from store import Store as S\nS(42)\n",
        "store.py": "class Store:\n    def __init__(self, size):\n        check(size)\n",
    }
    assert "check(size)" in surroundings(files, "41", "42")


def test_overloads_are_told_apart_by_their_number_of_arguments():
    overloads = "int f(int a) { return one(); }\nint f(int a, int b) { return two(); }\n"
    files = {"A.java": f"class A {{\n{overloads}{GAP}void run() {{ f(1, 42); }}\n}}\n"}
    text = surroundings(files, "41", "42")
    assert "two()" in text
    assert "one()" not in text


def test_typing_overloads_give_way_to_the_implementation():
    store = f"@overload\ndef load(key: int): ...\n{STORE}"
    assert "return key" in surroundings({**PROJECT, "app/store.py": store}, "41", "42")


def test_a_long_method_name_with_one_definition_in_sight_needs_no_type():
    files = {
        "main.py": "import store\ndef run(x):\n    x.reserve_stock_for(42)\n",
        "store.py": "class A:\n    def reserve_stock_for(self, n):\n        check(n)\n",
    }
    assert "check(n)" in surroundings(files, "41", "42")
    files["store.py"] += files["store.py"].replace("class A", "class B")
    assert surroundings(files, "41", "42") == ""


@pytest.mark.parametrize(
    "files",
    [
        pytest.param({"app/main.py": "load(42)\n", "app/store.py": STORE}, id="not imported"),
        pytest.param(
            {"a.py": f"class A:\n    def get(self, k):\n        f(k)\n{GAP}options.get(42)\n"},
            id="unknown receiver",
        ),
        pytest.param(
            {
                "app/a.py": "import json\njson.load(42)\n",
                "app/json.py": STORE,
                "app/__init__.py": "",
            },
            id="standard library",
        ),
        pytest.param(
            {"a.py": f"def f():\n    def load(k):\n        g(k)\n{GAP}load(42)\n"},
            id="local to another function",
        ),
        pytest.param(
            {
                "a.c": '#include "b.h"\nvoid f() { load(42); }\n',
                "b.h": "int g();\n",
                "b.c": "static int load(int k) { return g(k); }\n",
            },
            id="static in another file",
        ),
        pytest.param(
            {"A.java": f"class A {{{GAP}int n() {{ return n; }}{GAP}int f() {{ g(n(42)); }} }}\n"},
            id="plain getter",
        ),
        pytest.param({"a.py": f"def f():\n{steps(9)}    # 42\n"}, id="comment"),
        pytest.param(
            {"a.rs": f"\n#[cfg(test)]\nmod t {{\nfn f() {{\n{steps(9)}42 }} }}\n"}, id="test"
        ),
        pytest.param(
            {"a.js": f"function f() {{\n{'g();' * 2000}\n{steps(9)}42 }}\n"}, id="minified"
        ),
    ],
)
def test_guesses_and_noise_are_left_out(files):
    assert surroundings(files, "41", "42") == ""


@pytest.mark.parametrize(
    ("old", "new", "is_called"),
    [
        ("key,\n)", "key,\n    extra,\n)", True),
        ("key,\n    gone,\n    extra", "key,\n    extra", True),
        ("-> str", "-> int", True),
        ("return 0", "return key", False),
        ("load(key, extra) -> int", "load(\n    key,\n    extra,\n) -> int", False),
    ],
)
def test_callers_are_shown_only_when_the_signature_really_changes(old, new, is_called):
    store = "def load(\n    key,\n    extra,\n) -> int:\n    return key\n"
    assert ("load(42)" in surroundings({**PROJECT, "app/store.py": store}, old, new)) == is_called


@pytest.mark.parametrize("path", ["tests/test_a.py", "docs/conf.py", "README.md", "a.zig"])
def test_tests_docs_and_unknown_languages_cost_no_request(path):
    tree = MemoryTree(files := {path: f"def f():\n{steps(20)}"})
    assert surroundings(files, "0", "1010", tree=tree) == ""
    assert (tree.listings, tree.reads) == (0, [])


def test_an_ignored_file_is_never_read():
    tree = MemoryTree(PROJECT)
    assert surroundings(PROJECT, "41", "42", tree=tree, scope=Scope(ignore=["store.py"])) == ""
    assert tree.opened == {"app/main.py"}


@pytest.mark.parametrize("link", PROJECT)
def test_a_link_is_never_read(link):
    tree = MemoryTree(PROJECT, links=[link])
    assert surroundings(PROJECT, "41", "42", tree=tree) == ""
    assert link not in tree.opened


def test_a_token_is_masked_even_where_a_long_line_is_cut():
    token = "ghp_" + "a1B2c3D4e" * 4
    store = f"def load(key):\n    return '{'.' * 205} {token}'\n"
    text = surroundings({**PROJECT, "app/store.py": store}, "41", "42")
    assert "def load" in text
    assert token[:10] not in text


def test_a_private_key_is_masked_where_the_window_shows_neither_end():
    row = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
    edge = "-----{} PRIVATE KEY-----\n"
    key = edge.format("BEGIN") + f"{row}\n" * 70 + edge.format("END")
    source = f'def run():\n    key = """\n{key}"""\n    use(42)\n'
    text = surroundings({"a.py": source}, "41", "42")
    assert "[masked secret]" in text
    assert row[:12] not in text


def test_a_large_change_stays_within_three_bounded_requests_and_serves_every_cluster():
    files = {}
    for n in range(150):
        files[f"app/run{n}.py"] = f"from lib.store{n} import load\nload(42)\n"
        files[f"lib/store{n}.py"] = STORE + f"# {'.' * 900}\n" * 40
    units = units_of(files, "41", "42")
    tree = MemoryTree(files)
    texts = anyio.run(gather, [units[:50], units[50:100], units[100:]], tree, Scope(), [20_000] * 3)
    assert all("definition of load" in text for text in texts)
    assert (tree.listings, len(tree.reads)) == (1, 2)
    for batch in tree.reads:
        assert len(batch) <= 60
        assert sum(len(files[path]) for path in batch) <= 1_500_000


def test_the_order_of_the_listing_does_not_matter():
    files = {"app/store.py": STORE.replace("key", "name")}
    files |= {f"app/use{n}.py": MAIN for n in range(9)}
    backwards = MemoryTree(dict(reversed(files.items())))
    text = surroundings(files, "key", "name")
    assert len(headers(text)) == 4
    assert surroundings(files, "key", "name", tree=backwards) == text


def test_line_numbers_survive_a_very_long_comment():
    store = "# note\n" * 30_000 + STORE
    text = surroundings({**PROJECT, "app/store.py": store}, "41", "42")
    assert "line 30001 (definition of load)\n def load" in text
