"""Defects hit per dollar: demur and PR-Agent's default set, on labelled changes.

A defect is hit when a published finding overlaps its labelled lines, give or take three. For
PR-Agent, review issues and code suggestions both count. Input is billed by the meter of
bench.peers, and output by the answer's o200k tokens. The title and description are the head
commit's message. A change's split follows from its head alone, so no seed mixes the two.

The tools always run without a network, in rounds. Each request that has no answer is written to
RELAY/NAME.request.md, and its answer is expected in RELAY/NAME.answer.txt: the model's reply and
nothing else. With --endpoint a provider gives the answers; with --no-wait the pending files are
listed and the exit status is 3; otherwise it waits for them. Answers and finished results are
reused. RELAY holds no label. OUT does: each change's findings beside its labels, in KEY.md.

  python -m bench.quality CLONES defects.jsonl --relay DIR --out DIR --split tune --no-wait
  BENCH_API_KEY=... python -m bench.quality CLONES defects.jsonl --relay DIR --out DIR \\
      --split test --endpoint https://llm.example.com/v1 --model NAME
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import httpx

from bench import machine, relay
from bench.changes import change_of, clone_of, read_cases
from bench.harness import TOOLS, Session
from bench.meter import input_tokens
from bench.published import demur_findings, overlaps, pr_agent_findings

SPLITS = ("tune", "test")
READERS = {"demur": demur_findings, "pr-agent": pr_agent_findings}
PENDING = 3

Case = Result = dict[str, Any]


def key_of(case: Case) -> str:
    return relay.digest(f"{case['repo']} {case['head']}")[:8]


def select(args: argparse.Namespace) -> Iterator[Case]:
    cases = read_cases(args.cases)
    for case in sorted(cases, key=lambda case: relay.digest(f"{args.seed} {key_of(case)}")):
        if SPLITS[int(key_of(case), 16) % len(SPLITS)] == args.split:
            git = ["git", "-C", clone_of(args.clones, case["repo"]), "diff-tree", "-p", "-M"]
            if len(subprocess.check_output([*git, case["base"], case["head"]])) <= args.max_bytes:
                yield case


def version_of(args: argparse.Namespace, package: str) -> str:
    """Changes whenever a result might: with the installed demur, or with the benchmark."""
    installed = machine.site_packages(args.venvs / package) / "demur"
    bench = [Path(__file__).with_stem(x) for x in ("harness", "meter", "published", "relay")]
    sources = (path.read_text() for path in [*sorted(installed.rglob("*.py")), *bench])
    return relay.digest("".join(sources) + machine.PEERS.get(package, ""))


def review(args: argparse.Namespace, case: Case, tool: str) -> Result:
    package, saved = TOOLS[tool].package, args.out / "results" / f"{key_of(case)}.{tool}.json"
    version = version_of(args, package)
    if saved.exists() and (old := json.loads(saved.read_text()))["version"] == version:
        answers = {x: relay.digest(relay.read_answer(args.relay, x)) for x in old["answers"]}
        is_waiting = any(not relay.read_answer(args.relay, name) for name in old["pending"])
        is_listed = all(relay.request_path(args.relay, x).exists() for x in old["pending"])
        if answers == old["answers"] and (not old["pending"] or (is_waiting and is_listed)):
            return old
    machine.progress(f"{key_of(case)}: {tool}")
    with Session(args.venvs, tool, change_of(args.clones, case)) as session:
        session.meter.answer = files = relay.Relay(args.relay)
        session.push(0)
        run = session.review()
        result = {
            "version": version,
            "answers": files.used,
            "pending": files.pending,
            "findings": list(READERS[package](session.pull)),
            "published": session.published(run),
            "usd": float(run.usd),
            "input_tokens": sum(map(input_tokens, run.calls)),
            "output_tokens": sum(call.tokens.output for call in run.calls),
        }
    saved.write_text(json.dumps(result, indent=1))
    return result


def hits(case: Case, result: Result) -> int:
    return sum(any(overlaps(x, defect) for x in result["findings"]) for defect in case["defects"])


def dump(args: argparse.Namespace, case: Case, results: dict[str, Result]) -> None:
    def place(each: dict[str, Any]) -> str:
        return f"{each['path']}:{each['start_line']}-{each['end_line']}"

    rows = [f"# {case['repo']} {case['base']}..{case['head']}", ""]
    rows += [f"Fixed by {', '.join(case.get('fixed_by', ['an unknown commit']))}", ""]
    rows += [f"- labelled: {place(defect)}" for defect in case["defects"]]
    for tool, result in results.items():
        rows += ["", f"## {tool}: {hits(case, result)} hit, ${result['usd']:.4f}", ""]
        for each in result["findings"]:
            is_hit = any(overlaps(each, defect) for defect in case["defects"])
            rows.append(f"- {'HIT' if is_hit else 'unlabelled'} {place(each)}: {each['text']}")
        rows += ["", f"Requests: {', '.join(result['answers'])}"]
    (args.out / f"{key_of(case)}.md").write_text("\n".join(rows) + "\n", encoding="utf-8")


def summary(tool: str, done: Sequence[tuple[Case, Result]]) -> dict[str, object]:
    hit, usd = sum(hits(*each) for each in done), sum(result["usd"] for _, result in done)
    spans = [x["end_line"] - x["start_line"] + 1 for _, each in done for x in each["findings"]]
    return {
        "Tool": tool,
        "Changes": len(done),
        "Defects hit": f"{hit} of {sum(len(case['defects']) for case, _ in done)}",
        "Findings per change": f"{len(spans) / len(done):.2f}",
        "Median lines per finding": median(spans) if spans else "",
        "Input tokens": f"{sum(result['input_tokens'] for _, result in done):,}",
        "Output tokens": f"{sum(result['output_tokens'] for _, result in done):,}",
        "Dollars": f"{usd:.4f}",
        "Dollars per hit": f"{usd / hit:.4f}" if hit else "no hit",
    }


def one_round(args: argparse.Namespace) -> int:
    finished, pending = [], {}
    for case in islice(select(args), args.count):
        results = {tool: review(args, case, tool) for tool in args.tools}
        for tool, result in results.items():
            for name, request in result["pending"].items():
                if not relay.read_answer(args.relay, name):
                    pending[name] = {"change": key_of(case), "tool": tool} | request
        if not any(result["pending"] for result in results.values()):
            finished.append((case, results))
            dump(args, case, results)
    (args.out / "pending.json").write_text(json.dumps(pending))
    for name, each in pending.items():
        path = relay.request_path(args.relay, name)
        print(each["change"], each["tool"], each["kind"], path, path.stat().st_size, sep="\t")
    by_change = [
        {"Change": key_of(case), "Defects": len(case["defects"])}
        | {
            tool: f"{hits(case, x)} hit, {len(x['findings'])} found, ${x['usd']:.4f}"
            for tool, x in results.items()
        }
        for case, results in finished
    ]
    machine.print_table("By change", by_change)
    totals = [summary(t, [(case, x[t]) for case, x in finished]) for t in args.tools if finished]
    machine.print_table(f"Split {args.split}, seed {args.seed}", totals)
    print(f"\n{len(finished)} changes finished, {len(pending)} requests pending", flush=True)
    return PENDING if pending else 0


def obtain_answers(args: argparse.Namespace) -> None:
    pending = json.loads((args.out / "pending.json").read_text())
    if not args.endpoint:
        while not all(relay.read_answer(args.relay, name) for name in pending):
            time.sleep(1)
        return

    def ask(name: str) -> None:
        model = (pending[name]["is_cheap"] and args.triage_model) or args.model
        answer = relay.forward(client, pending[name]["body"], model)
        relay.answer_path(args.relay, name).write_text(answer, encoding="utf-8")

    key = os.environ.get("BENCH_API_KEY")
    headers = {"authorization": f"Bearer {key}"} if key else {}
    client = httpx.Client(base_url=args.endpoint, headers=headers, timeout=900)
    with client, ThreadPoolExecutor(4) as pool:
        list(pool.map(ask, pending))


def arguments() -> argparse.Namespace:
    parser = machine.parser_for(__doc__)
    add = parser.add_argument
    tools = ["demur", "demur-no-triage", "pr-agent"]
    add("clones", type=Path, help="folder of clones, each named owner+name")
    add("cases", type=Path, help="JSON lines of repo, base, head and defects")
    add("--relay", type=Path, required=True, metavar="DIR", help="for requests and answers")
    add("--out", type=Path, required=True, metavar="DIR", help="for results, with their labels")
    add("--split", choices=SPLITS, required=True)
    add("--seed", type=int, default=0, help="orders the split's changes (default: 0)")
    add("--count", type=int, default=12, help="how many to take (default: 12)")
    add("--max-bytes", type=int, default=40_000, help="of a change's diff (default: 40000)")
    add("--tools", nargs="+", choices=tools, default=["demur", "pr-agent"])
    add("--no-wait", action="store_true", help="list change, tool, kind, file and bytes, and stop")
    add("--endpoint", metavar="URL", help="speaks Chat Completions; its key is in BENCH_API_KEY")
    add("--model", metavar="NAME", help="the endpoint's model; use one RELAY folder for each")
    add("--triage-model", metavar="NAME", help="answers demur's triage (default: --model)")
    args = parser.parse_args()
    if bool(args.endpoint) != bool(args.model):
        parser.error("--endpoint and --model go together")
    if args.out.resolve().is_relative_to(args.relay.resolve()):
        parser.error("--out holds the labels, so it must lie outside --relay")
    return args


def main() -> int:
    args = arguments()
    if machine.is_isolated():
        return one_round(args)
    args.relay.mkdir(parents=True, exist_ok=True)
    (args.out / "results").mkdir(parents=True, exist_ok=True)
    machine.prepare(args, (TOOLS[tool].package for tool in args.tools))
    while (status := machine.run_isolated("bench.quality")) == PENDING and not args.no_wait:
        obtain_answers(args)
    return status


if __name__ == "__main__":
    raise SystemExit(main())
