"""Defines the records that the parts of Muster store and exchange, such as checks, plans and jobs."""
