"""A fake of the arena's trading track, written from `ai-prophet-core`'s client and its ruleset."""

import re
from datetime import UTC, datetime, timedelta

from tests.fakes.server import Response

KEY = "prophet_fake-trading-key"


class Track:
    """One experiment with one participant. A tick opens as soon as the last one is complete."""

    def __init__(self):
        self.now = lambda: datetime.now(UTC)
        self.markets = {}
        self.ticks_left = 1_000
        self.waits = 0
        """How many claims to answer with "no tick yet"."""
        self.tick_age_s = 0
        """How long a tick has been open when it is first claimed."""
        self.closed = set()
        """The markets whose orders are rejected."""
        self.honours_keys = True
        self.cash, self.positions, self.fills = 10_000.0, {}, []
        self.finalized, self.completed = {}, []
        self._config_hash = self._tick = self._owner = None
        self._last_tick = datetime.min.replace(tzinfo=UTC)
        self._by_key = {}

    def offer(self, market_id, bid, ask, **more):
        self.markets[market_id] = {"bid": bid, "ask": ask, "question": f"Will {market_id} happen?"} | more

    def __call__(self, request):
        if request.headers.get("x-api-key") != KEY:
            return Response({"detail": f"Invalid API key {request.headers.get('x-api-key')}"}, 401)
        routes = {
            "POST /experiments": self._create,
            "POST /experiments/exp-1/participants:upsert": self._join,
            "POST /experiments/exp-1/ticks:claim": self._claim,
            "GET /candidates": self._candidates,
            "GET /experiments/exp-1/participants/0/portfolio": self._portfolio,
            "POST /trade_intents": self._trade,
            "POST /experiments/exp-1/participants/0/ticks/.+:finalize": self._finalize,
            "POST /experiments/exp-1/ticks/.+:complete": self._complete,
        }
        for pattern, answer in routes.items():
            if re.fullmatch(pattern, f"{request.method} {request.path}"):
                return answer(request)
        return Response({"detail": "Not Found"}, 404)

    def _create(self, request):
        created, sent = self._config_hash is None, request.json["config_hash"]
        self._config_hash = self._config_hash or sent
        if sent != self._config_hash:
            return Response({"detail": "Experiment exists with a different config_hash"}, 409)
        return Response({"experiment_id": "exp-1", "status": "RUNNING", "created": created})

    def _join(self, request):
        return Response({"participant_idx": 0, "created": not self.completed})

    def _claim(self, request):
        owner = request.json["lease_owner_id"]
        if not self.ticks_left:
            return Response({"no_tick_available": True, "reason": "experiment_completed"})
        if self.waits or (self._tick and owner != self._owner):
            self.waits = max(0, self.waits - 1)
            return Response({"no_tick_available": True, "reason": "waiting", "retry_after_sec": 40})
        if not self._tick:
            opened = self.now().replace(microsecond=0) - timedelta(seconds=self.tick_age_s)
            self._tick = self._last_tick = max(opened, self._last_tick + timedelta(seconds=1))
            self._owner = owner
        expires = self.now() + timedelta(seconds=request.json["lease_sec"])
        tick_id = self._tick.isoformat()
        return Response({"tick_id": tick_id, "snapshot_id": "set-1", "lease_expires_at": expires.isoformat()})

    def _stamps(self):
        at = self._tick.isoformat()
        return {"tick_ts": at, "data_asof_ts": at, "candidate_set_id": "set-1"}

    def _candidates(self, request):
        markets = [
            {
                "market_id": market_id,
                "question": market["question"],
                "short_label": market.get("label"),
                "resolution_time": "2099-01-01T00:00:00Z",
                "quote": {
                    "best_bid": str(market["bid"]),
                    "best_ask": str(market["ask"]),
                    "volume_24h": market.get("volume", 500),
                    "ts": self._tick.isoformat(),
                },
            }
            for market_id, market in self.markets.items()
        ]
        return Response(self._stamps() | {"market_count": len(markets), "markets": markets})

    def _ask(self, market_id, side):
        market = self.markets[market_id]
        return market["ask"] if side == "YES" else round(1 - market["bid"], 6)

    def _portfolio(self, request):
        if not self.fills:
            return Response({"detail": "No portfolio"}, 404)
        positions, equity = [], self.cash
        for (market_id, side), (shares, price) in self.positions.items():
            worth = 1 - self._ask(market_id, "NO" if side == "YES" else "YES")
            equity += shares * worth
            figures = {"shares": str(shares), "avg_entry_price": str(price), "current_price": str(worth)}
            positions.append({"market_id": market_id, "side": side} | figures)
        totals = {"cash": f"{self.cash:.2f}", "equity": f"{equity:.2f}", "total_fills": len(self.fills)}
        return Response({"experiment_id": "exp-1", "participant_idx": 0, "positions": positions} | totals)

    def _trade(self, request):
        body = request.json
        if body["tick_id"] != self._tick.isoformat() or body["candidate_set_id"] != "set-1":
            return Response({"detail": "Not the current tick"}, 409)
        if self.now() > self._tick + timedelta(seconds=540):
            return Response({"detail": "Submission deadline passed"}, 409)
        fills, rejections = [], []
        for intent in body["intents"]:
            key = intent["idempotency_key"]
            if intent["market_id"] in self.closed:
                rejections.append({"intent_id": key, "reason": "Market is closed"})
                continue
            if key not in self._by_key or not self.honours_keys:
                self._by_key[key] = self._fill(intent)
            fills.append(self._by_key[key])
        counts = {"accepted": len(fills), "rejected": len(rejections)}
        return Response(self._stamps() | counts | {"fills": fills, "rejections": rejections})

    def _fill(self, intent):
        position, shares = (intent["market_id"], intent["side"]), float(intent["shares"])
        price = self._ask(*position)
        self.cash -= shares * price
        self.positions[position] = (self.positions.get(position, (0,))[0] + shares, price)
        ids = {"fill_id": f"fill-{len(self.fills)}", "intent_id": intent["idempotency_key"]}
        figures = {"price": str(price), "notional": str(shares * price), "filled_at": self.now().isoformat()}
        self.fills.append(intent | ids | figures)
        return self.fills[-1]

    def _finalize(self, request):
        self.finalized[self._tick] = request.json["status"]
        return Response({"status": request.json["status"]})

    def _complete(self, request):
        if self._tick not in self.finalized:
            return Response({"detail": "A participant is not finalized"}, 409)
        self.completed.append(self._tick)
        self._tick, self.ticks_left = None, self.ticks_left - 1
        return Response({"status": "COMPLETED"})
