"""The `foresay variants` commands, which list variants and models and choose the served variant."""

from typing import Annotated

import typer

from foresay.cli.common import (
    AsJson,
    OnStack,
    has_no_subcommand,
    open_app,
    print_json,
    print_out,
    print_table,
    warn,
)

app = typer.Typer(help="List variants and models, and choose the one served.", invoke_without_command=True)


@app.callback()
def default(context: typer.Context, as_json: AsJson = False) -> None:
    if has_no_subcommand(context):
        list_variants(as_json)


@app.command("list")
def list_variants(as_json: AsJson = False) -> None:
    """List the built-in variants, your stored ones, and the forecasters of installed packages."""
    from foresay.forecasting.registry import with_own_settings

    names = open_app().names
    variants, problems = names.available()
    warn(problems)
    if as_json:
        described = {v.name: with_own_settings(v).model_dump(exclude={"prompt_text"}) for v in variants}
        print_json({"default": names.default_variant(), "variants": described})
    else:
        print_table(
            ("variant", "models", "what it does"),
            [(v.name, " ".join(v.all_models), v.description) for v in variants],
        )


@app.command()
def show(variant: str, as_json: AsJson = False) -> None:
    """Print a resolved variant as TOML that can be saved and edited."""
    import tomli_w

    from foresay.forecasting.registry import with_own_settings

    stored = open_app().variant(variant)
    resolved = with_own_settings(stored)
    if as_json:
        print_json(resolved.model_dump() | {"hash": stored.hash()})
    else:
        filled_in = {"name", "prompt_text", "source_hash"}
        settings = resolved.model_dump(mode="json", exclude_none=True, exclude=filled_in)
        print_out(tomli_w.dumps(settings))


@app.command()
def settings(variant: Annotated[str, typer.Argument()] = "panel", as_json: AsJson = False) -> None:
    """List the settings that a variant takes, with its values and what they mean."""
    from foresay.forecasting.registry import with_own_settings

    resolved = with_own_settings(open_app().variant(variant))
    values, fields = resolved.model_dump(mode="json"), type(resolved).model_fields
    rows = [(name, values[name], field.description) for name, field in fields.items() if field.description]
    if as_json:
        print_json({"settings": {name: {"value": value, "help": text} for name, value, text in rows}})
    else:
        print_table(("setting", "value", "meaning"), rows)


@app.command()
def models(as_json: AsJson = False) -> None:
    """List each model's price and training cutoff."""
    known = open_app().models.table.all
    if as_json:
        print_json({"models": known})
        return
    rows = [
        (m.id, m.provider, *m.price, f"{m.trained_through or 'unknown'}{' (assumed)' * m.assumed}")
        for m in known.values()
    ]
    print_table(("model", "provider", "$ a million in", "out", "trained through"), rows)


@app.command()
def serve(
    variant: Annotated[str | None, typer.Argument(help="Leave out to go back to FORESAY_VARIANT.")] = None,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Choose the variant that the endpoint answers with, with no restart or redeploy."""
    from foresay.api.stacks import upload_variant
    from foresay.live.served_variant import REFRESH_S

    local = open_app()
    target = open_app(stack) if stack else local
    chosen = None
    if variant is not None:
        resolved = local.variant(variant)
        chosen = upload_variant(resolved, local, target)
        if not stack:
            # Only a stack has a copy of the forecaster's file.
            chosen = chosen.model_copy(update={"forecaster": resolved.forecaster})
    target.served.set(chosen)
    if as_json:
        print_json({"variant": variant})
    else:
        print_out(f"Within {REFRESH_S} s the endpoint answers with {variant or 'its configured variant'}.")
