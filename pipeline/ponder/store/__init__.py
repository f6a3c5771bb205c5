"""The record in Postgres: its tables, and the guarded transitions between their states.

A transaction that changes a job's stages, calls, steps or events locks the job's row first.
That one lock keeps numbering free of gaps, and joins free of races and deadlocks. Only renewing
and resending go without it; each is one statement, on stage rows alone.
"""
