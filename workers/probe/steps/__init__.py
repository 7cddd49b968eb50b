"""What a check works with at every stage: the record of a step, its failure, its time and its limits."""
