"""What the fits of several variants share."""
