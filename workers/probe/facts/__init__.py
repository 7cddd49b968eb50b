"""This package records what a check learns besides its outcome, such as the server's login and platform."""
