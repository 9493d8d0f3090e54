"""Runs many seeds, or replays one: `python -m tests.simulation --help`."""

import argparse
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.simulation.seeds import SCENARIOS, run_seed


def attempt(scenario, seed):
    try:
        story = run_seed(scenario, seed).story
    except Exception:
        return Counter(failures=1), traceback.format_exc(limit=-3)
    kinds = {
        "fault:": "faults",
        "leads": "elections",
        "gets": "snapshots",
        "runs": "attempts",
        "freezes": "freezes",
    }
    return Counter(kinds[word] for _, _, what in story if (word := what.split()[0]) in kinds), None


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description="The seeded simulator.")
    parser.add_argument("scenario", nargs="?", choices=SCENARIOS, help="default: each of them")
    parser.add_argument("--seed", type=int, help="replay this seed and print what happens")
    parser.add_argument("--seeds", type=int, default=500, help="how many seeds of each scenario to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    options = parser.parse_args()
    failures = 0
    for scenario in [options.scenario] if options.scenario else SCENARIOS:
        if options.seed is not None:
            run_seed(scenario, options.seed, trace=print)
            continue
        started, totals = time.monotonic(), Counter(failures=0)
        seeds = range(options.first, options.first + options.seeds)
        with ProcessPoolExecutor(options.jobs) as pool:
            for counts, failure in pool.map(partial(attempt, scenario), seeds, chunksize=10):
                totals.update(counts)
                if failure:
                    print(failure, flush=True)
        figures = ", ".join(f"{count} {name}" for name, count in sorted(totals.items()))
        print(f"{scenario}: {len(seeds)} seeds in {time.monotonic() - started:.0f} s: {figures}")
        failures += totals["failures"]
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
