"""Run the speed and cost benchmarks: `make bench [CASES="replay help"]`.

A case that has a peer, meaning a simpler program that does the same job, times both in the same run.
"""

import os
import platform
import sys

from benchmarks import cold_start, commands, corpus, cost, intervals, load, studies, study, warm_predict

CASES = {
    "replay": commands.replay,
    "repeat": commands.repeat,
    "cold": cold_start.keyless,
    "cold-model": cold_start.with_a_model,
    "warm": warm_predict.own_time,
    "scoring": commands.scoring,
    "baseline": commands.baseline,
    "large": commands.large,
    "corpus": corpus.search,
    "corpus-run": studies.with_a_corpus,
    "gateway": studies.gateway,
    "hub": studies.hub,
    "pack": studies.pack,
    "flood": load.flood,
    "help": commands.help_text,
    "store": cost.store_use,
    "study": study.bill,
    "intervals": intervals.rates,
}

if __name__ == "__main__":
    unknown = set(sys.argv[1:]) - set(CASES)
    if unknown:
        sys.exit(f"unknown cases {sorted(unknown)}; choose from {', '.join(CASES)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in sys.argv[1:] or CASES:
        for line in CASES[name]():
            print(f"{name:<11}{line}", flush=True)
