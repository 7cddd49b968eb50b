"""The listings that the operator watches: how they are chosen, and their metrics."""
