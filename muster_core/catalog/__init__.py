"""What names an endpoint, and what must stay out of that name."""
