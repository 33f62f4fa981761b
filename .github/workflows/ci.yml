name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    # Debian, because Ubuntu's Chromium is a snap.
    container: python:3.11-bookworm
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run
        env:
          DPCORE_CI_WITHOUT_DATA: "1"
      - uses: actions/upload-artifact@v4
        with:
          name: figures
          path: build/figures
      - uses: actions/upload-artifact@v4
        with:
          name: book
          path: build/book
