"""What `muster check` tells an owner, beyond the record of the check. docs/check.md describes each part.

Text in an explanation has its secrets masked. It is escaped where it is printed.
"""
