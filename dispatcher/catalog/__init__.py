"""What is to be checked: sources, opt-outs and the snapshot."""
