"""FRED, ALFRED and DBnomics."""

from tests.fakes.server import Response


class Fred:
    """Plays both FRED and ALFRED, which hold the same series."""

    def __init__(self):
        self.vintages = {}
        """For each series, and each day that it was published on, its values by day. None is missing."""
        self.not_in_alfred = set()

    def publish(self, series, day, values):
        """Add values to a series, or revise them, on a day later than the last."""
        vintages = self.vintages.setdefault(series, {})
        vintages[day] = (vintages[max(vintages)] if vintages else {}) | values

    def __call__(self, request):
        series, archive = request.query["id"], request.service == "alfred"
        if series not in self.vintages or (archive and series in self.not_in_alfred):
            return Response("<html>Page not found</html>", 404)
        vintages = self.vintages[series]
        # Any other spelling of the parameter is ignored, and gives today's values.
        asked = request.query.get("vintage_date", "9999") if archive else "9999"
        day = max((day for day in vintages if day <= asked), default=min(vintages))
        served = day if asked == "9999" else max(day, asked)
        column = f"{series}_{served.replace('-', '')}" if archive else series
        rows = [
            f"{observed},{'.' if value is None else value}"
            for observed, value in sorted(vintages[day].items())
            if observed >= request.query.get("cosd", "")
        ]
        return Response(
            "\n".join([f"observation_date,{column}", *rows, ""]), 200, {"content-type": "text/csv"}
        )


class Dbnomics:
    def __init__(self):
        self.series = {}
        """Values by period, for each PROVIDER/DATASET/SERIES."""

    def __call__(self, request):
        values = self.series.get(request.path.removeprefix("/v22/series/"))
        if values is None:
            return Response({"message": "Series not found"}, 404)
        observed = {"period": list(values), "value": list(values.values())}
        return Response({"series": {"docs": [observed if request.query.get("observations") else {}]}})
