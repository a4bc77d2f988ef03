"""What the checks return, and what it takes to replay it."""
