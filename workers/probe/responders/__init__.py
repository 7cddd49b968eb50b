"""This package tells who sent a reply: the server, its login gateway, its platform, or a web filter."""
