"""Carries a plan out: releases batches, takes reports and keeps each host's pace."""
