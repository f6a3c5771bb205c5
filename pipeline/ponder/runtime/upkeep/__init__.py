"""The duties that make up for crashes, lost messages and the passing of time."""
