# Fails a pull request on the vulnerabilities that it brings in, comments on it, and feeds code scanning.
# Copy this to .github/workflows/, and set the repository variable CVELENS_PACKAGE to what pip should
# install: the address of your cvelens wheel or checkout.
name: Vulnerabilities

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write
  security-events: write

jobs:
  cvelens:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - name: Install cvelens
        run: pip install "$CVELENS_PACKAGE"
        env:
          CVELENS_PACKAGE: ${{ vars.CVELENS_PACKAGE }}
      - name: Get KEV and EPSS
        run: cvelens update --only kev --only epss

      # Both commits are scanned in one folder, so that the scans name the same asset.
      - if: github.event_name == 'pull_request'
        uses: actions/checkout@v7
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          persist-credentials: false
      - if: github.event_name == 'pull_request'
        uses: anchore/scan-action@v7
        with:
          path: .
          fail-build: false
          output-format: json
          output-file: ${{ runner.temp }}/base.json
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: anchore/scan-action@v7
        with:
          path: .
          fail-build: false
          output-format: json
          output-file: ${{ runner.temp }}/scan.json

      - name: Write SARIF
        run: cvelens map "$RUNNER_TEMP/scan.json" -o "$RUNNER_TEMP/cvelens.sarif"
      - uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/cvelens.sarif
          category: cvelens

      - name: Gate
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        run: >-
          cvelens map "$RUNNER_TEMP/scan.json" --baseline "$RUNNER_TEMP/base.json"
          --fail-on kev,high,epss:0.1 -o "$RUNNER_TEMP/comment.md"
      - name: Summarise
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        run: cat "$RUNNER_TEMP/comment.md" >> "$GITHUB_STEP_SUMMARY"
      # A pull request from a fork gets a token that cannot comment.
      - name: Comment
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/comment.md" --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
