"""The command, the local stack behind `muster up`, and the demo."""
