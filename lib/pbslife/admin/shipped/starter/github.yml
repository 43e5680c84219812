# Set the repository variable PBSLIFE_SOURCE to where pip finds your copy of pbslife, such as
# git+https://git.example.org/hpc/pbslife.git@TAG
name: hooks
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    env:
      PBSLIFE_SOURCE: ${{ vars.PBSLIFE_SOURCE }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install pytest "${PBSLIFE_SOURCE:?set the repository variable PBSLIFE_SOURCE}"
      - run: pytest
