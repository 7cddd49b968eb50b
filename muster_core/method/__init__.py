"""The rules of docs/reference/rules.md that the dispatcher and analytics must both follow."""
