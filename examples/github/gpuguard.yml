# Copy to .github/workflows/, and set the repository variable GPUGUARD_WHEEL to the address of the
# wheel that `make packages` built. No GPU is needed.
name: gpuguard
on:
  pull_request:
  push:
    branches: [main]

permissions:
  actions: read # the upload needs it in a private repository
  contents: read
  security-events: write

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # --diff needs the base branch
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$WHEEL"
        env:
          WHEEL: ${{ vars.GPUGUARD_WHEEL }}
      - name: List all findings for code scanning
        run: gpuguard check --all --format sarif --fail-on never -o gpuguard.sarif
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && hashFiles('gpuguard.sarif') != '' }}
        with:
          sarif_file: gpuguard.sarif
          category: gpuguard
      - name: Fail on stalls in the changed lines
        # Also after a failed upload, as from a fork or without code scanning.
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        run: gpuguard check --diff "origin/$GITHUB_BASE_REF" --format github
