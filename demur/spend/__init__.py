"""What past runs cost."""
