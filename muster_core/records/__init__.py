"""What roles store and send each other: checks, plans and jobs, and the codes in them."""
