"""The eras of the protocol, and the search for the one that a server speaks."""
