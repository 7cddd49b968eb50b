"""What the official clients reject. Taken from their source, and confirmed by running them."""
