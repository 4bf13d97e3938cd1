"""`python -m partsight`."""

from partsight.cli.app import main

main()
