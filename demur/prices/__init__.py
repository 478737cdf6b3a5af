"""Which price applies to a model at an instant, and where prices come from."""
