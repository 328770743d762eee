"""Forecast a dataset with the arena SDK's own loop and one model call, to compare with a replay."""

import json
import sys
from pathlib import Path

import anthropic
import arena

SCHEMA = {
    "type": "object",
    "properties": {"p_yes": {"type": "number"}},
    "required": ["p_yes"],
    "additionalProperties": False,
}


class Bare(arena.Agent):
    name = "bare"
    client = anthropic.Anthropic()

    def forecast(self, event):
        message = self.client.messages.create(
            model="claude-opus-4-7",
            max_tokens=1000,
            system="Forecast.",
            messages=[{"role": "user", "content": f"Question: {event.title}"}],
            output_config={"format": {"type": "json_schema", "schema": SCHEMA}},
        )
        p_yes = json.loads(message.content[0].text)["p_yes"]
        return {"Yes": p_yes, "No": 1 - p_yes}


if __name__ == "__main__":
    dataset = arena.datasets.Dataset.from_jsonl("bench", "1", Path(sys.argv[1]).read_text())
    sys.exit(len(arena.evaluate(Bare(), dataset, workers=int(sys.argv[2])).failures))
