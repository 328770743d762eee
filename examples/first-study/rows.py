import pandas

import foresay

rows = pandas.DataFrame(foresay.load_run("first").rows()).dropna(subset="result")
rows["error"] = (rows.probability - rows.result) ** 2

by_event = rows.groupby(["category", "event_id", "variant"]).error.mean().unstack()
table = by_event.groupby("category").mean().assign(events=by_event.groupby("category").size())
print(table.round(4).to_string())
