"""Carries a plan out: releases batches as they fall due, and takes their reports."""
