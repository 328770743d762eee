import foresay

variants = [f"blend.toml:options.weight={weight}" for weight in (0, 0.25, 0.5, 0.75, 1)]
run = foresay.replay("forecastbench", variants, where="priced=true", sample=50, run_id="sweep")

for name, scores in run.scores.items():
    print(f"{name:32} Brier {scores['brier']['arena']:.4f}   skill {scores['skill']:+.4f}")
print(f"{run.status}: ${run.summary['spent_usd']:.2f} spent, {run.summary['reused_replies']} replies reused")
