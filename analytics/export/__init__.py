"""Writes the daily export, which is a folder of data files that any static web host can serve.

Muster's database can be rebuilt from those files.
"""
