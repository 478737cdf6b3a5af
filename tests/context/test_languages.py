"""Each project holds the right definition, marked RIGHT, and most hold a namesake, marked WRONG."""

import pytest

from tests.context.trees import headers, surroundings

PYTHON_LIB = "def load(key):\n    return key + 'RIGHT'\n"
PYTHON_CLASS = "class Store:\n    def load(self, key):\n        return key + 'RIGHT'\n"
JS_LIB = "export function load(key) {\n  return key + 'RIGHT';\n}\n"
JS_CLASS = "export class Store {\n  load(key) {\n    return key + 'RIGHT';\n  }\n}\n"
GO_LIB = 'package store\n\nfunc load(key int) string {\n\treturn f("RIGHT")\n}\n'
GO_METHOD = 'package store\n\nfunc (s *Store) load(key int) string {\n\treturn f("RIGHT")\n}\n'
RUST_LIB = 'pub fn load(key: u8) -> u8 {\n    f("RIGHT")\n}\n'
RUST_IMPL = "impl<T> Store<T> {\n    pub fn load(key: u8) -> u8 {\n        f(RIGHT)\n    }\n}\n"
CLASS = 'class Store {\n  static int load(int key) {\n    return f("RIGHT");\n  }\n}\n'
C_LIB = 'char *load(int key)\n{\n  return f("RIGHT");\n}\n'
CPP_METHOD = 'int Store::load(int key) {\n  return f("RIGHT");\n}\n'
RUBY_CLASS = "class KeyStore\n  def self.load(key)\n    f('RIGHT')\n  end\nend\n"


def project(path, code, home, definition, decoy, **others):
    files = {path: code, home: definition, decoy: definition.replace("RIGHT", "WRONG"), **others}
    return pytest.param(files, path, home, id=f"{path}:{code.splitlines()[0]}")


def python(imports, body, home="app/store.py", definition=PYTHON_LIB, **others):
    code = f"{imports}\n\ndef run(thing):\n    {body}\n"
    return project("app/main.py", code, home, definition, "old/store.py", **others)


def script(suffix, imports, body, definition=JS_LIB, home="src/store"):
    code = f"{imports}\n\nfunction run() {{\n  {body};\n}}\n"
    return project(
        f"src/main.{suffix}", code, f"{home}.{suffix}", definition, f"old/store.{suffix}"
    )


def go(path, imports, signature, body, definition):
    code = f"package x\n{imports}\nfunc {signature} {{\n\t{body}\n}}\n"
    manifest = {"go.mod": "module example.com/shop\n"}
    return project(path, code, "store/db.go", definition, "old/store/db.go", **manifest)


def rust(imports, body, definition=RUST_LIB, home="app/src/store.rs"):
    code = f"{imports}\n\nfn run() {{\n    {body};\n}}\n"
    return project("app/src/run.rs", code, home, definition, "old/src/store.rs")


def classy(suffix, imports, body, home="app/Store", extends=""):
    code = f"{imports}\nclass Main {extends} {{\n  void run(Store db) {{\n    {body};\n  }}\n}}\n"
    return project(f"app/Main.{suffix}", code, f"{home}.{suffix}", CLASS, f"old/Store.{suffix}")


def native(suffix, body, definition):
    code = f'#include "store.h"\n\nvoid run(Store *db) {{\n  {body};\n}}\n'
    header = {"include/store.h": "char *load(int key);\n"}
    return project(
        f"src/main.{suffix}", code, f"src/store.{suffix}", definition, f"src/x.{suffix}", **header
    )


PROJECTS = [
    python("from app.store import load", "load(42)"),
    python("from .store import (\n    load,  # the one\n)", "load(42)"),
    python("from . import store", "store.load(42)"),
    python("import app.store as db", "db.load(42)"),
    python("import app.store", "app.store.load(42)"),
    python("from lib.store import load", "load(42)", home="src/lib/store.py"),
    python("from lib import load", "load(42)", home="lib/io.py", **{"lib/__init__.py": "pass\n"}),
    python("from app.store import Store", "db = Store()\n    db.load(42)", definition=PYTHON_CLASS),
    python("from app.store import Store", "thing.store.load(42)", definition=PYTHON_CLASS),
    script("js", "import { load } from './store.js';", "load(42)"),
    script("js", "const { load } = require('./store');", "load(42)"),
    script("js", "const db = require('./store');", "db.load(42)"),
    script("ts", "import * as db from './store';", "await db.load<string>(42)"),
    script("ts", "import load from './store';", "load(42)", home="src/store/index"),
    script(
        "ts", "import { Store } from '@/store';", "const s = new Store(); s?.load(42)", JS_CLASS
    ),
    script(
        "tsx",
        "import { load } from './store';",
        "return <p>{load(42)}</p>",
        "export const load = (key) => key + 'RIGHT';\n",
    ),
    go("store/run.go", "", "run()", "load(42)", GO_LIB),
    go("store/run.go", "", "(s *Store) run()", "s.load(42)", GO_METHOD),
    go("cmd/run.go", 'import "example.com/shop/store"', "run()", "store.load(42)", GO_LIB),
    go(
        "cmd/run.go",
        'import db "example.com/shop/store"',
        "f(s *db.Store)",
        "s.load(42)",
        GO_METHOD,
    ),
    rust("use crate::store::load;", "load(42)"),
    rust("use crate::{other::{a, b}, store::{self, c}};", "store::load(42)"),
    rust("", "crate::store::load(42)"),
    rust("use super::store::Store;", "Store::load(42)", RUST_IMPL, "app/src/store/mod.rs"),
    rust("use key_db::load;", "load(42)", home="key-db/src/lib.rs"),
    classy("java", "package app;", "Store.load(42)"),
    classy("java", "import com.shop.Store;", "db.load(42)", "core/src/main/java/com/shop/Store"),
    classy("java", "import static com.shop.Store.load;", "load(42)", "com/shop/Store"),
    classy("java", "package app;", "load(42)", extends="extends Store"),
    classy("cs", "using Shop;", "db.load(42)"),
    classy("cs", "using Shop;", "base.load(42)", extends=": Store"),
    native("c", "load(42)", C_LIB),
    native("cpp", "db->load(42)", CPP_METHOD),
    native("cc", "Store::load(42)", CPP_METHOD),
    project(
        "app/main.rb",
        "def run\n  KeyStore.load(42)\nend\n",
        "app/models/key_store.rb",
        RUBY_CLASS,
        "old/key_store.rb",
    ),
    project(
        "app/main.rb",
        "require_relative 'util'\ndef run\n  load(42)\nend\n",
        "app/util.rb",
        "def load(key)\n  f('RIGHT')\nend\n",
        "app/other.rb",
    ),
]


@pytest.mark.parametrize(("files", "caller", "home"), PROJECTS)
def test_a_changed_call_brings_its_definition_and_no_namesake(files, caller, home):
    text = surroundings(files, "(41)", "(42)")
    assert [path for path, why in headers(text) if why.startswith("definition")] == [home]
    assert "RIGHT" in text
    assert "WRONG" not in text


@pytest.mark.parametrize(("files", "caller", "home"), PROJECTS)
def test_a_changed_signature_brings_its_caller(files, caller, home):
    files = {**files, home: files[home].replace("key", "new_key")}
    text = surroundings(files, "key", "new_key")
    assert [path for path, why in headers(text) if why.startswith("calls")] == [caller]
    assert "(42)" in text


@pytest.mark.parametrize(("files", "caller", "home"), PROJECTS)
def test_a_namesakes_signature_does_not_bring_the_caller(files, caller, home):
    [decoy] = [path for path, text in files.items() if "WRONG" in text]
    files = {**files, decoy: files[decoy].replace("key", "new_key")}
    assert "(42)" not in surroundings(files, "key", "new_key")


@pytest.mark.parametrize(
    ("path", "template", "title"),
    [
        ("a.py", "class A:\n  def run(self):\n%s\n  def other(self): OUTSIDE\n", "A.run"),
        ("a.js", "const run = () => {\n%s}\nOUTSIDE()\n", "run"),
        ("a.mjs", "app.get('/', () => {\n%s})\nOUTSIDE()\n", "function"),
        ("a.ts", "class A { run(): void { xs.map(() => {\n%s}) }\nOUTSIDE() {} }\n", "A.run"),
        ("a.tsx", "function Run() {\n%sreturn <p/> }\nOUTSIDE()\n", "Run"),
        ("a.go", "package a\nfunc (a *A) run() {\n%s}\nfunc OUTSIDE() {}\n", "A.run"),
        ("a.rs", "impl Job for A { fn run() {\n%s}\nfn OUTSIDE() {} }\n", "A.run"),
        ("A.java", "class A { void run() {\n%s}\nvoid OUTSIDE() {} }\n", "A.run"),
        ("A.C", "static int *run(void) {\n%s}\nint OUTSIDE;\n", "run"),
        ("a.cpp", "namespace n { void A::run() {\n%s}\nint OUTSIDE; }\n", "A.run"),
        ("A.cs", "class A { void Run() {\n%s}\nint OUTSIDE; }\n", "A.Run"),
        ("a.rb", "class A\n  def run\n%s  end\n  OUTSIDE = 1\nend\n", "A.run"),
    ],
)
def test_the_enclosing_function_is_shown_less_what_the_diff_shows(path, template, title):
    body = "".join(f"    step({number});\n" for number in range(10, 21))
    text = surroundings({path: template % body}, "step(0)", "step(15)")
    assert set(headers(text)) == {(path, f"enclosing {title}")}
    assert [number for number in range(10, 21) if f"step({number})" in text] == [10, 11, 19, 20]
    assert "OUTSIDE" not in text
