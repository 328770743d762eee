"""The `foresay demo` command, which replays a bundled sample offline."""

from foresay.cli.common import AsJson, open_app, print_err, print_json, print_out, print_table, warn
from foresay.cli.running import results
from foresay.cli.tables import print_report

_SAMPLE = "invented-events.jsonl"


def demo(as_json: AsJson = False) -> None:
    """Replay a bundled, invented sample with no key and no network, and show the gate at work."""
    from foresay.api.running import LocalJob
    from foresay.backtest.config import read_config
    from foresay.datasets.catalog import NameTaken
    from foresay.datasets.reading import read_dataset_bytes
    from foresay.domain.cutoff import Cutoff, CutoffOrigin
    from foresay.domain.evidence import Rejection
    from foresay.research import gate
    from foresay.storage.text_files import packaged_text

    app, rows = open_app(), []
    sample = read_dataset_bytes(_SAMPLE, packaged_text("foresay.cli", _SAMPLE).encode())
    try:
        stored = app.catalog.save("demo", sample)
    except NameTaken:
        stored = app.catalog.save(f"demo-{sample.source_hash[:8]}", sample)
    config = read_config({"dataset": stored.name, "variants": ["uniform_prior", "market", "baseline"]})
    # Stored names only, so that a file called `demo` in this folder is not read instead.
    plan = app.planner.plan(config, app.stored_names)
    LocalJob(plan.run.run_id, app, app.local_runner.launch(plan)).wait(print_err)
    report, result = results(plan.run.run_id, app)

    for case in sample.cases:
        cutoff = Cutoff(case.snapshot_at, CutoffOrigin.SNAPSHOT)
        now, quote = app.clock.now(), case.supplied.quote
        offered = [(s.title, s.at, gate.admit_source(s, cutoff, now)) for s in case.supplied.sources or ()]
        if quote and quote.at != cutoff.at:
            name = f"The price of {case.question.id}"
            offered.append((name, quote.at, gate.admit_quote(quote, cutoff, now)))
        for name, at, verdict in offered:
            outcome = (
                f"dropped: {verdict.reason}" if isinstance(verdict, Rejection) else f"kept: {verdict.tier}"
            )
            rows.append((name, f"{at:%m-%d %H:%M}", f"{cutoff.at:%m-%d %H:%M}", outcome))

    if as_json:
        print_json(result | {"gate": [{"offered": row[0], "verdict": row[3]} for row in rows]})
        return
    print_out("Every event in this sample is invented, so its scores say nothing about accuracy.\n")
    print_table(("offered to the gate", "recorded (UTC)", "cutoff", "verdict"), rows)
    print_out("")
    print_report(report)
    warn(report.warnings)
    print_out(
        f"\nReport: {result['report']}\n"
        "Next: `foresay serve` opens the console; `foresay datasets` lists real data."
    )
