# Copy this to .github/workflows/ in a private repository that holds your forecaster and a requirements.txt
# with Foresay in it. Add the secrets below.
name: Metaculus
on:
  schedule:
    - cron: "7,27,47 * * * *"
  workflow_dispatch:

# One pass at a time, so that each starts from the last one's ledger.
concurrency: metaculus

jobs:
  forecast:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      FORESAY_HOME: ${{ github.workspace }}/.foresay
      FORESAY_SCHEDULED_USD: 5
      FORESAY_MONTHLY_USD: 100
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.13", cache: pip}
      - run: pip install -r requirements.txt
      # The caps are kept in this folder. Without it, every pass would start with a full one.
      - uses: actions/cache/restore@v4
        with:
          path: .foresay
          key: foresay-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: foresay-
      - run: foresay metaculus run --tournament bot-testing-area --variant lean --once
        timeout-minutes: 50
        env:
          METACULUS_TOKEN: ${{ secrets.METACULUS_TOKEN }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          TAVILY_API_KEY: ${{ secrets.TAVILY_API_KEY }}
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: .foresay
          key: foresay-${{ github.run_id }}-${{ github.run_attempt }}
