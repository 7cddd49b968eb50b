"""`--login`: OAuth's authorization code flow with PKCE, in the user's browser. No token is stored."""
