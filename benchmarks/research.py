"""`make bench-research`: check that a fixed set of questions gets enough sources and supported citations.

It uses the keys in the environment or .env, and spends from FORESAY_DAILY_USD.
"""

import argparse
import sys
import tomllib
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from foresay.api.predicting import answer_event
from foresay.cli.common import open_app

MIN_SOURCES, MIN_SUPPORT = 3, 0.6


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variant", default="panel")
    variant, app, by_kind = parser.parse_args(arguments).variant, open_app(), defaultdict(list)
    for question in tomllib.loads(Path(__file__).with_name("golden.toml").read_text())["question"]:
        answer = answer_event(app, question, variant, None, question.get("since"))
        by_kind[question["kind"]].append(app.traces.get(answer.forecast.trace_id))
        for warning in answer.warnings:
            print(f"warning: {warning}", file=sys.stderr)
    failed = False
    for kind, traces in by_kind.items():
        kept = fmean(trace.forecast.audit.kept for trace in traces)
        # A rationale with no citations scores zero.
        support = fmean(fmean([each.supported for each in trace.citations] or [0]) for trace in traces)
        passed = kept >= MIN_SOURCES and support >= MIN_SUPPORT
        failed |= not passed
        print(f"{kind:<11}{kept:.1f} sources, citation support {support:.2f}: {'pass' if passed else 'FAIL'}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
