"""Tells which of a server's tools an app such as Claude or VS Code is known to refuse.

`table.py` lists what each app refuses, with its source. `traits.py` finds those things in a tool, and
`results.py` gives each app's result for a whole list. None of them does any I/O.
"""
