"""Try to break the cap: `python -m bench.simulate --schedules 100000`.

Exits with 1 if a schedule breaks an invariant, or if removing some rule breaks none.
"""

import argparse
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from time import process_time

from tests.simulation.invariants import simulate
from tests.simulation.rules import RULES, first_failure_without
from tests.simulation.scenario import draw

BATCH = 250
SHOWN = 20


def run_batch(seeds: range) -> tuple[Counter[str], list[str], float]:
    seen: Counter[str] = Counter()
    violations, started = [], process_time()
    for seed in seeds:
        scenario = draw(seed)
        try:
            outcome = simulate(scenario)
        except Exception as error:
            violations.append(f"seed {seed}: crashed: {error!r}")
            continue
        seen += outcome.seen
        violations += [
            f"seed {seed}: {name}: {detail} ({', '.join(sorted(scenario.troubles))})"
            for name, detail in outcome.violations.items()
        ]
    return seen, violations, process_time() - started


def run_schedules(pool: ProcessPoolExecutor, seeds: range) -> bool:
    seen: Counter[str] = Counter()
    broken, seconds = 0, 0.0
    batches = (seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH))
    for counts, violations, took in pool.map(run_batch, batches):
        for violation in violations[: max(SHOWN - broken, 0)]:
            print(violation, flush=True)
        seen, broken, seconds = seen + counts, broken + len(violations), seconds + took
    for name, count in sorted(seen.items()):
        print(f"{count:>10,}  {name}")
    print(f"{broken:>10,}  violations, at {1000 * seconds / len(seeds):.1f} ms of CPU a schedule")
    return not broken


def judge_rule(name: str) -> tuple[bool, str]:
    scenario = first_failure_without(name)
    if scenario is None:
        return False, "NOTHING BROKE"
    if simulate(scenario).violations:
        return False, f"seed {scenario.seed} FAILS WITH THE RULE TOO"
    return True, f"{RULES[name].breaks}, at seed {scenario.seed}"


def remove_rules(pool: ProcessPoolExecutor) -> bool:
    verdicts = dict(zip(RULES, pool.map(judge_rule, RULES), strict=True))
    for name, (_, verdict) in verdicts.items():
        print(f'without "{name}": {verdict}')
    return all(is_needed for is_needed, _ in verdicts.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=100_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--only", choices=("schedules", "rules"))
    args = parser.parse_args()
    if args.schedules < 1 or args.processes < 1:
        parser.error("--schedules and --processes must be at least 1")
    seeds = range(args.first_seed, args.first_seed + args.schedules)
    with ProcessPoolExecutor(args.processes) as pool:
        holds = args.only == "rules" or run_schedules(pool, seeds)
        all_needed = args.only == "schedules" or remove_rules(pool)
    return int(not (holds and all_needed))


if __name__ == "__main__":
    sys.exit(main())
