"""The duties that make up for crashes, lost messages and the passing of time.

Each runs on a thread of its own, does a bounded amount at a time, and may overlap with itself in
other processes. None runs users' code.
"""
