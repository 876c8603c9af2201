"""`python -m proxframe`."""

from proxframe.cli import main

main(prog_name="proxframe")
