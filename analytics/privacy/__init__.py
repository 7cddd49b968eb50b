"""Decides what Muster withholds from the site, the export and the Markdown report.

An endpoint is hidden if its owner opted out, or if it is private to the operator. A hidden endpoint stays in
the totals, but nothing that is published may name it.
"""
