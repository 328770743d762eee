"""The settings of `panel`. Do not change a default: a variant's hash leaves defaults out."""

from typing import Literal

from pydantic import Field

from foresay import Context, Variant


class PromptSettings(Variant):
    """The settings of a forecaster that researches and prompts as `panel` does."""

    needs_prompt = True

    binary_model: str | None = Field(
        None, description="The model to ask if an event has one or two outcomes."
    )
    reply: Literal["outcomes", "p_yes", "reasoning_first"] = Field(
        "outcomes",
        description="Asks for every outcome's probability, for the first only, or for the reasons first.",
    )
    role_play: bool = Field(False, description="In a replay, asks the model to act as if it were the cutoff.")

    def models_for(self, outcomes: int) -> tuple[str, ...]:
        """Return the models to ask about an event with this many outcomes."""
        return (self.binary_model,) if self.binary_model and 0 < outcomes <= 2 else self.model


class PanelSettings(PromptSettings):
    """The settings of `panel`."""

    needs_model = True

    trials: int = Field(1, ge=1, le=20, description="How many times each model is asked.")
    adaptive: bool = Field(False, description="Stops asking when more trials would not help.")
    pool: Literal["logit", "mean", "median"] = Field("logit", description="How the trials are combined.")
    fallback_model: str | None = Field(None, description="The model to ask if no trial answers.")
    planner: bool = Field(False, description="Lets a model add up to three searches to the title's.")
    critic: bool = Field(False, description="Lets a model read the sources, and add up to two searches.")
    planner_model: str | None = Field(None, description="The model for those two, if not the first.")

    @property
    def models_at_effort(self) -> tuple[str, ...]:
        """All but one that only plans searches, which is always asked at low effort."""
        return tuple(filter(None, (*self.model, self.binary_model, self.fallback_model)))


def prompt_settings(ctx: Context) -> PromptSettings:
    """Return a forecast's settings, as the class that declares those of the prompt."""
    assert isinstance(ctx.variant, PromptSettings)
    return ctx.variant


def panel_settings(ctx: Context) -> PanelSettings:
    """Return a forecast's settings, as the class that declares those of `panel`."""
    assert isinstance(ctx.variant, PanelSettings)
    return ctx.variant
