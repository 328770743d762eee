"""Files as other people and other programs write them: read rightly, or refused with advice that works."""

import io
import json
import re

import pytest
import xlwt
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P

import foresay as api
from foresay.datasets.reading import read_dataset_bytes
from foresay.domain.errors import InputError
from foresay.domain.question import Result

LOG = "question,probability,result\n"
FATEBOOK = "Question title,Multiple choice option,Forecast (scale = 0-1),Forecast created at,Resolution\n"


@pytest.fixture
def write(tmp_path):
    def write(content, name="file.csv"):
        path = tmp_path / name
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return str(path)

    return write


def read(content):
    data = content if isinstance(content, str | bytes) else json.dumps(content)
    return read_dataset_bytes("file", data.encode() if isinstance(data, str) else data)


def brier(foresay, *arguments):
    scores = foresay("score", *arguments).ok
    return scores["n_forecasts"], pytest.approx(scores["brier"][scores["rule"]], abs=5e-5)


def winners(dataset):
    return [
        [label for label, result in case.resolution.results.items() if result is Result.YES]
        for case in dataset.cases
    ]


@pytest.mark.parametrize(
    "forecast",
    [
        lambda p: {"forecast": {"notes": None, "prob": p}},
        lambda p: {"forecast": {"value": p, "spread": 0.1}},
        lambda p: {"prediction": {"p_yes": p}, "market": {"probability": 0.5}},
        lambda p: {"forecast": {"probabilities": {"Yes": p, "No": 1 - p}}},
    ],
)
def test_the_keys_of_a_nested_forecast_are_not_outcomes(foresay, write, forecast):
    rows = [
        {"question": {"id": f"q{p}", "title": f"Will {p} do?"}, "resolution": won} | forecast(p)
        for p, won in ((0.7, True), (0.1, False))
    ]
    assert brier(foresay, write(rows)) == (2, 0.05)
    assert brier(foresay, write(rows), "--against", write({"q0.7": 1, "q0.1": 1}, "a.json"))[0] == 2


def test_an_unknown_key_is_named_and_the_advice_reads_it(foresay, write):
    path = write(
        [
            {"event": "It will snow.", "outcome": "right", "votes": [{"by": {"belief": 60}}]},
            {"event": "It will hail.", "outcome": "wrong", "votes": [{"by": {"belief": 20}}]},
        ]
    )
    assert re.search("not read: belief.*--column probability=NAME", foresay("score", path).err)
    assert "--column probability=NAME%" in foresay("score", path, "--column", "probability=belief").err
    assert brier(foresay, path, "--column", "probability=belief%") == (2, 0.1)


def test_an_object_of_unknown_numbers_is_not_taken_for_outcomes(foresay, write):
    path = write([{"question": "Will it snow?", "forecast": {"mean": 0.8, "sd": 0.1}, "result": True}])
    assert "lacks probability" in foresay("score", path).err
    assert brier(foresay, path, "--column", "probability=forecast.mean") == (1, 0.04)


def test_fatebooks_options_make_one_question_and_keep_their_last_probability(foresay, write):
    rows = "Which pet?,Cat,0.5,2026-01-06 09:00:1,YES\nWhich pet?,Dog,0.5,2026-01-06 09:00:2,NO\n"
    assert brier(foresay, write(FATEBOOK + rows)) == (1, 0.25)
    revised = "Which pet?,Cat,0.8,2026-01-09 09:00:00,YES\nWhich pet?,Dog,0.2,2026-01-09 09:00:00,NO\n"
    assert brier(foresay, write(FATEBOOK + revised + rows)) == (2, (0.25 + 0.04) / 2)


def test_the_order_of_yes_and_no_means_nothing():
    market = {
        "id": "1",
        "question": "Will it snow?",
        "outcomes": '["No", "Yes"]',
        "outcomePrices": '["0.7", "0.3"]',
    }
    [case] = read([market | {"bestBid": 0.69, "bestAsk": 0.71}]).cases
    assert case.supplied.quote.prices == pytest.approx({"Yes": 0.3, "No": 0.7})


def test_a_closed_market_is_never_open():
    markets = [
        {"id": str(n), "question": f"Will {n} win?", "closed": True, "outcomePrices": json.dumps(prices)}
        for n, prices in enumerate([["0.002", "0.998"], ["0", "0"], ["0.6", "0.4"]])
    ]
    halted = {"ticker": "K", "event_ticker": "E", "title": "Will it?", "status": "closed"}
    dataset = read([*markets, halted])
    assert (winners(dataset), sum(dataset.left_out.values())) == ([["No"]], 3)


@pytest.mark.parametrize(("shares", "won"), [((0, 1), ["Elm"]), ((0.5, 0.5), [])])
def test_manifolds_whole_payout_on_one_answer_is_that_answer(shares, won):
    answers = [
        {"id": name, "text": name, "probability": p} for name, p in zip(("Ash", "Elm"), shares, strict=True)
    ]
    market = {"id": "m", "question": "Which?", "outcomeType": "MULTIPLE_CHOICE", "answers": answers}
    assert winners(read([market | {"isResolved": True, "resolution": "CHOOSE_MULTIPLE"}])) == [won]


@pytest.mark.parametrize("result", [0.5, -1, "tie", "Draw"])
def test_a_tie_or_an_annulment_is_void(foresay, write, result):
    assert brier(foresay, write(f"{LOG}A wins?,0.7,1\nB wins?,0.6,{result}\n")) == (1, 0.09)
    [case] = read([{"title": "Will B win?", "result": result}]).cases
    assert set(case.resolution.results.values()) == {Result.VOID}


def test_a_half_is_still_a_value_where_the_question_asks_for_one():
    dataset = read("title,type,outcomes,result\nRate?,numeric,,0.5\nGrowth?,,under 1|1 or more,0.5\n")
    assert (dataset.cases[0].resolution.value, winners(dataset)[1]) == (0.5, ["under 1"])


def test_a_far_close_is_read_and_the_year_9999_is_none():
    rows = [
        {"title": "Will we reach Vega?", "close_time": day} | {"id": day}
        for day in ("4001-01-01", "9999-12-31")
    ]
    table = "title,close_time\nWill we reach Vega?,4001-01-01\nWill it end?,9999-12-31\n"
    for dataset in (read(rows), read(table)):
        assert [case.question.horizon and case.question.horizon.year for case in dataset.cases] == [
            4001,
            None,
        ]


def test_one_undated_question_is_left_out_of_a_replay_and_counted(foresay, write):
    path = write("title,close_time,result\nWill it snow?,2026-02-01,Yes\nWill it hail?,,No\n")
    assert (
        "no date to take a cutoff from; --as-of gives one (1 of 2)"
        in foresay("replay", path, "--variant", "baseline").err
    )


BAD_LOG = f"{LOG}A?,0.9,Yes\nB?,1.7,No\nC?,0.2,Perhaps\nD?,0.3,No,extra\nE?,#REF!,No\nF?,0.1,No\n"


def test_every_bad_row_is_listed_and_the_option_goes_on_without_them(foresay, write):
    refused = foresay("score", write(BAD_LOG))
    assert refused.code == 2
    assert sorted(re.findall(r"row (\d)", refused.err)) == ["3", "4", "5", "6"]
    [option] = re.findall(r"--skip[\w-]+", refused.err)
    assert brier(foresay, write(BAD_LOG), option) == (2, 0.01)
    assert "Bad rows that were skipped: 4." in api.score(write(BAD_LOG), skip_bad_rows=True)["warnings"]


def test_the_list_has_a_limit_and_the_option_is_not_offered_where_no_row_is_good():
    with pytest.raises(InputError, match=r"(?s)30 rows are bad.*and 10 more$"):
        read("title,result\n" + "".join(f"Will {n} win?,Perhaps\n" for n in range(30)))


def test_a_broken_line_of_json_is_one_bad_row_and_a_run_counts_it(foresay, write):
    good = [json.dumps({"title": f"Will {n} win?", "close_time": "2026-02-01", "result": "No"}) for n in "AB"]
    path = write("\n".join(['{"title": "Will', good[0], '{"title": }', good[1], good[1]]), "q.jsonl")
    assert re.findall(r"line (\d):", foresay("datasets", "check", path).err) == ["1", "3", "5"]
    assert foresay("replay", path, "--variant", "baseline", "--run-id", "r", "--skip-bad-rows").ok
    assert "3 rows were left out: bad rows, skipped" in foresay("score", "r", "--json").json["warnings"]


@pytest.mark.parametrize("hard", ["", "oops"])
def test_against_a_dataset_a_blank_or_skipped_forecast_knows_nothing(foresay, write, hard):
    answers = write("id,title,close_time,result\na,A?,2026-02-01,Yes\nb,B?,2026-02-01,No\n", "answers.csv")
    for content in (f"id,probability\na,1\nb,{hard}\n", [{"id": "a", "p": 1}, {"id": "b", "p": hard}]):
        scores = foresay("score", write(content), "--against", answers, "--skip-bad-rows", "--json").json
        assert (scores["n_missing"], scores["brier"]["single_binary"]) == (1, 0.125)


def test_kalshis_cents_and_a_log_of_zeros_and_ones_have_no_decimal_comma(foresay, write):
    [case] = read("timestamp,ticker,title,yes_bid,yes_ask,volume\n1772323200,K,Will it?,0,6E+00,9\n").cases
    assert (case.supplied.quote.prices["Yes"], case.supplied.quote.at.year) == (pytest.approx(0.03), 2026)
    assert brier(foresay, write(f"{LOG}A?,0,0\nB?,1,0\n")) == (2, 0.5)
    assert brier(foresay, write("question,probability,week,result\nA?,0,3,No\nB?,1,4,No\n")) == (2, 0.5)
    assert "decimal comma" in foresay("score", write("question,result,probability,notes\nA?,No,0,45\n")).err


@pytest.mark.parametrize("name", ["given_percent", "pct_yes", "myPercent"])
def test_a_header_may_spell_percent_in_any_way(foresay, write, name):
    path = write(f"question,given,{name},result\nA?,1,70,Yes\n")
    assert brier(foresay, path, "--column", f"probability={name}") == (1, 0.09)


def test_nan_is_a_missing_number():
    [case] = read(
        '[{"ticker": "K", "event_ticker": "E", "title": "Will it?", "yes_bid": NaN, "last_price": 30}]'
    ).cases
    assert case.supplied.quote.prices["Yes"] == 0.3


@pytest.mark.parametrize(
    ("options", "code"), [("(a) Ash, (b) Elm, or both", "B"), ("1) Ash; 2) Elm, or both", "2")]
)
def test_a_result_may_be_the_code_of_an_option(options, code):
    for content in (
        f'title,options,result\nWho?,"{options}",{code}\n',
        [{"title": "Who?", "options": options, "result": code}],
    ):
        assert winners(read(content)) == [["Elm, or both"]]


def test_a_cell_that_reads_forecast_is_not_the_header():
    dataset = read("title,category,result\nWill it snow?,Forecast,Yes\nWill it hail?,Weather,No\n")
    assert winners(dataset) == [["Yes"], ["No"]]


def test_a_damaged_workbook_is_called_that():
    with pytest.raises(InputError, match=r"^file: is damaged, cut short or locked by a password; download"):
        read(b"PK\x03\x04" + bytes(100))


def test_a_forms_responses_have_a_column_for_each_question(foresay, write):
    answers = write(
        "title,outcomes,close_time,result\nWill it snow?,,2026-02-01,Yes\nWho?,Ash|Elm,2026-02-01,Elm\n",
        "a.csv",
    )
    header = "Timestamp,Name,Will it snow? (%),Who? [Ash],Who? [Elm]\n"
    form = write(header + "2026-01-01,Jo,10,0.5,0.5\n2026-01-02,Al,50,0,1\n2026-01-03,Jo,90,0.3,0.7\n")
    assert "--against" in foresay("score", form).err
    choices = re.findall(r"\S+csv:\w+", foresay("score", form, "--against", answers).err)
    assert [brier(foresay, name, "--against", answers) for name in sorted(choices)] == [(2, 0.125), (2, 0.05)]
    assert foresay("replay", answers, "--variant", "baseline", "--run-id", "r").ok
    assert foresay("score", "r", "--humans", form, "--json").json["humans"]["n_humans"] == 2


def test_metaculuss_table_names_its_options():
    table = "Question ID,Question Title,Question Type,MC Options (Current),Resolution\n"
    assert winners(read(table + "7,Which?,multiple_choice,\"['Ash', 'Elm']\",Elm\n")) == [["Elm"]]


def xls_with_an_error():
    book, saved = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("one")
    for row, column, text in ((0, 0, "title"), (0, 1, "result"), (1, 0, "Will it snow?")):
        sheet.write(row, column, text)
    sheet.row(1).set_cell_error(1, "#REF!")
    book.save(saved)
    return saved.getvalue()


def ods_with_an_error():
    book, sheet, saved = OpenDocumentSpreadsheet(), Table(name="one"), io.BytesIO()
    for texts in (("title", "result"), ("Will it snow?", "#DIV/0!")):
        row = TableRow(parent=sheet)
        for text in texts:
            failed = {"formula": "of:=1/0", "stringvalue": ""} if text[0] == "#" else {}
            P(text=text, parent=TableCell(valuetype="string", parent=row, **failed))
    book.spreadsheet.addElement(sheet)
    book.write(saved)
    return saved.getvalue()


@pytest.mark.parametrize("workbook", [xls_with_an_error, ods_with_an_error])
def test_an_error_cell_is_named_in_every_kind_of_workbook(workbook):
    with pytest.raises(InputError, match="row 2: resolved_outcome: holds #"):
        read(workbook())


def test_one_json_document_with_an_object_on_each_line_is_not_json_lines():
    assert (
        len(read('{"events": [\n{"id": "a", "title": "Will A?"},\n{"id": "b", "title": "Will B?"}\n]}').cases)
        == 2
    )


def values(content):
    return [case.resolution.value for case in read(content).cases]


@pytest.mark.parametrize(
    ("results", "right"),
    [
        (("3,125", "0,125"), [3.125, 0.125]),
        (("1.500", "1.200,5"), [1500, 1200.5]),
        (("3,125", "2.5"), [3125, 2.5]),
        (("1.500", "2"), [1.5, 2]),
    ],
)
def test_the_other_numbers_in_a_table_show_its_decimal_mark(results, right):
    rows = "".join(f"How high is {n}?;{result}\n" for n, result in enumerate(results))

    assert values(f"title;result\n{rows}") == right


def test_a_comma_that_nothing_explains_is_refused():
    with pytest.raises(InputError, match=r"row 2: .*may be a decimal one"):
        read("title;result\nHow high?;3,125\n")


def test_a_multiplier_meets_the_unit():
    assert values("title,unit,result\nHow much?,USD millions,1.2 billion\nHow many?,people,2m\n") == [
        1200,
        2e6,
    ]
    with pytest.raises(InputError, match="m may stand for metres"):
        read("title,unit,result\nHow high?,metres,3.5m\n")


@pytest.mark.parametrize(
    "rows",
    [
        "a;0,1;2,875\na;0,5;3,125\na;0,9;3,5",
        "a;10;2.875\na;50;3.125\na;90;3.5",
        "a;0.1;2.875\na;.5;3.125\na;.9;3.5",
    ],
)
def test_quantiles_score_the_same_however_they_are_written(rows, foresay, write):
    asked = write("id,title,result\na,How high?,3.2\n", "asked.csv")
    scores = foresay("score", write(f"question;quantile;value\n{rows}"), "--against", asked).ok

    assert scores["wis"] == pytest.approx(0.0578, abs=5e-5)


def test_the_order_of_dates_holds_for_a_result_too(foresay, write):
    checked = foresay("datasets", "check", write("title,result\nWhen?,03/04/2026\n"), "--day-first").ok

    assert (checked["questions"][0]["result"], checked["questions"][0]["scale"]) == ("2026-04-03", "a date")


@pytest.mark.parametrize(
    ("outcomes", "result", "winner"),
    [
        ("Under $90K|$90-100K|$100-110K|Over $110K", "80000", "Under $90K"),
        ("under 1 million|1-2 million|2-3 million", "1500000", "1-2 million"),
        ("0-500|500-1k|1k-2k", "700", "500-1k"),
        ("Home|Tie|Away", "Draw", "Tie"),
    ],
)
def test_a_result_finds_its_one_outcome(outcomes, result, winner):
    assert winners(read(f"title,outcomes,result\nWhich?,{outcomes},{result}\n")) == [[winner]]


@pytest.mark.parametrize(
    ("title", "kind"),
    [
        ("In 2027, how many hurricanes will form?", "numeric"),
        ("At the end of March, what will the CPI be?", "numeric"),
        ("On 1 June, who will be mayor?", None),
        ("Q3. Who will win the cup?", None),
        ("Winner of the 2026 World Cup", None),
        ("Bitcoin price on 1 June?", None),
        ("In March, will CPI rise?", "binary"),
        ("Bitcoin price in June above 100k?", "binary"),
        ("Super Bowl LX winner", None),
        ("Next UK Prime Minister?", None),
        ("Highest temperature in NYC on March 3?", None),
        ("Oil price on 1 June exceeds $80", "binary"),
        ("Number of cases exceeds 100", "binary"),
        ("Number of new cases in March", "numeric"),
        ("Trump declared winner", "binary"),
        ("Lower CPI in March", "binary"),
        ("How to Train Your Dragon grosses $500M", "binary"),
        ("When it rains the ferry stops", "binary"),
        ("Next Starship launch succeeds", "binary"),
        ("Bird flu: WHO declares a pandemic by June", "binary"),
        ("Will the film Doctor: Who Knows win?", "binary"),
    ],
)
def test_an_opening_clause_does_not_hide_what_a_title_asks(title, kind):
    _, *others = read([{"title": "Will it?"}, {"title": title}]).cases
    kinds = [case.question.scale.kind if case.question.scale else "binary" for case in others]

    assert kinds == ([kind] if kind else [])


def test_in_a_shared_log_nobody_is_charged_for_the_others_questions(foresay, write):
    log = write(
        "question,name,probability,result\nA?,Sam,0.9,Yes\nA?,Kit,0.8,Yes\nB?,Sam,0.2,No\nB?,kit,,No\n"
    )

    assert brier(foresay, f"{log}:Kit") == (1, 0.04)


@pytest.mark.parametrize(
    ("form", "right", "doubts"),
    [
        ("A?,B?\n2026-02-05 10:00,Sam,0.9,0.1\n2026-01-05 10:00,sam,0.5,0.5", 0.01, {}),
        ("A?,B?\n2026-02-05 10:00,Sam,0.6,0.4\n2026-06-06 10:00,Sam,1,0", 0, {"late": 2}),
        ("1. A?,2. B? (probability)\n1/2/26 10:00,,0.8,0.3", 0.065, {}),
        ("A?,B?\n1/2/2026 10:00,Sam,0.6,0.4\n6/6/2026 10:00,Sam,1,0", 0, {"late": 2}),
        ("A?,B?\n46188.5,Sam,1,0", 0, {"late": 2}),
        ("A?,B?\n2026/06/15 1:00:00 PM EET,Sam,1,0\n,Sam,0.5,0.5", 0, {"late": 2}),
    ],
)
def test_a_forms_latest_response_counts_and_a_late_one_has_its_doubt(form, right, doubts, foresay, write):
    asked = write("title,close_time,result\nA?,2026-05-01,Yes\nB?,2026-05-01,No\n", "asked.csv")
    scores = foresay("score", write(f"Timestamp,Name,{form}"), "--against", asked).ok

    assert (scores["brier"]["single_binary"], scores["doubts"]) == (pytest.approx(right), doubts)


def test_responses_with_no_name_are_different_people(foresay, write):
    asked = write("title,result\nA?,Yes\nB?,No\n", "asked.csv")
    ran = foresay("score", write("Name,A?,B?,Notes\n,0.8,0.3,\n,0.6,0.1,\n"), "--against", asked)

    assert ":row 2" in ran.out and ":row 3" in ran.out and "not read: Notes" in ran.err


@pytest.mark.parametrize(
    ("log", "right"),
    [
        ([{"question": "A?", "forecast": {"yes": 0.9, "no": 0.1, "confidence": 0.7}, "result": "Yes"}], 0.01),
        ([{"question": "A?", "result": "Yes", "forecasts": [{"p": 0.9}], "tags": [{"name": "work"}]}], 0.01),
        ([{"question": "A?", "result": "No", "probabilities": [{"outcome": "Yes", "p": 0.1}]}], 0.01),
        ({"question": {"0": "A?"}, "probability": {"0": 0.9}, "result": {"0": True}}, 0.01),
        ({"columns": ["question", "probability", "result"], "data": [["A?", 0.9, True]]}, 0.01),
        ("question,outcome,probability,result\nWho?,Fir,0.6,Oak\n", 0.36),
        ("question,probability,result,quantile,created_at\nA?,0.9,Yes,5,03/04/2026\n", 0.01),
        ("question,outcome,probability,result\nWho?,Right,0.9,Right\nWho?,Left,0.1,Right\n", 0.01),
        ("question,probability,result,percentile\nA?,0.9,Yes,80\n", 0.01),
        (
            {"0": {"question": "A?", "p": 0.9, "result": 1}, "1": {"question": "B?", "p": 1, "result": None}},
            0.01,
        ),
        (
            [
                {"question": "B?", "forecast": None},
                {"question": "A?", "forecast": {"prob": 0.9}, "result": 1},
            ],
            0.01,
        ),
        ("question,probability,result,close_time\nA?,0.9,Won,NaT\nB?,<NA>,Lost,NaT\n", 0.01),
    ],
)
def test_logs_as_other_tools_save_them(log, right, foresay, write):
    assert brier(foresay, write(log)) == (1, right)


def test_a_misspelt_outcome_is_a_bad_row_that_can_be_skipped(foresay, write):
    asked = write("id,title,outcomes,result\ncup,Who?,Ash|Elm|Oak,Elm\n", "asked.csv")
    given = (
        "score",
        write("question,outcome,probability\ncup,Ashh,0.2\ncup,Elm,0.5\ncup,Oak,0.3\n"),
        "--against",
        asked,
    )

    assert "row 2: outcome: 'Ashh'" in foresay(*given).json["error"]["message"]
    assert foresay(*given, "--skip-bad-rows").ok["n_forecasts"] == 1


def test_a_row_of_numbers_that_are_also_ids_is_not_a_forms_header(foresay, write):
    asked = write("id,title,result\n0,A?,Yes\n1,B?,No\n", "asked.csv")

    assert brier(
        foresay, write("Name,Ann,Round,1\nquestion,probability\n0,1\n1,0.1\n"), "--against", asked
    ) == (2, 0.005)


def test_a_form_is_refused_where_the_order_of_its_dates_or_its_scale_decides(foresay, write):
    asked = write("title,result\nA?,Yes\nB?,No\n", "asked.csv")
    revised = write("Timestamp,Email Address,A?,B?\n1/6/2026,s@x.org,80,30\n2/5/2026,s@x.org,50,50\n")
    advised = ("--against", asked, "--column", "probability=A?%")

    assert "--day-first" in foresay("score", revised, *advised).err
    assert brier(foresay, revised, *advised, "--day-first") == (2, 0.065)
    assert "says percent" in foresay("score", write("Name,A? (%),B? (%)\nSam,0.8,0.3\n"), *advised[:2]).err


@pytest.mark.parametrize(
    ("options", "right"),
    [
        ([("Win", 0.6, "YES"), ("Draw", 0.3, "NO"), ("Loss", 0.1, "NO")], (2, 0.0633)),
        ([("0", 0.1, "NO"), ("1", 0.6, "YES"), ("2", 0.3, "NO")], (2, 0.0633)),
        ([("Ash", 0.9, "YES"), ("Elm", 0.8, "YES"), ("Oak", 0.5, "AMBIGUOUS")], (2, 0.0325)),
        ([("Ash", 0.6, ""), ("Elm", 0.3, "NO"), ("Oak", 0.1, "")], (1, 0.04)),
    ],
)
def test_options_that_are_entered_and_resolved_one_at_a_time(options, right, foresay, write):
    header = "Question title,Multiple choice option,Forecast (scale = 0-1),Forecast created at,Resolution\n"
    rows = [
        f"Which?,{name},{p},2026-01-06 09:00:3{n},{result}\n" for n, (name, p, result) in enumerate(options)
    ]
    scores = foresay("score", write(header + "Gym?,,0.8,2026-01-06 09:00:00,YES\n" + "".join(rows))).ok

    assert (scores["n_forecasts"], round(scores["brier"]["arena"], 4)) == right


def test_a_draw_beats_a_pick_where_the_log_shows_that_it_can_be_backed(foresay, write):
    log = "question,outcome,probability,result\nA v B,Home,0.5,Draw\nC v D,{0},0.3,{0}\n"

    assert brier(foresay, write(log.format("Draw"))) == (2, 0.37)
    assert brier(foresay, write(log.format("Away"))) == (1, 0.49)
    three_way = "question,outcome,probability,result\nQ?,Home,0.5,Draw\nQ?,Draw,0.3,Draw\nQ?,Away,0.2,Draw\n"
    won = "question,outcome,probability,result\nQ?,Won,0.2,Lost\nQ?,Lost,0.8,Lost\n"
    assert foresay("score", write(won)).ok["brier"]["arena"] == pytest.approx(0.04)
    assert brier(foresay, write(three_way)) == (1, 0.26)


@pytest.mark.parametrize(
    ("content", "command", "cause"),
    [
        ("question,probability,outcome\nA?,1,Yes\nB?,0,No\nC?,1,Yes\nD?,1,Maybe\n", ["score"], "row 5"),
        ("title;result\nHow high?;3,125\nHow many?;12\n", ["datasets", "check"], "row 2"),
    ],
)
def test_one_odd_result_is_a_bad_row(content, command, cause, foresay, write):
    assert cause in foresay(*command, write(content)).err
    assert foresay(*command, write(content), "--skip-bad-rows").ok


def test_the_statistics_of_an_open_forecast_are_not_its_outcomes(foresay, write):
    log = [{"question": f"{n}?", "forecast": {"mean": 0.9, "std": 0.1}, "result": n} for n in (1, None)]

    assert "--column probability=" in foresay("score", write(log)).err
    assert brier(foresay, write(log), "--column", "probability=mean") == (1, 0.01)


def test_labels_that_are_listed_with_bars_keep_their_letters():
    rows = "".join(f"Who {n}?,A) Ash|B) Elm,{result}\n" for n, result in enumerate(["B", "B) Elm", "Elm"]))

    assert winners(read(f"title,outcomes,result\n{rows}")) == [["B) Elm"]] * 3
