"""Decides which checks count, and from those whether each endpoint passed or failed each round.

A check can fail because the server is down, or because Muster's own network is. When the fault is probably
ours, the region's round is "discounted": none of its checks counts, whether it passed or failed. Deciding an
endpoint's result (its verdict) from the checks that count is called settling the round.

These rules are written in Python and not in SQL, because each round's decisions depend on the rounds before
it. The rules do no I/O: `loading.py` reads their input, and `recording.py` stores their results.
docs/reference/rules.md states them exactly.
"""
