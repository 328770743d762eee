"""Tables, logs and JSON in other people's layouts."""

import json
import tracemalloc
from pathlib import Path

import pytest

from foresay.cli.main import run
from foresay.datasets.catalog import Catalog
from foresay.datasets.forecasts.exports import forecast_lines
from foresay.datasets.forecasts.reading import read_answers, read_forecasts, read_log
from foresay.datasets.options import NeedsOptionError, ReadOptions
from foresay.datasets.reading import read_dataset_bytes
from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast, Reason, Status
from foresay.domain.names import match_keys
from foresay.domain.order_book import OrderBook
from tests.datasets.samples import TABLE, read, task, text_of, utc
from tests.datasets.test_reading import zipped

QUESTIONS = b"id,title,close_time,result\nrain,Rain?,2026-05-31,Yes\nsnow,Snow?,2026-05-31,No\n"


def saved(content, name="log.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def errors_in_log(text, **options):
    """How far each stated probability is from its outcome's result."""
    dataset, forecasts = read_log(saved(text), ReadOptions(**options))
    results = {case.question.id: case.resolution.results for case in dataset.cases if case.resolution}
    return [
        round(abs(p - (results[forecast.id][label] == "yes")), 9)
        for forecast in forecasts
        if forecast.id in results
        for label, p in forecast.probabilities.items()
    ]


@pytest.mark.parametrize(
    "log",
    [
        "question,probability,outcome\nRain?,0.9,Yes\nSnow?,0.2,No\nHail?,0.5,\n",
        "My log\n\nNotes;Result;Probability (%);Question\nwet;1,0;90;Rain?\n;FALSE;20;Snow?\n",
        "statement,forecast,happened,outcomes\nRain?,90%,Yes,No|Yes\nSnow?,20%,No,No|Yes\n",
        "question,outcome,probability,result\nRain?,No,0.1,Yes\nSnow?,No,0.8,No\n",
        "question,outcome,probability,result\nCup?,Ash,0.1,0\nCup?,Elm,0.8,1\n",
        "question,outcome,probability,winner\nCup?,Ash,0.1,Elm\nCup?,Elm,0.8,Elm\n",
        "question,options,probability,winner\nCup?,Ash|Elm,0.1|0.8,Elm\n",
    ],
)
def test_a_log_is_a_dataset_and_its_forecasts(log):
    assert errors_in_log(log) == [0.1, 0.2]


def test_a_logs_columns_can_be_named_and_the_extra_ones_are_named_once():
    warnings = []
    columns = {"question": "Frage", "probability": "Tipp", "result": "Ende"}
    assert errors_in_log(
        "Frage,Tipp,Ende,Notiz\nA,0.9,1,x\nB,0.2,0,y\n", columns=columns, warn=warnings.append
    ) == [0.1, 0.2]
    assert warnings == ["log.csv: columns that are not read: Notiz"]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("question,outcome,probability\nA,Yes,0.9\nB,Yes,0.2\n", "outcome: is ambiguous"),
        ("question,outcome,probability,result\nA,Yes,0.9,Yes\nB,No,0.2,No\n", "outcome: is ambiguous"),
        ("question,pick,probability,result\nA,No,0.9,No\n", "--column outcome=pick"),
        ("question,probability,resolved\nA,0.9,No\n", "--column result=resolved"),
        ("question,probability,result\nA,0.9,No\nA,0.8,No\n", "row 3: .*--column as_of_date="),
        ("question,chance,result\nA,0.9,No\n", r"not read: chance\).*--column probability="),
    ],
)
def test_an_unclear_log_is_refused_with_the_option_that_settles_it(log, message):
    with pytest.raises(InputError, match=message):
        read_log(saved(log))


def test_forecasts_without_results_are_no_log():
    assert read_log(saved("question,outcome,probability\nA,Yes,0.9\nA,No,0.1\n")) is None


def test_results_in_an_outcome_column_are_not_taken_for_the_outcomes_forecast():
    log = saved("question,probability,outcome\nrain,0.9,Yes\nsnow,0.2,No\n")
    with pytest.raises(InputError, match=r"ambiguous.*--column result=outcome"):
        read_forecasts(log, answers=read(QUESTIONS))
    forecasts = read_forecasts(log, ReadOptions(columns={"result": "outcome"}), read(QUESTIONS))
    assert [forecast.p_yes for forecast in forecasts] == [0.9, 0.2]


def test_zipped_forecasts_with_notes_are_matched_by_id_or_title():
    archive = saved(zipped({"mine.csv": "question,probability,notes\nrain,0.9,wet\nSNOW?,0.2,\n"}), "a.zip")
    forecasts = read_forecasts(archive, answers=read(QUESTIONS))
    assert [(forecast.id, forecast.p_yes) for forecast in forecasts] == [("rain", 0.9), ("snow", 0.2)]


def test_how_a_forecast_went_is_read_back():
    forecast = Forecast(
        "q",
        {"Yes": 0.5},
        status=Status.FALLBACK,
        reasons=(Reason.MODEL_FAILED,),
        cause="529",
        contaminated=True,
    )
    assert read_forecasts(saved(forecast_lines([forecast]))) == [forecast]


def test_a_made_id_survives_new_rows_and_resaving():
    before = read(b"title,close_time\nRain?,2026-05-31\n").cases[0]
    after = read(b"Question;Closes;Result\nSnow?;31 May 2026;\nRAIN?;31 May 2026;Yes\n").cases
    assert [case.question.id == before.question.id for case in after] == [False, True]


@pytest.mark.parametrize(
    ("word", "result"),
    [
        ("Annulled", "void"),
        ("ambiguous", "void"),
        ("cancelled", "void"),
        (1.0, "yes"),
        (False, "no"),
        ("pending", None),
    ],
)
def test_results_mean_the_same_in_tables_json_and_actuals(word, result, store):
    row = {"question": "Rain?", "close_time": "2026-05-31", "resolution": word}
    for content in (text_of([row.keys(), row.values()]).encode(), [row]):
        resolution = read(content).cases[0].resolution
        assert (resolution and resolution.results["Yes"]) == result
    actuals = read_answers(str(saved(json.dumps({"a": word, "b": None}))), Catalog(store))
    assert actuals.get("a") is {"yes": True, "no": False}.get(result)
    assert "b" not in actuals


def test_ground_truth_gives_each_label_its_result():
    row = task(resolved_outcome=None, ground_truth={"Ash": 0, "Elm": 1})
    assert read(row).cases[0].resolution.results == {"Ash": "no", "Elm": "yes"}


def test_json_keys_go_by_the_same_names_as_columns_and_unread_ones_are_named():
    dataset = read(
        [{"id": 7, "Frage": "Rain?", "endDate": "31/05/2026", "resolvd": 1}], columns={"title": "Frage"}
    )
    question = dataset.cases[0].question
    assert (question.id, question.title, question.horizon) == ("7", "Rain?", utc("2026-05-31"))
    assert dataset.warnings == ("keys that are not read: resolvd",)


@pytest.mark.parametrize("price", ["$0.62", "62¢", "62 c", "0,62 $"])
def test_a_price_may_be_in_dollars_or_cents_and_is_that_of_yes(price):
    rows = [["title", "outcomes", "price"], ["Rain?", "No|Yes", price]]
    assert read(text_of(rows).encode()).cases[0].supplied.quote.prices == {"No": 0.38, "Yes": 0.62}


def test_a_table_may_give_a_book_and_a_shape():
    (case,) = read(
        b"title,outcomes,shape,as_of,bid,ask\nCup,A|B|C,one wins,2026-04-15,0.2|0.4|,0.3|0.5|\n"
    ).cases
    assert (case.question.shape.kind, case.supplied.quote.prices) == ("one_wins", {"A": 0.25, "B": 0.45})
    assert case.supplied.quote.books["A"] == OrderBook(0.2, 0.3)


def dated(*dates, **options):
    rows = [["id", "title", "closes"], *([number, "Rain?", date] for number, date in enumerate(dates))]
    return str(read(text_of(rows).encode(), **options).cases[0].question.horizon.date())


def test_a_column_or_an_option_settles_the_order_of_dates():
    assert dated("11/5/11", "11/25/11") == dated("11/5/11", day_first=False) == "2011-11-05"
    assert dated("11.5.2011 14:00", "25.11.2011") == dated("11-05-11", day_first=True) == "2011-05-11"
    for dates in (["11/5/11"], ["11/5/11", "11/25/11", "25/11/11"]):
        with pytest.raises(NeedsOptionError, match=r"row 2: close_time: .*--day-first or --month-first"):
            dated(*dates)
    with pytest.raises(InputError, match="not a day-first date"):
        dated("11/25/11", day_first=True)


def test_likely_slips_are_named_with_their_row():
    header = "id,title,outcomes,close_time,result\n"
    with pytest.raises(InputError, match=r"row 2: .*separate outcomes with \|"):
        read(f'{header}a,Cup?,"Ash, Elm",2026-05-31,Elm\n'.encode())
    unsplit, year = read(f'{header}a,Cup?,"Ash, Elm",2026-05-31,\nb,Rain?,,2162-05-31,No\n'.encode()).warnings
    assert unsplit.endswith("Ash|Elm|Oak: row 2")
    assert year.endswith("check its year: row 3 (close_time 2162-05-31)")


def test_check_shows_what_became_what_and_refuses_a_column_that_is_not_there(capsys):
    saved("Frage,probability,outcome,Notiz\nRegen\x1b[2J?,0.9,No,x\n")
    assert run(["datasets", "check", "log.csv", "--column", "title=Frage", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["columns"] == {
        "Frage": "title",
        "probability": "probability",
        "outcome": "resolved_outcome",
        "Notiz": None,
    }
    assert report["questions"][0]["result"] == "No"
    assert run(["datasets", "check", "log.csv", "--column", "title=Frage"]) == 0
    assert "Regen[2J?" in capsys.readouterr().out
    assert run(["datasets", "check", "log.csv", "--column", "title=Frage", "--column", "rules=Regeln"]) == 2


def test_an_xls_workbook_reads_as_its_csv_does():
    xls = Path(__file__).with_name("questions.xls").read_bytes()
    assert read(xls) == read(text_of(TABLE).encode())


def test_the_source_hash_follows_the_bytes_and_the_options_but_not_the_name():
    readings = [
        ("a", QUESTIONS, None),
        ("b", QUESTIONS, None),
        ("a", QUESTIONS + b"\n", None),
        ("a", QUESTIONS, True),
    ]
    first, *others = (
        read_dataset_bytes(name, data, ReadOptions(day_first=order)).source_hash
        for name, data, order in readings
    )
    assert [other == first for other in others] == [True, False, False]


def test_deeply_nested_json_is_refused_before_it_is_built():
    data = b"[" + (b"[" * 30 + b"]" * 30 + b",") * 70_000 + b"0]"
    read(QUESTIONS)
    tracemalloc.start()
    with pytest.raises(InputError, match="lists and objects"):
        read(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * len(data)


def test_an_exported_table_keeps_its_variants_events_and_status():
    rows = [
        f"q,e,Cup?,{variant},{label},0.3,{result},{status},model_failed,True"
        for variant, status in (("a", "ok"), ("b", "fallback"))
        for label, result in (("Ash", 1), ("Elm", 0), ("Oak", ""))
    ]
    path = saved(
        "\n".join(["id,event_id,title,variant,outcome,probability,result,status,reasons,contaminated", *rows])
    )
    dataset, forecasts = read_log(path)
    assert dataset.cases[0].resolution.results == {"Ash": "yes", "Elm": "no", "Oak": "void"}
    assert [(f.variant, f.event_id, f.status, f.contaminated) for f in forecasts] == [
        ("a", "e", "ok", True),
        ("b", "e", "fallback", True),
    ]


@pytest.mark.parametrize(
    "log",
    [
        '[{"question": "Rain?", "p": 0.9, "result": true}, {"question": "Snow?", "p": 0.2, "result": false}]',
        '{"title": "Rain?", "p_yes": "90%", "outcome": 1}\n{"title": "Snow?", "p_yes": 0.2, "outcome": 0}\n'
        '{"title": "Hail?", "p_yes": 0.5, "outcome": null}',
        '{"log": [{"title": "Cup?", "probabilities": {"Ash": 0.1, "Elm": 0.8}, "outcome": "Elm"}]}',
        '{"id": "cup", "options": ["Ash", "Elm"], "forecast": [0.1, 0.8], "result": {"value": ["Elm"]}}',
        "Event,Forecast,Outcome\nRain?,0.9,T\nSnow?,0.2,F\n",
        "Prediction,Probability (0-100),Result (1/0)\nRain?,90,1\nSnow?,20,0\n",
        "id,name,probability,result\n1,Rain?,0.9,100%\n2,Snow?,0.2,0%\n",
        "question;probability;result\nRain?;0,9;WAHR\nSnow?;0,2;FALSCH\n",
        "question,probability,label\nRain?,0.9,1\nSnow?,0.2,0\n",
        "question,probability,resolved,outcome\nRain?,0.9,TRUE,1\nSnow?,0.2,TRUE,0\nHail?,0.7,FALSE,0\n",
        "question,probability,result,brier\nRain?,0.9,1,0.01\nSnow?,0.2,0,0.04\n,,,0.025\n",
        "| question | probability | result |\n|---|---:|---|\n| Rain? | 0.9 | Yes |\n| Snow? | 0.2 | No |\n",
        "question,outcome,probability,result\nRain?,No,0.9,0\nRain?,Yes,0.2,0\n",
        "Question title,Forecast created by,Forecast (scale = 0-1),Question resolve by,Resolution\n"
        "Rain?,Ann,0.9,2026-05-31,YES\nSnow?,Ann,0.2,2026-05-31,NO\n",
    ],
)
def test_a_log_means_the_same_in_json_and_under_other_peoples_headers(log):
    assert errors_in_log(log) == [0.1, 0.2]


def test_a_bad_row_of_a_json_log_is_named_by_its_line():
    with pytest.raises(InputError, match="line 3: probability: '7' is not a probability"):
        errors_in_log('{"title": "Rain?", "p": 0.9, "result": 1}\n\n{"title": "Snow?", "p": 7, "result": 0}')


def test_json_forecasts_are_for_the_outcome_that_they_name():
    [forecast] = read_forecasts(saved('{"id": "snow", "outcome": "No", "probability": 0.8}'))
    assert (forecast.probabilities, forecast.p_yes) == ({"No": 0.8}, None)


def test_a_market_column_that_holds_the_venue_is_not_the_outcome():
    dataset, _ = read_log(saved("question,market,p,result\nRain?,Kalshi,0.9,Yes\nSnow?,Manifold,0.2,No\n"))
    assert [case.question.labels for case in dataset.cases] == [("Yes", "No")] * 2
    assert dataset.warnings == ("columns that are not read: market",)


def test_a_resolved_column_that_repeats_the_results_opens_no_question():
    assert errors_in_log("question,p,resolved,result\nRain?,0.9,yes,1\nSnow?,0.2,no,0\n") == [0.1, 0.2]


def test_a_log_with_a_call_beside_each_probability_is_refused_until_the_user_says():
    log = "question,my call,probability,result\nRain?,Yes,0.9,Yes\nSnow?,No,0.8,No\n"
    with pytest.raises(NeedsOptionError, match="--column outcome='my call'"):
        errors_in_log(log)


def test_results_under_label_are_not_taken_for_the_outcomes_forecast():
    with pytest.raises(NeedsOptionError, match="label: is ambiguous"):
        read_forecasts(saved("id,p,label\nrain,0.9,Yes\nsnow,0.2,No\n"), answers=read(QUESTIONS))


def test_a_spreadsheets_day_numbers_are_dates_in_a_table_and_named_in_json():
    dataset = read(b"title,closes\nRain?,46173\nSnow?,46173.75\n")
    assert [case.question.horizon for case in dataset.cases] == [utc("2026-05-31"), utc("2026-05-31T18:00")]
    assert dataset.warnings == ("closes: holds a spreadsheet's day numbers; 46173 was read as 2026-05-31",)
    with pytest.raises(InputError, match="looks like a spreadsheet's day number"):
        read([{"title": "Rain?", "closes": 46173}])


def test_matching_the_keys_of_large_objects_keeps_no_memory():
    tracemalloc.start()
    for number in range(4):
        assert match_keys({"title": "Rain?", f"{number}" * 500_000: 1}, ["title"], {}) == {"title": "title"}
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 100_000


def test_a_settled_markets_last_probability_is_not_scored_as_a_forecast():
    dump = (
        '{"question": "Rain?", "outcomeType": "BINARY", "probability": 1, "mine": 0.9, "resolution": "YES"}'
    )
    with pytest.raises(NeedsOptionError, match="dump of Manifold's markets"):
        errors_in_log(dump)
    assert errors_in_log(dump, columns={"probability": "mine"}) == [0.1]


def test_an_unread_outcome_key_names_the_option_that_reads_it_as_the_result():
    assert "--column result=outcome" in read([{"question": "Rain?", "outcome": 1}]).warnings[0]
