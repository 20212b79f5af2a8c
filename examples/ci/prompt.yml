# Lints and evaluates the prompt when a pull request changes it. Copy it to
# .github/workflows, set the variables PREFACE_REPOSITORY (owner/name of a clone
# of preface) and PREFACE_MODEL, and set the secret OPENAI_API_KEY.
name: prompt

on:
  pull_request:
    # If a template of yours has another ending, add it here.
    paths: [preface.yaml, "**.j2", "**.jinja", "**.jinja2", "evals/**"]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # the merge, and the branch that it merges into
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.PREFACE_REPOSITORY }}
          path: .preface
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: .preface/go.mod
          cache-dependency-path: .preface/go.sum
      - run: go -C .preface install .
      - run: preface check --strict
      - run: preface eval --against HEAD^1 --repeat 5 --junit eval.xml
        env:
          PREFACE_MODEL: ${{ vars.PREFACE_MODEL }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v5
        with:
          name: eval
          path: eval.xml
          if-no-files-found: ignore
