"""Signs in to a server through the user's browser, with OAuth and PKCE.

`muster check --login` uses the token for one check, and never stores it. `muster login` keeps the sign-in.
"""
