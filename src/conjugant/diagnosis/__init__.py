"""What is off in a claim that fails, and the likely slip."""
