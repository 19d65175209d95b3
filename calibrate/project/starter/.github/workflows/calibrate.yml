# Pull requests run the free checks, with no key, so forks can run them too.
# At night the judges are measured afresh, which catches a provider's silent changes.
#
# Before you enable it:
#   - list calibrate (by its git URL) and pytest in requirements.txt;
#   - add your provider's key to the repository's secrets;
#   - run `calibrate accept`, and commit calibrate.lock.
name: calibrate

on:
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  pull-request:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    env:
      BASE: origin/${{ github.base_ref }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # the gate reads its baseline from the base branch
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt
      - name: Gate the judges
        run: calibrate gate --against "$BASE"
      - name: Lint the dataset
        if: ${{ !cancelled() }}
        run: calibrate dataset lint --against "$BASE"
      - name: Run the tests that ask no model
        if: ${{ !cancelled() && hashFiles('**/test_*.py') != '' }}
        run: calibrate test --no-judges

  nightly:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    concurrency: calibrate-history
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt
      - name: Restore the history
        uses: actions/cache/restore@v5
        with:
          path: .calibrate
          key: calibrate-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: calibrate-
      - name: Measure the judges afresh
        run: calibrate gate --fresh --full --html calibrate-report.html
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - name: Run every test
        if: ${{ !cancelled() && hashFiles('**/test_*.py') != '' }}
        run: calibrate test --identifier "$GITHUB_SHA"
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - name: Forget old runs
        if: ${{ !cancelled() && hashFiles('.calibrate/calibrate.db') != '' }}
        run: calibrate history prune --days 180
      - name: Keep the history
        if: always()
        uses: actions/cache/save@v5
        with:
          path: .calibrate
          key: calibrate-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Upload the history and the report
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: calibrate
          include-hidden-files: true
          path: |
            .calibrate/calibrate.db
            calibrate-report.html
