"""What a reviewer would open beside the diff."""
