"""What the readers of other projects' formats share."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

_ALL_RULES_CHARS = 1500
Cents = Annotated[float, Field(ge=0, le=100)]


class ExternalRecord(BaseModel):
    """The base of records read from another project's format. Unknown fields are ignored."""

    model_config = ConfigDict(defer_build=True)


class CamelCaseRecord(ExternalRecord):
    """A record whose keys are written like `closeTime`."""

    model_config = ConfigDict(alias_generator=to_camel)


def joined_rules(by_label: Mapping[str, str | None]) -> str:
    """Join the outcomes' rules, showing only the first if they differ only by label or are too long."""
    rules = {label: rule for label, rule in by_label.items() if rule}
    distinct = list(dict.fromkeys(rules.values()))
    one_pattern = len({rule.replace(label, "") for label, rule in rules.items()}) == 1
    if len(distinct) > 1 and (one_pattern or sum(map(len, distinct)) > _ALL_RULES_CHARS):
        first = next(iter(rules))
        return f"Each outcome has a rule like this one for the first listed, {first}: {rules[first]}"
    return "\n".join(distinct)
