"""The kinds of claim, one to a file."""
