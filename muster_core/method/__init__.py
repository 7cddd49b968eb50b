"""The rules of docs/methodology.md that the dispatcher and analytics must both follow."""
