"""What a check learns beside its outcome."""
