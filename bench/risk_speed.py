"""Time the steps from a diff to rendered clusters: `risk_speed.py FILE.diff`."""

import sys
from pathlib import Path
from time import process_time

from demur.changes.clusters import cluster
from demur.changes.diff import parse_diff
from demur.changes.prepare import prepare
from demur.changes.render import render
from demur.changes.scope import Scope

MAX_BYTES = 90_000


def main() -> None:
    data = Path(sys.argv[1]).read_bytes()
    started = process_time()
    diff = parse_diff(data)
    parsed = process_time()
    units = prepare(diff, Scope()).units
    prepared = process_time()
    sizes = [len(render(each).encode()) for each in cluster(units, MAX_BYTES)]
    done = process_time()
    print(f"{len(diff.files)} files, {len(data):,} bytes, {len(units)} units")
    print(f"parse {parsed - started:.2f} s, prepare {prepared - parsed:.2f} s")
    print(f"cluster and render {done - prepared:.2f} s")
    print("clusters filled to", " ".join(f"{size / MAX_BYTES:.0%}" for size in sizes))


if __name__ == "__main__":
    main()
