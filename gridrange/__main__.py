"""`python -m gridrange`."""

from gridrange.cli import main

main()
