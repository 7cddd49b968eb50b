"""This package has the types that every part of a check uses.

The main one is `Step`, the record of one request and its reply. The others describe failures, keep track of
the check's time, and limit how much a server may send.
"""
