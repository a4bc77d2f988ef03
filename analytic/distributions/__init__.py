"""The distributions that closed forms return."""
