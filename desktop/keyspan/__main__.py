"""`python -m keyspan` is `keyspan`."""

from keyspan.cli import main

main()
